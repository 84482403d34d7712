"""The morphological layer of Li and Lyons 2016: cut a word where its spelling grows uncertain."""

from typing import Any

import keras
from keras import ops

from cmw_keras.errors import InputError
from cmw_keras.layers.indexing import (
    Tensor,
    aligned,
    merge_leading_axes,
    shift,
    split_first_axis,
    sum_into_rows,
    take_rows,
)


def entropy(logits: Tensor) -> Tensor:
    """Computes the entropy in nats of the softmax over the last axis. Logits may be -inf."""
    log_probabilities = ops.maximum(ops.log_softmax(ops.cast(logits, "float32")), -1e4)
    return -ops.sum(ops.exp(log_probabilities) * log_probabilities, axis=-1)


def stem_edges(cuts: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
    """Marks the first and the last character of every stem."""
    return mask & (shift(cuts, 1) | ~shift(mask, 1)), mask & (cuts | ~shift(mask, -1))


@keras.saving.register_keras_serializable(package="cmw_keras")
class EntropySplit(keras.layers.Layer):
    """Cuts words into stems after each character at which the next-character entropy rises.

    A word is a run of unmasked positions, so padding may be on either side and a row may hold
    several words. There is no cut after a word's first character, which has no entropy before it
    to compare, nor after its last. Cuts are discrete: gradients reach the states, not the logits.

    `batch` below may be several axes, such as `texts, tokens`.

    Args:
        threshold: The entropy must rise by more than this many nats. The paper's rule is 0.

    Call arguments:
        inputs: `[logits, forward, backward]`. `logits` is `[batch, characters, alphabet]`, the
            prediction made after reading each character. The states are
            `[batch, characters, units]`, both in reading order. A fourth input,
            `[batch, characters]`, overrules the entropy: 1 cuts after a character, -1 does not,
            and 0 leaves it to the rule.
        mask: `[batch, characters]`, true at real characters.

    Returns:
        `stems`, `[batch, characters, forward units + backward units]`: the forward state at each
        stem's last character and the backward state at its first, from the left, then zeros.
        `stem_mask`, `[batch, characters]`: which of those are stems.
        `cuts`, `[batch, characters]`: true where a cut follows the character.

    >>> states = keras.Input((12, 4))
    >>> stems, stem_mask, cuts = EntropySplit()([keras.Input((12, 30)), states, states])
    >>> stems.shape
    (None, 12, 8)
    """

    def __init__(self, *, threshold: float = 0.0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.threshold = threshold

    def build(self, input_shape: Any) -> None:
        ranks = [len(shape) if isinstance(shape, tuple | list) else 0 for shape in input_shape]
        rank = max(3, *ranks)
        if ranks not in ([rank] * 3, [rank] * 3 + [rank - 1]):
            raise InputError(
                "EntropySplit takes [logits, forward, backward], each [batch, characters, "
                "features], and perhaps given cuts, [batch, characters]. "
                f"Received shapes: {input_shape}"
            )

    def call(self, inputs: list[Tensor], mask: Any = None) -> tuple[Tensor, Tensor, Tensor]:
        logits, forward, backward, *given_cuts = inputs
        leading = tuple(ops.shape(logits)[:-2])
        inputs = [logits, forward, backward, *(aligned(x, logits) for x in given_cuts)]
        masks = [aligned(x, logits) for x in keras.tree.flatten(mask) if x is not None]
        outputs = self._split(
            [merge_leading_axes(x, len(leading)) for x in inputs],
            [merge_leading_axes(x, len(leading)) for x in masks],
        )
        stems, stem_mask, cuts = (split_first_axis(x, leading) for x in outputs)
        return stems, stem_mask, cuts

    def _split(self, inputs: list[Tensor], masks: list[Tensor]) -> tuple[Tensor, Tensor, Tensor]:
        logits, forward, backward, *given_cuts = inputs
        entropies = entropy(ops.stop_gradient(logits))  # [batch, characters]
        real = ops.ones_like(entropies, dtype="bool")
        for mask in masks:
            real = real & ops.cast(mask, "bool")

        cuts = (entropies - shift(entropies, 1) > self.threshold) & shift(real, 1)
        if given_cuts:
            cuts = ops.where(ops.equal(given_cuts[0], 0), cuts, given_cuts[0] > 0)
        cuts = cuts & real & shift(real, -1)

        first, last = stem_edges(cuts, real)
        stem = ops.cumsum(ops.cast(first, "int32"), axis=1) - 1  # each character's stem
        position = ops.arange(ops.shape(real)[1], dtype="int32")[None]
        stem_mask = position <= stem[:, -1:]
        stems = ops.concatenate(
            [
                take_rows(forward, sum_into_rows(ops.where(last, position, 0), stem)),
                take_rows(backward, sum_into_rows(ops.where(first, position, 0), stem)),
            ],
            axis=-1,
        )
        return ops.where(stem_mask[..., None], stems, 0), stem_mask, cuts

    def compute_mask(self, inputs: Any, previous_mask: Any) -> None:
        return None  # The characters' mask does not describe the stems; `stem_mask` does.

    def compute_output_spec(self, inputs: Any, mask: Any = None) -> tuple[keras.KerasTensor, ...]:
        forward, backward = inputs[1:3]
        shape = forward.shape[:-1]
        return (
            keras.KerasTensor((*shape, forward.shape[-1] + backward.shape[-1]), self.compute_dtype),
            keras.KerasTensor(shape, "bool"),
            keras.KerasTensor(shape, "bool"),
        )

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "threshold": self.threshold}
