"""`StemGraft` and `TreeRecursive` for CMW's training packs, which hold each distinct word once."""

from typing import Any

import keras
import numpy as np
from keras import ops

from cmw_keras.layers.entropy_split import stem_edges
from cmw_keras.layers.indexing import (
    Tensor,
    flat_indices,
    merge_axes,
    shift,
    sum_into_rows,
    take_rows,
)
from cmw_keras.layers.standardize import Standardize
from cmw_keras.layers.stem_graft import middle_stem, v_parents
from cmw_keras.layers.tree_recursive import TreeRecursive


@keras.saving.register_keras_serializable(package="cmw_keras")
class PackedGraft(keras.layers.Layer):
    """Makes `StemGraft`'s V for each word of rows that hold several, and points tokens at them.

    Call arguments:
        inputs: `cuts` from `EntropySplit` and the mask that it was given, each
            `[packs * rows, width]`; then `spellings`, `[packs, tokens]`: where each token's word
            starts in its pack, or -1 at padding.

    Returns:
        `parents`, `[packs * rows, width]`: each stem's parent in its row, and -1 at a word's root.
        `word_roots`, `[packs, tokens]`: each token's root stem among all rows, or -1 at padding.
    """

    def call(self, inputs: list[Tensor]) -> tuple[Tensor, Tensor]:
        cuts, letters, spellings = inputs
        packs, width = ops.shape(spellings)[0], ops.shape(letters)[1]

        # At each character: the numbers of its stem and its word in the row, and the word's root.
        opens_stem = ops.cast(stem_edges(cuts, letters)[0], "int32")
        opens_word = ops.cast(letters & ~shift(letters, 1), "int32")
        stem, word = ops.cumsum(opens_stem, axis=1) - 1, ops.cumsum(opens_word, axis=1) - 1
        first, count = sum_into_rows(stem * opens_word, word), sum_into_rows(opens_stem, word)
        root = take_rows(middle_stem(first, count), word)

        stem_roots = sum_into_rows(root * opens_stem, stem)
        parents = v_parents(ops.arange(width, dtype="int32")[None], stem_roots, -1)
        word_roots = take_rows(ops.reshape(flat_indices(root, width), (packs, -1)), spellings)
        return parents, ops.where(spellings >= 0, word_roots, -1)

    def compute_output_spec(self, inputs: Any) -> tuple[keras.KerasTensor, ...]:
        cuts, _, spellings = inputs
        return keras.KerasTensor(cuts.shape, "int32"), keras.KerasTensor(spellings.shape, "int32")


@keras.saving.register_keras_serializable(package="cmw_keras")
class StemTree(TreeRecursive):
    """A `TreeRecursive` that may standardize its input, and can share words among sentences.

    The arms of a word's V are the same wherever the word occurs. So in training the recursion runs
    in two stages: over the stems of each distinct word, and then over the sentences' tokens.

    Args:
        standardized: Standardize the stems first, which is the same as another `W` and `b`. What
            all stems have in common then no longer adds up along the tree until tanh saturates.

    Call arguments:
        inputs: `[stems, parents]`, as for `TreeRecursive`. So is `mask`.
        sentences: `[word_roots, heads, roots]` for the second stage, from `PackedGraft` and the
            packs. The second output is then the sentences' vectors, `[packs, sentences, units]`.
    """

    def __init__(self, units: int, *, standardized: bool = False, **kwargs: Any) -> None:
        super().__init__(units, **kwargs)
        self.standardize = Standardize(name="stems") if standardized else None

    def build(self, input_shape: Any) -> None:
        super().build(input_shape)
        if self.standardize:
            self.standardize.build(input_shape[0])

    def call(
        self,
        inputs: list[Tensor],
        mask: Any = None,
        sentences: list[Tensor] | None = None,
        training: bool = False,
    ) -> tuple[Tensor, Tensor]:
        stems, parents = inputs
        if sentences is None:
            if self.standardize:  # Without packs there are no statistics but the running ones.
                stems = self.standardize(stems, None, training=False)
            return super().call([stems, parents], mask)

        word_roots, heads, roots = sentences
        if self.standardize:
            packs = ops.shape(heads)[0]
            by_pack = ops.reshape(stems, (packs, -1, stems.shape[-1]))
            by_pack = self.standardize(by_pack, ops.reshape(mask, (packs, -1)), training=training)
            stems = ops.reshape(by_pack, ops.shape(stems))
        words = self.add_children(self.project(stems), parents, mask)
        tokens = ops.take(merge_axes(words), ops.maximum(word_roots, 0), axis=0)
        tokens = self.add_children(tokens, heads, word_roots >= 0)  # [packs, tokens, units]
        return ops.tanh(words), ops.tanh(take_rows(tokens, roots))

    def plain_weights(self) -> list[np.ndarray]:
        """Returns the weights with which a `TreeRecursive` gives this layer's vectors."""
        kernel, recurrent_kernel, bias = self.get_weights()[:3]
        if self.standardize:
            kernel, bias = self.standardize.fold_into(kernel, bias)
        return [kernel, recurrent_kernel, bias]

    def compute_output_spec(
        self, inputs: Any, mask: Any = None, sentences: Any = None, training: bool = False
    ) -> tuple[keras.KerasTensor, ...]:
        nodes, root = self.compute_output_shape([x.shape for x in inputs])
        if sentences is not None:
            root = (*sentences[-1].shape, self.units)
        return tuple(keras.KerasTensor(shape, self.compute_dtype) for shape in (nodes, root))

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "standardized": self.standardize is not None}
