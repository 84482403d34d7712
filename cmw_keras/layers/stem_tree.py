"""The word level of CMW: each word's V of stems, grafted into the dependency tree."""

from typing import Any

import keras
from keras import ops

from cmw_keras.layers.entropy_split import stem_edges
from cmw_keras.layers.indexing import Tensor, flat_indices, shift, sum_into_rows, take_rows
from cmw_keras.layers.standardize import Standardize
from cmw_keras.layers.tree_recursive import TreeRecursive


def v_shape(cuts: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
    """Each stem's parent, and each character's root stem, numbered as `EntropySplit` does.

    A word's root is its middle stem, the left one of two. Every other stem depends on its
    neighbour nearer the root. All tensors are `[rows, characters]`.
    """
    opens_stem = ops.cast(stem_edges(cuts, mask)[0], "int32")
    opens_word = ops.cast(mask & ~shift(mask, 1), "int32")
    stem, word = ops.cumsum(opens_stem, axis=1) - 1, ops.cumsum(opens_word, axis=1) - 1
    first, count = sum_into_rows(stem * opens_word, word), sum_into_rows(opens_stem, word)
    root = take_rows(first + (count - 1) // 2, word)

    own = ops.arange(ops.shape(mask)[1], dtype="int32")[None]
    step = ops.sign(sum_into_rows(root * opens_stem, stem) - own)
    return ops.where(ops.equal(step, 0), -1, own + step), root


@keras.saving.register_keras_serializable(package="cmw_keras")
class StemTree(TreeRecursive):
    """`TreeRecursive` over the stem-and-dependency trees of a minibatch of sentences.

    The arms of a word's V are the same wherever the word occurs. So they are summed into its root
    stem once for each distinct word, and that sum is the own term of each of the word's tokens.

    Args:
        standardized: Standardize the stems first, which is the same as another `W` and `b`. What
            all stems have in common then no longer adds up along the tree until tanh saturates.

    Call arguments:
        inputs: `stems`, `stem_mask` and `cuts` from `EntropySplit` and the mask that it was given,
            each `[minibatches * rows, width, ...]`; then `spellings`, `heads` and `roots` of a
            minibatch.

    Returns:
        The sentence vectors, `[minibatches, sentences, units]`.
    """

    def __init__(self, units: int, *, standardized: bool = False, **kwargs: Any) -> None:
        super().__init__(units, **kwargs)
        self.standardize = Standardize(name="stems") if standardized else None

    def build(self, input_shape: Any) -> None:
        super().build(input_shape[:2])
        if self.standardize:
            self.standardize.build(input_shape[0])

    def call(self, inputs: list[Tensor], training: bool = False) -> Tensor:
        stems, stem_mask, cuts, letters, spellings, heads, roots = inputs
        minibatches, width = ops.shape(spellings)[0], ops.shape(letters)[1]
        if self.standardize:
            by_minibatch = ops.reshape(stems, (minibatches, -1, stems.shape[-1]))
            real = ops.reshape(stem_mask, (minibatches, -1))
            stems = ops.reshape(
                self.standardize(by_minibatch, real, training=training), ops.shape(stems)
            )

        parents, root_stems = v_shape(cuts, letters)
        totals = self.add_children(self.project(stems), parents, stem_mask)
        root_stems = ops.reshape(flat_indices(root_stems, width), (minibatches, -1))
        tokens = ops.take(  # [minibatches, tokens, units]
            ops.reshape(totals, (-1, self.units)), take_rows(root_stems, spellings), axis=0
        )
        return ops.tanh(take_rows(self.add_children(tokens, heads, spellings >= 0), roots))

    def compute_mask(self, inputs: Any, previous_mask: Any) -> None:  # type: ignore[override]
        return None

    def compute_output_shape(self, input_shape: Any) -> Any:
        return (*input_shape[-1], self.units)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "standardized": self.standardize is not None}
