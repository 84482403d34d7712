"""How far the changes of several processes to one row may be added up.

A row moves towards the point that predicts best. In a direction where the loss has curvature `c`,
a summed step `s` (rate times absolute error) takes it the share `1 - exp(-c * s)` of the way. Each
process covers that share by itself, whereas one process with all their text would cover
`1 - exp(-c * Σ s)`. The ratio scales the sum of their changes: it is 1 for a rare word, whose
changes are added, and `1 / processes` for a common one, whose changes are averaged.

The curvatures differ a hundredfold between directions, so one scale for a row would either
overshoot or waste most of the training. They are the eigenvalues of the second moment of the
vectors that the row is multiplied with: targets for an input, and inputs for a target.
"""

from typing import NamedTuple, Self

import numpy as np
from numpy import float32, ndarray

from cmw_keras.kernels.compiling import inlined

DIRECTIONS = 32  # All the others are taken to be as curved as the last of these.
SAMPLED_ROWS = 1024
# At its best point, a logistic loss's second derivative is half of its absolute error.
CURVATURE_PER_ERROR = 0.5
_ITERATIONS = 3
_CLOSE = 0.9  # A direction's scale is not worth applying if it is this near to the others'.


class Curvature(NamedTuple):
    """The most curved directions of the loss, for input rows and for target rows.

    Attributes:
        is_target: bool `[rows]`.
        directions: float32 `[2, directions, width]`, orthonormal.
        values: float32 `[2, directions]`, from the largest down.
    """

    is_target: ndarray
    directions: ndarray
    values: ndarray

    @classmethod
    def estimate(
        cls, table: ndarray, is_target: ndarray, summed_steps: ndarray, depth: float
    ) -> Self:
        """Estimates it from the rows that were trained, each weighted by its summed step.

        Args:
            depth: The length of a typical Huffman path, or 1. The kernel divides an input's
                absolute error by its root.
        """
        sides = (_principal(table, summed_steps * side) for side in (is_target, ~is_target))
        directions, values = map(np.stack, zip(*sides, strict=True))
        values[0] *= np.sqrt(depth)
        return cls(is_target, directions, values * float32(CURVATURE_PER_ERROR))


def _principal(table: ndarray, weights: ndarray) -> tuple[ndarray, ndarray]:
    """Finds the top eigenvectors and values of the rows' second moment, by subspace iteration."""
    bounds = np.cumsum(weights, dtype=float)
    points = (np.arange(SAMPLED_ROWS) + 0.5) * bounds[-1] / SAMPLED_ROWS
    # A run that has diverged is stopped by its loss, and must not fail here first.
    sample = np.clip(np.nan_to_num(table[bounds[:-1].searchsorted(points)]), -1e6, 1e6)
    shape = table.shape[1], min(DIRECTIONS, table.shape[1])
    basis = np.random.default_rng(0).standard_normal(shape, float32)
    for _ in range(_ITERATIONS):
        basis = np.linalg.qr(sample.T @ (sample @ basis))[0]
    projected = sample @ basis
    values, turn = np.linalg.eigh(projected.T @ projected / SAMPLED_ROWS)
    return np.ascontiguousarray((basis @ turn).T[::-1]), values[::-1].clip(0)


@inlined
def scale_sum(
    curvature: Curvature, row: int, summed_steps: ndarray, together: float, total: ndarray
) -> float:
    """Shortens `total`, the sum of changes with these `summed_steps`, where the loss is steep.

    One process would have made the summed step `together`. Returns the scale that is still to be
    applied to all of the sum.
    """
    side = 1 if curvature.is_target[row] else 0
    values = curvature.values[side]
    rest = _scale(values[len(values) - 1], summed_steps, together)
    for number in range(len(values) - 1):
        ratio = _scale(values[number], summed_steps, together) / rest
        if ratio > _CLOSE:
            break
        direction, along = curvature.directions[side, number], float32(0)
        for k in range(len(total)):
            along += direction[k] * total[k]
        along *= float32(1) - ratio
        for k in range(len(total)):
            total[k] -= along * direction[k]
    return rest


@inlined
def _scale(curvature: float, summed_steps: ndarray, together: float) -> float:
    apart, curvature = float32(0), max(curvature, float32(1e-6))  # type: ignore[assignment]
    for k in range(len(summed_steps)):
        apart += _share_of_the_way(curvature * summed_steps[k])
    return _share_of_the_way(curvature * together) / apart


@inlined
def _share_of_the_way(x: float) -> float:
    """Approximates `1 - exp(-x)`."""
    grown = x * (float32(1) + x * float32(0.5))
    return grown / (float32(1) + grown)  # type: ignore[return-value]
