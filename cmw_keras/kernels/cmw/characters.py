"""One direction of the character level: its states, and its loss on the next character."""

from typing import NamedTuple

import numpy as np
from numpy import ndarray

from cmw_keras.kernels.cmw.arrays import Arrays, Scratch
from cmw_keras.kernels.cmw.lstm import TrieLSTM
from cmw_keras.kernels.cmw.tries import build_trie

PADDING, BOUNDARY = 0, 1


class Words(NamedTuple):
    """Words as `[words, width]` ids in each direction, with a boundary symbol at both ends."""

    forward: ndarray
    backward: ndarray
    starts: ndarray
    lengths: ndarray

    @classmethod
    def among(cls, ids: ndarray) -> "Words":
        """Finds the words between boundary symbols in `ids`. `starts` counts through all rows."""
        starts, stops = 1 + np.flatnonzero(np.diff(ids.ravel() > BOUNDARY)).reshape(-1, 2).T
        lengths = stops - starts
        steps = np.arange(-1, lengths.max() + 1)
        real = steps <= lengths[:, None]
        places = starts[:, None] + steps, (starts + lengths - 1)[:, None] - steps
        forward, backward = (ids.take(one, mode="clip") * real for one in places)
        return cls(forward, backward, starts, lengths)


def inputs_of(sequences: ndarray) -> ndarray:
    """Returns each sequence without its last id, which is predicted but not read."""
    return sequences[:, :-1] * (sequences[:, 1:] != PADDING)


class Direction:
    """The LSTM `name` and its softmax `head`. Call `read`, add to `d_hidden`, then `gradients`.

    Attributes:
        nodes: `[sequences, width - 1]`, each position's row in the arrays below.
        hidden, d_hidden: The states, and their gradients so far.
        entropies: Of each prediction, if `read` was asked for them.
        loss, count: The summed cross entropy, and the number of predictions.
    """

    def __init__(self, name: str, head: str) -> None:
        self._lstm, self._head, self._scratch = TrieLSTM(name), head, Scratch()

    def read(
        self, weights: Arrays, sequences: ndarray, weight: float, *, entropies: bool = False
    ) -> None:
        """Computes the states, the loss, and the gradient of `weight` times its mean."""
        scratch, kernel = self._scratch, weights[f"{self._head}/kernel"]
        inputs = inputs_of(sequences)
        trie = build_trie(inputs)
        self.nodes, self.hidden = trie.nodes, self._lstm.states(weights, trie)
        nodes, targets = trie.nodes[inputs != PADDING], sequences[:, 1:][inputs != PADDING]

        # [nodes, alphabet]
        logits = scratch.product("logits", self.hidden, scratch.copy("kernel", kernel))
        logits += weights[f"{self._head}/bias"]
        logits -= logits.max()  # The rows' maxima differ by far less than exp's range.
        odds = np.exp(logits, out=scratch.empty("odds", *logits.shape))
        totals = odds @ np.ones(odds.shape[1], np.float32)
        if entropies:
            self.entropies = np.log(totals) - np.vecdot(odds, logits) / totals
        self.loss = float((np.log(totals)[nodes] - logits[nodes, targets]).sum())
        self.count = len(nodes)

        scale = np.float32(weight / self.count)
        uses = np.bincount(nodes, minlength=len(totals)).astype(np.float32)
        self._d_logits = np.multiply(odds, (scale * uses / totals)[:, None], out=odds)
        np.subtract.at(self._d_logits.ravel(), nodes * odds.shape[1] + targets, scale)
        self.d_hidden = scratch.product(
            "d hidden", self._d_logits, scratch.copy("kernel", kernel.T)
        )

    def gradients(self) -> Arrays:
        return {
            f"{self._head}/kernel": self._scratch.product(
                "d kernel", self.hidden.T, self._d_logits
            ),
            f"{self._head}/bias": np.ones(len(self.hidden), np.float32) @ self._d_logits,
            **self._lstm.gradients(self.d_hidden),
        }
