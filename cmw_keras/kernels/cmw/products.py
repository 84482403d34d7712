"""Matrix products of a few rows, for which BLAS spends as long on copying as on arithmetic."""

from typing import Any

import numpy as np
from numpy import ndarray

from cmw_keras.kernels.compiling import LANES, entry_point, inlined
from cmw_keras.kernels.intrinsics import load, multiply_add, repeat, store

# The rows of `left`, and of `right`, in the blocks that stay in the cache.
_HEIGHT, _DEPTH = 132, 128
# For `add`. Numba would compile `multiply` once more for each of Python's True and False.
WRITE, ADD = np.False_, np.True_


def _columns(lanes: int) -> Any:
    """Makes the part of `multiply` that takes `lanes` columns at a time, six rows in registers."""

    @inlined
    def columns(
        out: ndarray, left: ndarray, right: ndarray, column: int, top: int, first: int, add: bool
    ) -> int:
        last, stop = min(top + _HEIGHT, len(out)) - 1, min(first + _DEPTH, len(right))
        for _ in range((out.shape[1] - column) // lanes):
            for row in range(top, last + 1, 6):
                # Past the end, the last row is repeated. Unsigned indices need no check for -1.
                i0, i1 = np.uint64(row), np.uint64(min(row + 1, last))
                i2, i3 = np.uint64(min(row + 2, last)), np.uint64(min(row + 3, last))
                i4, i5 = np.uint64(min(row + 4, last)), np.uint64(min(row + 5, last))
                a = b = c = d = e = f = repeat(0.0, lanes)
                if add:
                    a, b = load(out, i0, column, lanes), load(out, i1, column, lanes)
                    c, d = load(out, i2, column, lanes), load(out, i3, column, lanes)
                    e, f = load(out, i4, column, lanes), load(out, i5, column, lanes)
                for k in range(np.uint64(first), np.uint64(stop)):
                    x = load(right, k, column, lanes)
                    a = multiply_add(repeat(left[i0, k], lanes), x, a)
                    b = multiply_add(repeat(left[i1, k], lanes), x, b)
                    c = multiply_add(repeat(left[i2, k], lanes), x, c)
                    d = multiply_add(repeat(left[i3, k], lanes), x, d)
                    e = multiply_add(repeat(left[i4, k], lanes), x, e)
                    f = multiply_add(repeat(left[i5, k], lanes), x, f)
                store(out, i0, column, a)
                store(out, i1, column, b)
                store(out, i2, column, c)
                store(out, i3, column, d)
                store(out, i4, column, e)
                store(out, i5, column, f)
            column += lanes
        return column

    return columns


_wide, _middle, _narrow, _single = map(_columns, (64, 32, 8, 1) if LANES == 16 else (16, 8, 4, 1))


@entry_point
def multiply(out: ndarray, left: ndarray, right: ndarray, add: np.bool_) -> None:
    """Writes `left @ right` to `out`, or adds it. Either may have spare columns at its end.

    `out` and `right` are in C order.
    """
    for top in range(0, len(out), _HEIGHT):
        for first in range(0, max(len(right), 1), _DEPTH):
            adds = add or first > 0
            column = _wide(out, left, right, np.int64(0), top, first, adds)
            column = _middle(out, left, right, column, top, first, adds)
            column = _narrow(out, left, right, column, top, first, adds)
            _single(out, left, right, column, top, first, adds)
