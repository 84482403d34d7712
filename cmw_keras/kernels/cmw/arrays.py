"""What the other modules share: named weights, reused memory, and sums into rows."""

import math
from collections.abc import Iterable

import numpy as np
from numpy import ndarray

from cmw_keras.kernels.cmw.products import WRITE, multiply
from cmw_keras.kernels.compiling import entry_point
from cmw_keras.kernels.memory import aligned_zeros

# Weights, or their gradients, by "layer/weight".
Arrays = dict[str, ndarray]

_BLOCK = np.uint64(16)


class Scratch:
    """Named float32 arrays that outlive a step. New memory would cost a page fault each time."""

    def __init__(self) -> None:
        self._kept: Arrays = {}

    def empty(self, name: str, *shape: int) -> ndarray:
        size = math.prod(shape)
        if name not in self._kept or len(self._kept[name]) < size:
            self._kept[name] = aligned_zeros(1, size + size // 4 + 1)[0]
        return self._kept[name][:size].reshape(shape)

    def zeros(self, name: str, *shape: int) -> ndarray:
        array = self.empty(name, *shape)
        array.fill(0)
        return array

    def product(self, name: str, left: ndarray, right: ndarray) -> ndarray:
        out = self.empty(name, len(left), right.shape[1])
        multiply(out, left, right if right.flags.c_contiguous else self.copy("right", right), WRITE)
        return out

    def copy(self, name: str, array: ndarray) -> ndarray:
        """Copies the array to C order and onto a cache line, as `multiply` reads it fastest."""
        copied = self.empty(name, *array.shape)
        if array.flags.c_contiguous or not array.flags.f_contiguous:
            copied[:] = array
        else:
            transpose(copied, array.T)
        return copied

    def rows(self, name: str, table: ndarray, rows: ndarray) -> ndarray:
        """Gathers `table[rows]`."""
        out = self.empty(name, len(rows), table.shape[1])
        return table.take(rows, axis=0, out=out, mode="clip")  # The default mode would buffer.


def summed(parts: Iterable[Arrays]) -> Arrays:
    """Adds up the arrays of each name, in the order given."""
    totals: Arrays = {}
    for part in parts:
        for name, array in part.items():
            totals[name] = totals[name] + array if name in totals else array
    return totals


@entry_point
def add_rows(out: ndarray, rows: ndarray, values: ndarray, first_column: int) -> None:
    """Adds `values[:, first_column:]`, as wide as `out`, to `out[rows]`. Rows may repeat."""
    for number in range(len(rows)):
        target, source = out[rows[number]], values[number, first_column:]
        for column in range(len(target)):
            target[column] += source[column]


@entry_point
def transpose(out: ndarray, array: ndarray) -> None:
    """Writes `array.T` to `out`, in blocks that stay in the cache. NumPy's copy is far slower."""
    rows, columns = np.uint64(out.shape[0]), np.uint64(out.shape[1])
    for top in range(np.uint64(0), rows, _BLOCK):
        for left in range(np.uint64(0), columns, _BLOCK):
            for row in range(top, min(top + _BLOCK, rows)):
                for column in range(left, min(left + _BLOCK, columns)):
                    out[row, column] = array[column, row]
