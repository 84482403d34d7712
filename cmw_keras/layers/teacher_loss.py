"""The output of a taught CMW: a word's vector from its two last states, and a teacher's for it."""

from typing import Any

import keras
from keras import ops

from cmw_keras.layers.indexing import Tensor, merge_axes, take_rows

TEMPERATURE = 0.1  # divides the cosines in the softmax
COSINE_WEIGHT = 3.0  # multiplies one minus the match's cosine
EPSILON = 1e-6  # is added to a vector's squared length


@keras.saving.register_keras_serializable(package="cmw_keras")
class TeacherLoss(keras.layers.Layer):
    """How far the vectors `states @ kernel + bias` of a batch's words are from a teacher's.

    Each word must pick its match among the teacher's vectors for the batch, by a softmax over their
    cosines. To that cross entropy is added a multiple of one minus its match's cosine. The weight
    `vectors` has the teacher's, of length 1, and `steps` counts the warm start's steps so far.

    Call arguments:
        inputs: Both directions' states, each `[packs * words, width, units]`; the ids that they
            read, `[packs, words, width]`, one word a row between boundary symbols; and each word's
            row of `vectors`, `[packs, words]`, or -1 at padding.

    Returns:
        Each pack's summed loss, and its number of words.
    """

    def __init__(
        self, words: int, dimension: int, *, seed: int | None = None, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.words, self.dimension, self.seed = words, dimension, seed

    def build(self, input_shape: Any) -> None:
        shape = 2 * input_shape[0][-1], self.dimension
        self.kernel = self.add_weight(
            shape, keras.initializers.GlorotUniform(self.seed), name="kernel"
        )
        self.bias = self.add_weight(shape[1:], "zeros", name="bias")
        fixed = {"trainable": False, "autocast": False}
        self.vectors = self.add_weight((self.words, shape[1]), "zeros", name="vectors", **fixed)
        self.steps = self.add_weight((), "zeros", name="steps", **fixed)

    def call(self, inputs: list[Tensor]) -> tuple[Tensor, Tensor]:
        forward, backward, ids, rows = inputs
        lengths = ops.sum(ops.cast(merge_axes(ids) > 1, "int32"), axis=1, keepdims=True)
        states = ops.concatenate([take_rows(forward, lengths)[:, 0], backward[:, 1]], axis=-1)
        vectors = ops.cast(ops.matmul(states, self.kernel) + self.bias, "float32")
        vectors *= ops.rsqrt(ops.sum(ops.square(vectors), axis=-1, keepdims=True) + EPSILON)

        targets = ops.take(self.vectors, ops.maximum(rows, 0), axis=0)  # [packs, words, dimension]
        vectors, real = ops.reshape(vectors, ops.shape(targets)), ops.cast(rows >= 0, "float32")
        matched = ops.sum(vectors * targets, axis=-1)
        logits = ops.einsum("pwd,ptd->pwt", vectors, targets) / TEMPERATURE
        losses = (
            ops.logsumexp(logits, axis=-1) - matched / TEMPERATURE + COSINE_WEIGHT * (1 - matched)
        )
        return ops.sum(losses * real, axis=1), ops.sum(real, axis=1)

    def compute_output_spec(self, inputs: Any) -> tuple[keras.KerasTensor, ...]:
        return tuple(keras.KerasTensor(inputs[3].shape[:1], "float32") for _ in range(2))

    def get_config(self) -> dict[str, Any]:
        config = {"words": self.words, "dimension": self.dimension, "seed": self.seed}
        return super().get_config() | config
