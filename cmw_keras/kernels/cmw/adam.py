"""Keras's Adam, with one norm clipped over all gradients."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy import float32, ndarray

from cmw_keras.kernels.cmw.arrays import Arrays
from cmw_keras.kernels.cmw.products import WRITE, multiply
from cmw_keras.kernels.cmw.workers import Workers
from cmw_keras.kernels.compiling import entry_point
from cmw_keras.kernels.memory import aligned_zeros

SOFTMAX = "neighbors/kernel"
_ROWS_AT_ONCE = 12
_TINY = float32(1e-30)


@dataclass(kw_only=True)
class Adam:
    """The optimizer's settings and state. `factors` multiply each weight's rate."""

    momentums: Arrays
    velocities: Arrays
    factors: Mapping[str, float]
    iterations: int
    beta_1: float
    beta_2: float
    epsilon: float
    clipnorm: float | None

    def apply(
        self,
        weights: Arrays,
        gradients: Arrays,
        softmax: tuple[ndarray, ndarray],
        rate: float,
        workers: Workers,
    ) -> None:
        """Updates the weights. The gradient of the softmax's kernel is the product of `softmax`."""
        left, right = softmax
        self.iterations += 1
        rate *= math.sqrt(1 - self.beta_2**self.iterations) / (1 - self.beta_1**self.iterations)
        scale = 1.0
        if self.clipnorm:
            square = sum(np.vdot(one, one) for one in gradients.values())
            square += np.vdot(left.T @ left, right @ right.T)
            scale = self.clipnorm / max(math.sqrt(abs(square)), self.clipnorm)

        def coefficients(name: str) -> _Coefficients:
            shares = 1 - self.beta_1, 1 - self.beta_2
            return _Coefficients._make(
                map(float32, (scale, rate * self.factors[name], *shares, self.epsilon))
            )

        def state(name: str) -> tuple[ndarray, ...]:
            return weights[name], self.momentums[name], self.velocities[name]

        def update_softmax(rows: slice) -> None:
            scratch = aligned_zeros(_ROWS_AT_ONCE, right.shape[1])
            tables = (table[rows] for table in state(SOFTMAX))
            _update_by_product(*tables, left[rows], right, scratch, coefficients(SOFTMAX))

        def update_others() -> None:
            for name, gradient in gradients.items():
                flat = (array.reshape(-1) for array in state(name))
                _update(*flat, gradient.ravel(), coefficients(name))

        size = math.ceil(len(left) / workers.threads)
        parts = (slice(first, first + size) for first in range(0, len(left), size))
        workers.run(*(partial(update_softmax, part) for part in parts), update_others)


class _Coefficients(NamedTuple):
    scale: float32
    rate: float32
    first_share: float32
    second_share: float32
    epsilon: float32


@entry_point
def _update(
    weight: ndarray,
    momentum: ndarray,
    velocity: ndarray,
    gradient: ndarray,
    coefficients: _Coefficients,
) -> None:
    """Takes one step of Adam on a flat weight."""
    for k in range(len(weight)):
        clipped = coefficients.scale * gradient[k]
        mean = momentum[k] + coefficients.first_share * (clipped - momentum[k])
        square = velocity[k] + coefficients.second_share * (clipped * clipped - velocity[k])
        # The means of an unused row would decay to subnormal numbers, which are very slow.
        momentum[k] = float32(0) if abs(mean) < _TINY else mean
        velocity[k] = float32(0) if square < _TINY else square
        weight[k] -= coefficients.rate * mean / (np.sqrt(square) + coefficients.epsilon)


@entry_point
def _update_by_product(
    weight: ndarray,
    momentum: ndarray,
    velocity: ndarray,
    left: ndarray,
    right: ndarray,
    scratch: ndarray,
    coefficients: _Coefficients,
) -> None:
    """Takes a step with the gradient `left @ right`, using each part while it is in the cache."""
    for first in range(0, len(weight), len(scratch)):
        count = min(len(scratch), len(weight) - first)
        multiply(scratch[:count], left[first : first + count], right, WRITE)
        for row in range(first, first + count):
            _update(weight[row], momentum[row], velocity[row], scratch[row - first], coefficients)
