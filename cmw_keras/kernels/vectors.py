"""The vector primitives. Each works on rows of float32 tables of one width."""

from typing import Any, NamedTuple

import numpy as np
from numpy import float32, ndarray

from cmw_keras.kernels.compiling import LANES, REGISTER_FLOATS, compiled, inlined
from cmw_keras.kernels.intrinsics import add_lanes, load, multiply_add, prefetch, repeat, store

_LINE = 16  # the floats in a cache line


class Upcoming(NamedTuple):
    """The rows to prefetch while a block computes: from `rows[span[0]]` up to `rows[span[1]]`."""

    rows: ndarray
    span: ndarray


@inlined
def fetch_next(upcoming: Upcoming, table: ndarray) -> None:
    """Starts to bring the next upcoming row, if there is one, into the cache."""
    if upcoming.span[0] < upcoming.span[1]:
        row = upcoming.rows[upcoming.span[0]]
        for column in range(0, table.shape[1], _LINE):
            prefetch(table, row, column)
        upcoming.span[0] += 1


@inlined
def four_from(rows: ndarray, first: int) -> tuple[int, int, int, int]:
    """Returns four of `rows`, from `first` on. Past the end, it repeats the last."""
    at, last = np.uint64(first), np.uint64(len(rows) - 1)
    one, two, three = np.uint64(1), np.uint64(2), np.uint64(3)
    return (
        rows[at],
        rows[min(at + one, last)],
        rows[min(at + two, last)],
        rows[min(at + three, last)],
    )


@inlined
def load_four(table: ndarray, rows: Any, column: int) -> Any:
    return (
        load(table, rows[0], column, LANES),
        load(table, rows[1], column, LANES),
        load(table, rows[2], column, LANES),
        load(table, rows[3], column, LANES),
    )


@inlined
def multiply_add_four(x: Any, four: Any, sums: Any) -> Any:
    return (
        multiply_add(x, four[0], sums[0]),
        multiply_add(x, four[1], sums[1]),
        multiply_add(x, four[2], sums[2]),
        multiply_add(x, four[3], sums[3]),
    )


@inlined
def finish_dots(
    out: ndarray, at: int, sums: Any, vectors: ndarray, vector: int, table: ndarray, rows: Any
) -> None:
    """Writes four dot products, of which `sums` has all but the last few columns."""
    a, b, c, d = add_lanes(sums)
    for column in range(table.shape[1] - table.shape[1] % LANES, table.shape[1]):
        x = vectors[vector, column]
        a, b = a + x * table[rows[0], column], b + x * table[rows[1], column]
        c, d = c + x * table[rows[2], column], d + x * table[rows[3], column]
    first = np.uint32(at)
    out[first], out[first + 1], out[first + 2], out[first + 3] = a, b, c, d


@inlined
def dots(out: ndarray, vectors: ndarray, vector: int, table: ndarray, rows: ndarray) -> None:
    """Sets `out[k] = vectors[vector] @ table[rows[k]]`. It may spoil 3 more values of `out`."""
    zero = repeat(0.0, LANES)
    for k in range(0, len(rows), 4):
        four, sums = four_from(rows, k), (zero, zero, zero, zero)
        for column in range(0, table.shape[1] - LANES + 1, LANES):
            x = load(vectors, vector, column, LANES)
            sums = multiply_add_four(x, load_four(table, four, column), sums)
        finish_dots(out, k, sums, vectors, vector, table, four)


def _columns_of_sum(lanes: int) -> Any:
    """Makes the part of `add_sum` that takes `lanes` columns at a time, in registers."""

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
        for _ in range((table.shape[1] - column) // lanes if lanes < REGISTER_FLOATS else 0):
            total = repeat(0.0, lanes)
            if keep:
                total = multiply_add(repeat(keep, lanes), load(out, row, column, lanes), total)
            for k in range(len(rows)):
                weight = repeat(scale * weights[k], lanes)
                total = multiply_add(weight, load(table, rows[k], column, lanes), total)
            store(out, row, column, total)
            column += lanes
        return column

    return columns


# 300 dimensions are stored as 304, and 100 as 112.
_sum_304, _sum_112, _sum_64, _sum_16, _sum_1 = map(_columns_of_sum, (304, 112, 64, 16, 1))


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
    """Sets `out[row] = keep * out[row] + scale * (weights @ table[rows])`, all in float32."""
    column = _sum_304(out, row, np.int64(0), keep, scale, weights, table, rows)
    if column < table.shape[1]:
        column = _sum_112(out, row, column, keep, scale, weights, table, rows)
        column = _sum_64(out, row, column, keep, scale, weights, table, rows)
        column = _sum_16(out, row, column, keep, scale, weights, table, rows)
        _sum_1(out, row, column, keep, scale, weights, table, rows)


@inlined
def set_sum(out: ndarray, row: int, weights: ndarray, table: ndarray, rows: ndarray) -> None:
    """Sets `out[row] = weights @ table[rows]`."""
    add_sum(out, np.int64(row), float32(0), float32(1), weights, table, rows)


@inlined
def mean_square(table: ndarray, row: int) -> Any:
    width = table.shape[1]
    whole, squares = width - width % LANES, repeat(0.0, LANES)
    for column in range(0, whole, LANES):
        x = load(table, row, column, LANES)
        squares = multiply_add(x, x, squares)
    total = add_lanes((squares,))[0]
    for column in range(whole, width):
        total += table[row, column] * table[row, column]
    return total / float32(width)
