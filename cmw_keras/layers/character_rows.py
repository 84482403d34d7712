"""The two ends of CMW's character level: rows of ids in, next-character losses out."""

from typing import Any

import keras
from keras import ops

from cmw_keras.layers.indexing import Tensor, merge_axes, shift


@keras.saving.register_keras_serializable(package="cmw_keras")
class MergePacks(keras.layers.Layer):
    """`[minibatches, rows, width]` to `[minibatches * rows, width]`, for ordinary layers."""

    def call(self, ids: Tensor) -> Tensor:
        return merge_axes(ids)

    def compute_output_spec(self, ids: Any) -> keras.KerasTensor:
        return keras.KerasTensor((None, ids.shape[2]), ids.dtype)


@keras.saving.register_keras_serializable(package="cmw_keras")
class NextCharacterLoss(keras.layers.Layer):
    """The cross entropy of each position's prediction of the next id, or of the previous one.

    Takes `[logits, ids]`, `[minibatches * rows, width, alphabet]` and `[minibatches, rows, width]`.
    Id 0 is padding. Returns each minibatch's summed loss, and its number of terms.
    """

    def __init__(self, *, go_backwards: bool = False, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.go_backwards = go_backwards

    def call(self, inputs: list[Tensor]) -> tuple[Tensor, Tensor]:
        logits, ids = inputs
        minibatches, ids = ops.shape(ids)[0], merge_axes(ids)
        targets = shift(ids, 1 if self.go_backwards else -1)
        real = ops.cast((ids > 0) & (targets > 0), "float32")
        logits = ops.cast(logits, "float32")
        losses = ops.sparse_categorical_crossentropy(targets, logits, from_logits=True)
        total, count = (
            ops.sum(ops.reshape(x, (minibatches, -1)), axis=1) for x in (losses * real, real)
        )
        return total, count

    def compute_output_spec(self, inputs: Any) -> tuple[keras.KerasTensor, ...]:
        return tuple(keras.KerasTensor(inputs[1].shape[:1], "float32") for _ in range(2))

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "go_backwards": self.go_backwards}
