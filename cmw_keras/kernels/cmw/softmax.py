"""The neighbour loss. Its kernel is too large for the cache, so it is read once, in parts."""

from functools import partial

import numpy as np
from numpy import ndarray

from cmw_keras.kernels.cmw.arrays import Arrays, Scratch, add_rows
from cmw_keras.kernels.cmw.products import WRITE, multiply
from cmw_keras.kernels.cmw.workers import Workers

SOFTMAX = "neighbors/kernel"
_WORDS_AT_ONCE = 512


class Softmax:
    """Computes the neighbour loss and its gradients. `train` sets the attributes.

    Attributes:
        loss, count: The sum of the sentences' losses, and their number.
        d_bias: The bias's gradient.
    """

    def __init__(self, workers: Workers) -> None:
        self._workers, self._scratch = workers, Scratch()

    def train(
        self, weights: Arrays, sentences: ndarray, targets: ndarray, owners: ndarray
    ) -> ndarray:
        """Returns the mean loss's gradient by sentence. `owners` has each target's sentence."""
        kernel, bias = weights[SOFTMAX], weights["neighbors/bias"]
        scratch, count = self._scratch, len(sentences)
        odds = scratch.empty("odds", len(kernel), count)  # and later the logits' gradients
        self.count, self._factors = count, (odds, scratch.copy("sentences", sentences))
        if not count:
            self.loss, self.d_bias = 0.0, np.zeros_like(bias)
            return np.zeros_like(sentences)

        parts = [slice(at, at + _WORDS_AT_ONCE) for at in range(0, len(kernel), _WORDS_AT_ONCE)]
        columns, ones = scratch.copy("columns", sentences.T), np.ones(_WORDS_AT_ONCE, np.float32)
        weighted = scratch.empty("weighted", len(parts), *sentences.shape)
        totals = scratch.empty("totals", len(parts), count)
        shifts = scratch.empty("shifts", len(parts))

        def exponentiate(first: int) -> None:
            for number in range(first, len(parts), self._workers.threads):
                logits, rows = odds[parts[number]], kernel[parts[number]]
                multiply(logits, rows, columns, WRITE)
                logits += bias[parts[number], None]
                # One shift serves all sentences. Their maxima differ by far less than exp's range.
                shifts[number] = logits.max()
                logits -= shifts[number]
                np.matmul(ones[: len(logits)], np.exp(logits, out=logits), out=totals[number])
                multiply(weighted[number], logits.T, rows, WRITE)

        shares = (1 / (count * np.bincount(owners)[owners])).astype(np.float32)
        wanted = np.zeros_like(sentences)

        def sum_targets() -> None:
            rows = scratch.rows("targets", kernel, targets)
            add_rows(wanted, owners, np.multiply(rows, shares[:, None], out=rows), 0)

        jobs = (partial(exponentiate, first) for first in range(self._workers.threads))
        self._workers.run(*jobs, sum_targets)
        scales = np.exp(shifts - shifts.max())
        total = scales @ totals
        chosen = np.vdot(wanted, sentences) + shares @ bias[targets]
        self.loss = float((np.log(total) + shifts.max()).sum() - count * chosen)

        for scale, part in zip(scales, parts, strict=True):
            odds[part] *= scale / (count * total)
        np.subtract.at(odds.ravel(), targets * count + owners, shares)
        self.d_bias = odds @ np.ones(count, np.float32)
        return np.tensordot(scales, weighted, 1) / (count * total[:, None]) - wanted

    def write_gradient(self, out: ndarray) -> None:
        """Writes that of the kernel."""
        multiply(out, *self._factors, WRITE)
