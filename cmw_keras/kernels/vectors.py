"""The vector primitives. Each works on rows of float32 tables of one width."""

from typing import Any

import numpy as np
from numpy import float32, ndarray

from cmw_keras.kernels.compiling import LANES, inlined
from cmw_keras.kernels.intrinsics import add_lanes, load, multiply_add, repeat, store


def _columns_of_sum(lanes: int) -> Any:
    """Makes the part of `set_sum` that takes `lanes` columns at a time, in registers."""

    @inlined
    def columns(
        out: ndarray, row: int, column: int, weights: ndarray, table: ndarray, rows: ndarray
    ) -> int:
        for _ in range((table.shape[1] - column) // lanes):
            total = repeat(0.0, lanes)
            for k in range(len(rows)):
                weight = repeat(weights[k], lanes)
                total = multiply_add(weight, load(table, rows[k], column, lanes), total)
            store(out, row, column, total)
            column += lanes
        return column

    return columns


_sum_wide, _sum_middle, _sum_narrow, _sum_single = map(
    _columns_of_sum, (8 * LANES, 4 * LANES, LANES, 1)
)


@inlined
def set_sum(out: ndarray, row: int, weights: ndarray, table: ndarray, rows: ndarray) -> None:
    """Sets `out[row] = weights @ table[rows]`."""
    column = _sum_wide(out, row, np.int64(0), weights, table, rows)
    column = _sum_middle(out, row, column, weights, table, rows)
    column = _sum_narrow(out, row, column, weights, table, rows)
    _sum_single(out, row, column, weights, table, rows)


@inlined
def mean_square(table: ndarray, row: int) -> Any:
    width = table.shape[1]
    whole, squares = width - width % LANES, repeat(0.0, LANES)
    for column in range(0, whole, LANES):
        x = load(table, row, column, LANES)
        squares = multiply_add(x, x, squares)
    total = add_lanes(squares)
    for column in range(whole, width):
        total += table[row, column] * table[row, column]
    return total / float32(width)
