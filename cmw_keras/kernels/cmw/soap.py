"""SOAP (Vyas et al. 2024): Adam along the principal axes of a matrix's recent gradients."""

import numpy as np
from numpy import ndarray

FIRST_DECAY, SECOND_DECAY = 0.9, 0.99
STEPS_A_BASIS = 20
EPSILON = 1e-10


class Soap:
    """Updates one weight in place.

    Args:
        blocks: Treats this many equal ranges of columns, such as an LSTM's gates, as separate
            matrices, which costs much less.
    """

    _left: ndarray
    _right: ndarray

    def __init__(self, weight: ndarray, blocks: int = 1) -> None:
        self._blocks, self._steps = blocks, 0
        self._weight = self._split(weight)  # [blocks, rows, columns]
        self._mean, self._square = np.zeros((2, *self._weight.shape), np.float32)
        self._row_products, self._column_products = (
            np.zeros((blocks, size, size), np.float32) for size in self._weight.shape[1:]
        )

    def step(self, gradient: ndarray, rate: float) -> None:
        gradient = np.ascontiguousarray(self._split(gradient))
        self._row_products *= SECOND_DECAY
        self._row_products += gradient @ gradient.mT
        self._column_products *= SECOND_DECAY
        self._column_products += gradient.mT @ gradient
        # The first bases rest on few gradients, so they are replaced sooner.
        if self._steps % STEPS_A_BASIS == 0 or self._steps < STEPS_A_BASIS // 4:
            self._find_axes()
        self._steps += 1

        rotated = self._left.mT @ gradient @ self._right
        self._mean += (1 - FIRST_DECAY) * (rotated - self._mean)
        self._square += (1 - SECOND_DECAY) * (rotated**2 - self._square)
        rate *= (1 - SECOND_DECAY**self._steps) ** 0.5 / (1 - FIRST_DECAY**self._steps)
        change = rate * self._mean / (np.sqrt(self._square) + EPSILON)
        self._weight -= self._left @ change @ self._right.mT

    def _find_axes(self) -> None:
        left, right = (
            np.linalg.eigh(one)[1] for one in (self._row_products, self._column_products)
        )
        if self._steps:  # Both moments move to the new axes.
            before, after = left.mT @ self._left, self._right.mT @ right
            self._mean = before @ self._mean @ after
            self._square = before**2 @ self._square @ after**2
        self._left, self._right = left, right

    def _split(self, array: ndarray) -> ndarray:
        return array.reshape(-1, self._blocks, array.shape[-1] // self._blocks).swapaxes(0, 1)
