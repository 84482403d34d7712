"""Matrix products, for the negatives that all of a block's hidden vectors share.

They work on four rows at once, so that each value that is loaded is used four times.
"""

from typing import Any

import numpy as np
from numpy import ndarray

from cmw_keras.kernels.compiling import LANES, compiled, inlined
from cmw_keras.kernels.intrinsics import load, multiply_add, repeat, store
from cmw_keras.kernels.vectors import (
    Upcoming,
    fetch_next,
    finish_dots,
    four_from,
    load_four,
    multiply_add_four,
)


@compiled
def all_dots(
    out: ndarray, vectors: ndarray, count: int, table: ndarray, rows: ndarray, upcoming: Upcoming
) -> None:
    """Writes `vectors[:count] @ table[rows].T` to `out`, flat.

    `count` is rounded up to a multiple of 4, and `len(rows)` must be one.
    """
    zero, size = repeat(0.0, LANES), len(rows)
    for k in range(0, size, 4):
        four = four_from(rows, k)
        for first in range(0, count, 4):
            fetch_next(upcoming, table)
            a = b = c = d = (zero, zero, zero, zero)
            for column in range(0, table.shape[1] - LANES + 1, LANES):
                x = load_four(table, four, column)
                a = multiply_add_four(load(vectors, first, column, LANES), x, a)
                b = multiply_add_four(load(vectors, first + 1, column, LANES), x, b)
                c = multiply_add_four(load(vectors, first + 2, column, LANES), x, c)
                d = multiply_add_four(load(vectors, first + 3, column, LANES), x, d)
            finish_dots(out, first * size + k, a, vectors, first, table, four)
            finish_dots(out, (first + 1) * size + k, b, vectors, first + 1, table, four)
            finish_dots(out, (first + 2) * size + k, c, vectors, first + 2, table, four)
            finish_dots(out, (first + 3) * size + k, d, vectors, first + 3, table, four)


def _columns_of_sums(lanes: int) -> Any:
    """Makes the part of `set_four_sums` that takes `lanes` columns at a time."""

    @inlined
    def columns(
        out: ndarray,
        first: int,
        column: int,
        weights: ndarray,
        strides: tuple[int, int],
        table: ndarray,
        rows: ndarray,
    ) -> int:
        for _ in range((table.shape[1] - column) // lanes):
            a = b = c = d = repeat(0.0, lanes)
            for k in range(len(rows)):
                x, at, step = load(table, rows[k], column, lanes), k * strides[1], strides[0]
                a = multiply_add(repeat(weights[np.uint64(at)], lanes), x, a)
                b = multiply_add(repeat(weights[np.uint64(at + step)], lanes), x, b)
                c = multiply_add(repeat(weights[np.uint64(at + 2 * step)], lanes), x, c)
                d = multiply_add(repeat(weights[np.uint64(at + 3 * step)], lanes), x, d)
            store(out, first, column, a)
            store(out, first + 1, column, b)
            store(out, first + 2, column, c)
            store(out, first + 3, column, d)
            column += lanes
        return column

    return columns


_WIDEST = (80, 64, 16, 1) if LANES == 16 else (24, 16, 8, 1)
_sums_wide, _sums_middle, _sums_narrow, _sums_single = map(_columns_of_sums, _WIDEST)


@compiled
def set_four_sums(
    out: ndarray,
    first: int,
    weights: ndarray,
    strides: tuple[int, int],
    table: ndarray,
    rows: ndarray,
) -> None:
    """Writes `W @ table[rows]` to `out[first : first + 4]`.

    `W[i, k]` is `weights[strides @ (i, k)]`.
    """
    column = _sums_wide(out, first, np.int64(0), weights, strides, table, rows)
    column = _sums_middle(out, first, column, weights, strides, table, rows)
    column = _sums_narrow(out, first, column, weights, strides, table, rows)
    _sums_single(out, first, column, weights, strides, table, rows)
