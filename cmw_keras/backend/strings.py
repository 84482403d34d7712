"""Running Python code on a batch of strings. Only TensorFlow has tensors of them."""

from collections.abc import Callable
from typing import Any

import keras
import numpy as np

from cmw_keras.backend.common import Tensor


def map_strings(
    function: Callable[[np.ndarray], np.ndarray], strings: Any, row_shape: tuple[int, ...]
) -> Tensor:
    """`function` of an array of objects, inside a TensorFlow graph or `tf.data`, or else at once.

    It returns float32 `[batch, *row_shape]`.
    """
    import tensorflow as tf  # `tf.data` serves the JAX backend too.

    if not tf.is_symbolic_tensor(strings):
        return keras.ops.convert_to_tensor(function(np.asarray(strings, object)))
    result = tf.numpy_function(function, [strings], tf.float32, stateful=False)
    return tf.ensure_shape(result, (strings.shape[0] if strings.shape else None, *row_shape))
