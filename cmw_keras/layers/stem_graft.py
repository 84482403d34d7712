"""The V shape of Li and Lyons 2016, Figure 9, by which a word's stems join the sentence's tree."""

from typing import Any

import keras
from keras import ops

from cmw_keras.errors import InputError
from cmw_keras.layers.indexing import Tensor, aligned, take_rows

# The parent of a place without a stem. If the mask is lost, -1 would quietly make it a root.
UNUSED = -2


def middle_stem(first: Tensor, count: Tensor) -> Tensor:
    """Finds a word's root among its `count` stems from `first` on: the left of two middle ones."""
    return first + (ops.maximum(count, 1) - 1) // 2


def v_parents(stem: Tensor, root: Tensor, above: Tensor) -> Tensor:
    """Gives each stem its neighbour nearer the word's `root`, and the root itself `above`."""
    return ops.where(ops.equal(stem, root), above, stem + ops.sign(root - stem))


@keras.saving.register_keras_serializable(package="cmw_keras")
class StemGraft(keras.layers.Layer):
    """Replaces each word of a dependency tree by its stems, in the shape of a V.

    A word's middle stem, the left one of two, is its root, and depends on the root stem of the
    word's head. Every other stem depends on its neighbour nearer the root. The layer has no
    weights, and joins `EntropySplit`'s outputs to `TreeRecursive`'s inputs.

    A token without stems is padding, wherever it stands, and its head is ignored. If a text's heads
    are no tree over its other tokens, `TreeRecursive` gives NaN for that text.

    Call arguments:
        inputs: `[stems, stem_mask, heads]`. `stems`, `[texts, tokens, characters, features]`, and
            `stem_mask`, `[texts, tokens, characters]`, are from `EntropySplit`. `heads` is
            `[texts, tokens]`, the position of each token's head, and -1 at the root.

    Returns:
        `nodes`, `[texts, tokens * characters, features]`: the stems in reading order, with a Keras
        mask that hides the unused places.
        `parents`, `[texts, tokens * characters]`: each node's parent, -1 at the root, and -2 at
        the unused places.
        `word_roots`, `[texts, tokens]`: the node that is each token's root stem.

    >>> stems, stem_mask = keras.Input((5, 12, 8)), keras.Input((5, 12), dtype="bool")
    >>> heads = keras.Input((5,), dtype="int32")
    >>> nodes, parents, word_roots = StemGraft()([stems, stem_mask, heads])
    >>> TreeRecursive(4)([nodes, parents])[1].shape
    (None, 4)
    """

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._flatten_mask = keras.layers.Flatten("channels_last", name="flatten_mask")

    def build(self, input_shape: Any) -> None:
        ranks = [len(shape) if isinstance(shape, tuple | list) else 0 for shape in input_shape]
        if ranks != [4, 3, 2] or any(
            len({shape[axis] for shape in input_shape} - {None}) > 1 for axis in (0, 1)
        ):
            raise InputError(
                "StemGraft takes [stems, stem_mask, heads]: [texts, tokens, characters, features], "
                f"[texts, tokens, characters] and [texts, tokens]. Received shapes: {input_shape}"
            )

    def call(self, inputs: list[Tensor]) -> tuple[Tensor, Tensor, Tensor]:
        stems, stem_mask, heads = inputs
        texts, tokens, characters, features = ops.shape(stems)
        size, heads = tokens * characters, ops.cast(aligned(heads, stems), "int32")

        first_stems = characters * ops.arange(tokens, dtype="int32")[None]
        word_roots = middle_stem(first_stems, ops.sum(ops.cast(stem_mask, "int32"), axis=-1))
        head_roots = take_rows(word_roots, ops.minimum(heads, tokens - 1))
        head_roots = ops.where(heads < tokens, head_roots, size)  # still out of range
        head_roots = ops.where(heads < 0, heads, head_roots)

        stem = ops.reshape(ops.arange(size, dtype="int32"), (1, tokens, characters))
        parents = v_parents(stem, word_roots[..., None], head_roots[..., None])
        parents = ops.where(ops.cast(stem_mask, "bool"), parents, UNUSED)
        nodes = ops.reshape(stems, (texts, size, features))
        return nodes, ops.reshape(parents, (texts, size)), word_roots

    def compute_mask(self, inputs: Any, previous_mask: Any) -> list[Any]:
        return [self._flatten_mask(ops.cast(inputs[1], "bool")), None, None]

    def compute_output_spec(self, inputs: Any) -> tuple[keras.KerasTensor, ...]:
        texts, tokens, characters, features = inputs[0].shape
        size = None if None in (tokens, characters) else tokens * characters
        return (
            keras.KerasTensor((texts, size, features), self.compute_dtype),
            keras.KerasTensor((texts, size), "int32"),
            keras.KerasTensor((texts, tokens), "int32"),
        )
