"""The four ways to score a context's predictions, behind one interface.

An output is called with a context's `queries` and `weights`, the `ids` of the block's nodes,
and the further inputs named in its `extra_inputs`. All have leading axes `[minibatches, blocks]`.
It returns each minibatch's summed loss, and the total weight of the predictions in that sum.
"""

import math
from typing import Any, ClassVar

import keras
import numpy as np
from keras import ops

from cmw_keras import backend
from cmw_keras.backend import Tensor
from cmw_keras.layers.table import Table, row_sums, scale_gradient

# Limits on the absolute error of a prediction, summed over its negatives. A trained model has about
# 1, or a few if every negative were the commonest word.
MAX_QUERY_ERROR, MAX_WORD_ERROR = 2, 5


class Output(keras.layers.Layer):
    """The base class of the outputs. `targets` has the vectors that queries are scored against."""

    extra_inputs: ClassVar[dict[str, tuple[backend.Shape, str]]] = {}

    def __init__(self, targets: Table, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.targets = targets

    def call(self, queries: Tensor, weights: Tensor, ids: Tensor, *extras: Tensor) -> Any:
        return self.score(queries, weights, ids, *extras), _minibatch_sums(weights)

    def score(self, queries: Tensor, weights: Tensor, ids: Tensor, *extras: Tensor) -> Tensor:
        raise NotImplementedError

    def compute_output_spec(self, queries: Any, *args: Any) -> Any:
        return keras.KerasTensor(queries.shape[:1]), keras.KerasTensor(queries.shape[:1])


class NegativeSampling(Output):
    """`-log σ(q·target) - Σ log σ(-q·negative)`.

    A block's predictions share its drawn negatives, which are weighted to count as `negatives`
    for each prediction. So one matrix product gives every score.

    Args:
        limit_mistakes: Scales the gradient down where many negatives are taken for true at once.
            word2vec corrects each before it scores the next, whereas their sum would overshoot.
    """

    extra_inputs: ClassVar = {"negatives": ((None,), "int32")}

    def __init__(
        self, targets: Table, *, negatives: int, limit_mistakes: bool = False, **kwargs: Any
    ) -> None:
        super().__init__(targets, **kwargs)
        self.negatives, self.limit_mistakes = negatives, limit_mistakes

    def score(self, queries: Tensor, weights: Tensor, ids: Tensor, *extras: Tensor) -> Tensor:
        (drawn,) = extras
        paired = weights.shape[-1] == 1  # Each query predicts one node, so skip the others.
        logits = self.logits(queries, ids, drawn, paired)
        nodes, samples = 1 if paired else ops.shape(ids)[-1], ops.shape(drawn)[-1]
        is_drawn = ops.cast(ops.arange(nodes + samples) >= nodes, weights.dtype)
        share = self.negatives / ops.cast(samples, weights.dtype)
        positive = ops.eye(nodes, nodes + samples, dtype=weights.dtype)
        negative = ops.ones_like(positive) * is_drawn * share
        if self.limit_mistakes:
            logits = _limit_errors(logits, _per_query(weights, negative), self.negatives)
        return _logistic_loss(logits, weights, positive, negative)

    def logits(self, queries: Tensor, ids: Tensor, drawn: Tensor, paired: bool) -> Tensor:
        return self.targets.products(queries, ops.concatenate([ids, drawn], -1), paired=paired)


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

    def logits(self, queries: Tensor, ids: Tensor, drawn: Tensor, paired: bool) -> Tensor:
        both = ops.concatenate([ids, drawn], -1)
        log_noise = backend.gather_rows(self.log_noise, ops.maximum(both, 0))
        offsets = (self.biases(both)[..., 0] - log_noise - math.log(self.negatives))[..., None, :]
        if paired:
            nodes = ops.shape(ids)[-1]
            positive = ops.swapaxes(offsets[..., :nodes], -1, -2)
            negative = offsets[..., nodes:] + ops.zeros_like(positive)
            offsets = ops.concatenate([positive, negative], -1)
        return super().logits(queries, ids, drawn, paired) + offsets


class HierarchicalSoftmax(Output):
    """`-Σ log σ(code * q·node)` over the nodes on the word's path in a binary tree.

    Nearly every block passes through the `top` nodes, so all of them are scored, with no
    lookup. `top_codes`, `[..., words, top]`, holds a word's code bit at each of them, as 1 or -1,
    and 0 off its path. The block's other nodes are listed in `nodes`, each for one word. Beside
    them, `codes` has the code bit times that word's place in the block, counted from 1.
    """

    extra_inputs: ClassVar = {
        "nodes": ((None,), "int32"),
        "codes": ((None,), "int32"),
        "top_codes": ((None, None), "int8"),
    }

    def __init__(self, targets: Table, *, top: int, **kwargs: Any) -> None:
        super().__init__(targets, **kwargs)
        self.top = Table(top, targets.dimension, name="top")

    def score(self, queries: Tensor, weights: Tensor, ids: Tensor, *extras: Tensor) -> Tensor:
        nodes, codes, top_codes = extras
        places, codes = ops.arange(1, ops.shape(ids)[-1] + 1)[:, None], codes[..., None, :]
        top_logits = _flat_products(queries, self.top.whole())
        logits = self.targets.products(queries, nodes)
        return sum(
            _logistic_loss(x, weights, ops.cast(yes, x.dtype), ops.cast(no, x.dtype))
            for x, yes, no in [
                (top_logits, top_codes > 0, top_codes < 0),
                (logits, codes == places, codes == -places),
            ]
        )


class FullSoftmax(Output):
    """Equation 4's softmax over the whole vocabulary. A step's cost grows with the vocabulary."""

    def score(self, queries: Tensor, weights: Tensor, ids: Tensor, *extras: Tensor) -> Tensor:
        normalizers = ops.logsumexp(_flat_products(queries, self.targets.whole()), axis=-1)
        logits = self.targets.products(queries, ids)
        identity = ops.eye(ops.shape(ids)[-1], dtype=weights.dtype)
        return _minibatch_sums(_per_query(weights, identity) * (normalizers[..., None] - logits))


def _flat_products(queries: Tensor, targets: Tensor) -> Tensor:
    """`[minibatches, blocks, queries, targets]`, for targets that all blocks share."""
    *leading, dimension = ops.shape(queries)
    products = backend.matmul_transposed(ops.reshape(queries, (-1, dimension)), targets)
    return ops.reshape(products, (*leading, targets.shape[0]))


def _per_query(weights: Tensor, per_node: Tensor) -> Tensor:
    """`[..., nodes, targets]` to `[..., queries, targets]`, by the nodes that each predicts."""
    if weights.shape[-1] == 1:
        return weights * per_node
    return ops.matmul(weights, per_node)


def _minibatch_sums(x: Tensor) -> Tensor:
    return ops.sum(row_sums(x), axis=(1, 2, 3))


def _limit_errors(logits: Tensor, negative: Tensor, negatives: int) -> Tensor:
    """Scales the gradient of the `negative` logits, for each query and for each drawn word."""
    errors = negatives * negative * ops.sigmoid(ops.stop_gradient(logits))

    def excess(axis: int, limit: int) -> Tensor:
        allowed = ops.sum(limit * negative, axis, keepdims=True)
        return ops.divide_no_nan(ops.sum(errors, axis, keepdims=True), allowed)

    worst = ops.maximum(excess(-1, MAX_QUERY_ERROR), excess(-2, MAX_WORD_ERROR))
    scales = 1 / ops.maximum(worst, 1)
    return scale_gradient(logits, ops.where(negative > 0, scales, 1))


def _logistic_loss(logits: Tensor, weights: Tensor, positive: Tensor, negative: Tensor) -> Tensor:
    """Each minibatch's sum of `-positive * log σ(logits) - negative * log σ(-logits)`.

    `positive` and `negative` are `[..., nodes, targets]`: what predicting each node involves.
    """
    total = _per_query(weights, positive + negative)
    return _weighted_logistic_loss(logits, _per_query(weights, positive), total)


@ops.custom_gradient
def _weighted_logistic_loss(logits: Tensor, positive: Tensor, total: Tensor) -> Any:
    # Written out so that the gradient reuses the loss's one exponential.
    likelier = 1 / (1 + ops.exp(-ops.abs(logits)))
    errors = total * ops.where(logits > 0, likelier, 1 - likelier) - positive

    def gradient(*args: Tensor, upstream: Tensor = None) -> Any:
        return errors * (args[0] if upstream is None else upstream)[:, None, None, None], None, None

    losses = total * (ops.maximum(logits, 0) - ops.log(likelier)) - positive * logits
    return _minibatch_sums(losses), gradient
