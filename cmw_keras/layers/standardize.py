"""Batch normalisation in which minibatches stay self-contained."""

from typing import Any

import keras
import numpy as np
from keras import ops

from cmw_keras import backend
from cmw_keras.layers.indexing import Tensor

MOMENTUM = 0.9
EPSILON = 1e-3


@keras.saving.register_keras_serializable(package="cmw_keras")
class Standardize(keras.layers.Layer):
    """Gives each feature mean 0 and variance 1: by minibatch in training, else by running means.

    Call arguments:
        x: `[minibatches, items, features]`.
        real: `[minibatches, items]`, false at padding, which does not count.
    """

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.supports_masking = True

    def build(self, x_shape: Any) -> None:
        shape = x_shape[-1:]
        self.mean = self.add_weight(shape, "zeros", trainable=False, autocast=False, name="mean")
        self.variance = self.add_weight(
            shape, "ones", trainable=False, autocast=False, name="variance"
        )

    def fold_into(self, kernel: np.ndarray, bias: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Returns the kernel and bias that do to `x` what those given do to this layer's output."""
        mean, variance = (weight.astype(np.float64) for weight in self.get_weights())
        scaled = kernel / np.sqrt(variance + EPSILON)[:, None]
        return scaled.astype(kernel.dtype), (bias - mean @ scaled).astype(bias.dtype)

    def call(self, x: Tensor, real: Tensor, training: bool = False) -> Tensor:
        x, mean, variance = ops.cast(x, self.variable_dtype), self.mean, self.variance
        if training:
            weights = ops.cast(real, x.dtype)[:, None, :]
            mean = _minibatch_means(x, weights, self.mean)
            variance = _minibatch_means(ops.square(x - mean), weights, self.variance)
        return ops.cast((x - mean) * ops.rsqrt(variance + EPSILON), self.compute_dtype)


def _minibatch_means(x: Tensor, weights: Tensor, running: keras.Variable) -> Tensor:
    """Moves `running`, which counts as one more item so that a minibatch of one still learns."""
    items = ops.sum(weights, axis=-1, keepdims=True)
    means = (ops.matmul(weights, x) + running) / (items + 1)
    changes, minibatches = backend.sum_over_replicas(  # An empty minibatch changes nothing.
        [ops.stop_gradient(ops.sum(y, axis=(0, 1))) for y in (means - running, ops.sign(items))]
    )
    running.assign(running + (1 - MOMENTUM) * ops.divide_no_nan(changes, minibatches))
    return means
