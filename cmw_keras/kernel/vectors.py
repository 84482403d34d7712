"""The vector primitives. Each works on rows of float32 tables of one width."""

from typing import Any

import numpy as np
from numpy import float32, ndarray

from cmw_keras.kernel.compiling import compiled, inlined
from cmw_keras.kernel.intrinsics import add_lanes, load, multiply_add, prefetch, repeat, store

LANES = 16  # a cache line


@compiled
def dots(out: ndarray, vectors: ndarray, vector: int, table: ndarray, rows: ndarray) -> None:
    """`out[k] = vectors[vector] @ table[rows[k]]`, four at a time. It may spoil 3 more of `out`."""
    width, last = table.shape[1], len(rows) - 1
    whole = width - width % LANES
    for k in range(0, len(rows), 4):
        a, b, c, d = rows[k], rows[min(k + 1, last)], rows[min(k + 2, last)], rows[min(k + 3, last)]
        sum_a = sum_b = sum_c = sum_d = repeat(0.0, LANES)
        for column in range(0, whole, LANES):
            x = load(vectors, vector, column, LANES)
            sum_a = multiply_add(x, load(table, a, column, LANES), sum_a)
            sum_b = multiply_add(x, load(table, b, column, LANES), sum_b)
            sum_c = multiply_add(x, load(table, c, column, LANES), sum_c)
            sum_d = multiply_add(x, load(table, d, column, LANES), sum_d)
        out[k], out[k + 1] = add_lanes(sum_a), add_lanes(sum_b)
        out[k + 2], out[k + 3] = add_lanes(sum_c), add_lanes(sum_d)
    for column in range(whole, width):
        for k in range(len(rows)):
            out[k] += vectors[vector, column] * table[rows[k], column]


def _columns_of_sum(lanes: int) -> Any:
    """`add_sum` for so many columns, whose totals stay in registers."""

    @inlined
    def columns(
        out: ndarray,
        row: int,
        column: int,
        keep: float,
        scale: float,
        weights: ndarray,
        table: ndarray,
        rows: ndarray,
    ) -> int:
        total = old = repeat(0.0, lanes)
        for k in range(len(rows)):
            total = multiply_add(
                repeat(weights[k], lanes), load(table, rows[k], column, lanes), total
            )
        if keep:
            old = multiply_add(repeat(keep, lanes), load(out, row, column, lanes), old)
        store(out, row, column, multiply_add(repeat(scale, lanes), total, old))
        return lanes

    return columns


_sum_64, _sum_48, _sum_16, _sum_1 = map(_columns_of_sum, (64, 48, 16, 1))


@compiled
def add_sum(
    out: ndarray,
    row: int,
    keep: float,
    scale: float,
    weights: ndarray,
    table: ndarray,
    rows: ndarray,
) -> None:
    """`out[row] = keep * out[row] + scale * (weights @ table[rows])`, for float32 factors."""
    column, width = 0, table.shape[1]
    while width - column >= 64:
        column += _sum_64(out, row, column, keep, scale, weights, table, rows)
    if width - column >= 48:
        column += _sum_48(out, row, column, keep, scale, weights, table, rows)
    while width - column >= 16:
        column += _sum_16(out, row, column, keep, scale, weights, table, rows)
    while column < width:
        column += _sum_1(out, row, column, keep, scale, weights, table, rows)


@inlined
def set_sum(out: ndarray, row: int, weights: ndarray, table: ndarray, rows: ndarray) -> None:
    """`out[row] = weights @ table[rows]`."""
    add_sum(out, np.int64(row), float32(0), float32(1), weights, table, rows)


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


@inlined
def prefetch_rows(table: ndarray, rows: ndarray) -> None:
    for row in rows:
        for column in range(0, table.shape[1], LANES):
            prefetch(table, row, column)
