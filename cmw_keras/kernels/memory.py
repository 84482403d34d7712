"""Arrays as the kernels want them, and as the backends can share them."""

import math

import numpy as np


def aligned_zeros(*shape: int, dtype: str = "float32") -> np.ndarray:
    """Returns an array of zeros that starts on a cache line."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.zeros(size + 64, np.uint8)
    first = -memory.ctypes.data % 64
    return memory[first : first + size].view(dtype).reshape(shape)
