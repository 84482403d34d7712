"""The four ways to score a context's predictions, behind one interface.

An output is called with a context's `queries` and `weights`, the `ids` of the block's nodes,
and the further inputs named in its `extra_inputs`. All have leading axes `[packs, blocks]`.
It returns each pack's summed loss, and the total weight of the predictions in that sum.
"""

from typing import Any, ClassVar

import keras
import numpy as np
from keras import ops

from cmw_keras import backend
from cmw_keras.backend import Tensor
from cmw_keras.layers.table import Table


class Output(keras.layers.Layer):
    """What the outputs share. `targets` holds the vectors that queries are scored against."""

    extra_inputs: ClassVar[dict[str, tuple[backend.Shape, str]]] = {}

    def __init__(self, targets: Table, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.targets = targets

    def call(self, queries: Tensor, weights: Tensor, ids: Tensor, *extras: Tensor) -> Any:
        return self.score(queries, weights, ids, *extras), _pack_sums(weights)

    def score(self, queries: Tensor, weights: Tensor, ids: Tensor, *extras: Tensor) -> Tensor:
        raise NotImplementedError

    def compute_output_spec(self, queries: Any, *args: Any) -> Any:
        return keras.KerasTensor(queries.shape[:1]), keras.KerasTensor(queries.shape[:1])


class NegativeSampling(Output):
    """`-log σ(q·target) - Σ log σ(-q·negative)`.

    A block's predictions share its drawn negatives, which are weighted to count as `negatives`
    for each prediction. So one matrix product gives every score.
    """

    extra_inputs: ClassVar = {"negatives": ((None,), "int32")}

    def __init__(self, targets: Table, *, negatives: int, **kwargs: Any) -> None:
        super().__init__(targets, **kwargs)
        self.negatives = negatives

    def score(self, queries: Tensor, weights: Tensor, ids: Tensor, *extras: Tensor) -> Tensor:
        (drawn,) = extras
        logits = self.logits(queries, ops.concatenate([ids, drawn], -1))
        nodes, samples = ops.shape(ids)[-1], ops.shape(drawn)[-1]
        positive = ops.pad(weights, [(0, 0), (0, 0), (0, 0), (0, samples)])
        is_drawn = ops.cast(ops.arange(nodes + samples) >= nodes, weights.dtype)
        share = self.negatives / ops.cast(samples, weights.dtype)
        negative = ops.sum(weights, axis=-1, keepdims=True) * is_drawn * share
        return _logistic_loss(logits, positive, negative)

    def logits(self, queries: Tensor, ids: Tensor) -> Tensor:
        return _products(queries, self.targets(ids))


class NoiseContrastive(NegativeSampling):
    """NCE: as negative sampling, with the logit `q·target + bias - log(negatives * noise)`.

    `exp(q·target + bias)` thereby learns to be the word's probability.
    """

    def __init__(self, targets: Table, **kwargs: Any) -> None:
        super().__init__(targets, **kwargs)
        self.biases = Table(targets.rows, 1, name="biases")
        self.log_noise = self.add_weight((targets.rows,), "zeros", trainable=False, name="noise")

    def start_from(self, noise: np.ndarray) -> None:
        """Records the distribution that negatives come from, and starts by predicting it."""
        self.log_noise.assign(np.log(noise))
        self.biases.embeddings.assign(np.log(noise)[:, None])

    def logits(self, queries: Tensor, ids: Tensor) -> Tensor:
        log_noise = backend.gather_rows(self.log_noise, ops.maximum(ids, 0))
        offsets = self.biases(ids)[..., 0] - log_noise - float(np.log(self.negatives))
        return super().logits(queries, ids) + offsets[..., None, :]


class HierarchicalSoftmax(Output):
    """`-Σ log σ(turn * q·fork)` over the forks on the word's path in a binary tree.

    Nearly every block passes through the `top` forks, so all of them are scored, with no
    lookup. The block's other forks are listed in `forks`. `top_turns` and `turns`, each
    `[..., words, forks]`, are 1 or -1 where a word's path turns at a fork, and 0 elsewhere.
    """

    extra_inputs: ClassVar = {
        "forks": ((None,), "int32"),
        "turns": ((None, None), "int8"),
        "top_turns": ((None, None), "int8"),
    }

    def __init__(self, targets: Table, *, top: int, **kwargs: Any) -> None:
        super().__init__(targets, **kwargs)
        self.top = Table(top, targets.dimension, name="top")

    def score(self, queries: Tensor, weights: Tensor, ids: Tensor, *extras: Tensor) -> Tensor:
        forks, turns, top_turns = extras
        top_logits = _flat_products(queries, self.top.whole())
        logits = _products(queries, self.targets(forks))
        return self._turn_loss(top_logits, weights, top_turns) + self._turn_loss(
            logits, weights, turns
        )

    def _turn_loss(self, logits: Tensor, weights: Tensor, turns: Tensor) -> Tensor:
        positive = ops.matmul(weights, ops.cast(turns > 0, weights.dtype))
        negative = ops.matmul(weights, ops.cast(turns < 0, weights.dtype))
        return _logistic_loss(logits, positive, negative)


class FullSoftmax(Output):
    """Equation 4's softmax over the whole vocabulary. A step's cost grows with the vocabulary."""

    def score(self, queries: Tensor, weights: Tensor, ids: Tensor, *extras: Tensor) -> Tensor:
        normalizers = ops.logsumexp(_flat_products(queries, self.targets.whole()), axis=-1)
        logits = _products(queries, self.targets(ids))
        return _pack_sums(weights * (normalizers[..., None] - logits))


def _products(queries: Tensor, targets: Tensor) -> Tensor:
    """`[packs, blocks, queries, targets]`, for targets of each block's own."""
    return ops.einsum("pbqd,pbtd->pbqt", queries, targets)


def _flat_products(queries: Tensor, targets: Tensor) -> Tensor:
    """The same for targets that all blocks share."""
    return ops.einsum("pbqd,td->pbqt", queries, targets)


def _pack_sums(x: Tensor) -> Tensor:
    return ops.sum(x, axis=(1, 2, 3))


@ops.custom_gradient
def _logistic_loss(logits: Tensor, positive: Tensor, negative: Tensor) -> Any:
    """Each pack's sum of `-positive * log σ(logits) - negative * log σ(-logits)`.

    The gradient is written out because it can reuse the loss's one exponential.
    """
    total = positive + negative
    likelier = 1 / (1 + ops.exp(-ops.abs(logits)))
    errors = total * ops.where(logits > 0, likelier, 1 - likelier) - positive

    def gradient(*args: Tensor, upstream: Tensor = None) -> Any:
        return errors * (args[0] if upstream is None else upstream)[:, None, None, None], None, None

    losses = total * (ops.maximum(logits, 0) - ops.log(likelier)) - positive * logits
    return _pack_sums(losses), gradient
