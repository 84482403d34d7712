"""The loss by which each text picks out its partner among the others of a minibatch."""

from typing import Any

import keras
from keras import ops

from cmw_keras import backend
from cmw_keras.backend import Tensor


@keras.saving.register_keras_serializable(package="cmw_keras")
class ContrastiveLoss(keras.layers.Layer):
    """A softmax over cosines, in both directions (symmetric InfoNCE).

    Takes `[minibatches, 2 * pairs, dimension]`: every pair's first side, and then every second
    side. A pair with a side of zeros is padding. Gives the summed loss and its terms, each
    `[minibatches]`.
    """

    def __init__(self, temperature: float, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.temperature = temperature

    def call(self, vectors: Tensor) -> tuple[Tensor, Tensor]:
        squares = ops.sum(ops.square(vectors), axis=-1)
        units = vectors * ops.rsqrt(ops.where(squares == 0, 1.0, squares))[..., None]
        first, second = ops.split(units, 2, axis=1)
        present = ops.cast(ops.minimum(*ops.split(squares, 2, axis=1)) != 0, vectors.dtype)
        padding = (present - 1) * 1e9  # [minibatches, pairs]

        logits = backend.matmul_transposed(first, second) / self.temperature
        normalizers = ops.logsumexp(logits + padding[:, None, :], axis=2)
        normalizers += ops.logsumexp(logits + padding[:, :, None], axis=1)
        positives = ops.sum(first * second, axis=-1) / self.temperature
        losses = present * (normalizers - 2 * positives)
        return ops.sum(losses, axis=1), 2 * ops.sum(present, axis=1)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"temperature": self.temperature}
