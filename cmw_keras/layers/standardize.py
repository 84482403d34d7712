"""Batch normalisation in which packs stay self-contained."""

from typing import Any

import keras
from keras import ops

from cmw_keras.layers.indexing import Tensor

MOMENTUM = 0.9
EPSILON = 1e-3


@keras.saving.register_keras_serializable(package="cmw_keras")
class Standardize(keras.layers.Layer):
    """Gives each feature mean 0 and variance 1: by the pack in training, else by running means.

    Call arguments:
        x: `[packs, items, features]`.
        real: `[packs, items]`, false at padding, which does not count.
    """

    def build(self, x_shape: Any) -> None:
        shape = x_shape[-1:]
        self.mean = self.add_weight(shape, "zeros", trainable=False, name="mean")
        self.variance = self.add_weight(shape, "ones", trainable=False, name="variance")

    def call(self, x: Tensor, real: Tensor, training: bool = False) -> Tensor:
        mean, variance = self.mean, self.variance
        if training:
            weights = ops.cast(real, x.dtype)[:, None, :]
            mean = _pack_means(x, weights, self.mean)
            variance = _pack_means(ops.square(x - mean), weights, self.variance)
        return (x - mean) * ops.rsqrt(variance + EPSILON)


def _pack_means(x: Tensor, weights: Tensor, running: keras.Variable) -> Tensor:
    """Moves `running`, which counts as one more item so that a pack of one still learns."""
    means = (ops.matmul(weights, x) + running) / (ops.sum(weights, axis=-1, keepdims=True) + 1)
    latest = ops.stop_gradient(ops.mean(means, axis=(0, 1)))
    running.assign(MOMENTUM * running + (1 - MOMENTUM) * latest)
    return means
