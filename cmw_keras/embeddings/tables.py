"""Tables of vectors that may be stored in fewer bits, and weighted sums of their rows."""

from dataclasses import dataclass
from typing import Any, Self, TypeAlias

import numpy as np
from scipy import sparse

from cmw_keras.vectors.algebra import dense

# `[rows, dimension]`: a float32 array, a `Quantized`, or for counted models a sparse matrix.
Table: TypeAlias = Any

QUANTIZED_TYPES = {"float16": 1.0, "int8": 127.0}  # and what each row's largest value becomes

_ROWS_AT_ONCE = 4096


@dataclass(frozen=True, eq=False)
class Quantized:
    """Stays small in memory, and gives float32 rows when indexed.

    Attributes:
        values: int8 or float16, `[rows, dimension]`.
        scales: float32, `[rows, 1]`. A row is its values times its scale.
    """

    values: np.ndarray
    scales: np.ndarray

    def __post_init__(self) -> None:
        if self.scales.shape != (len(self.values), 1):
            raise ValueError("A quantized table needs one scale for each row.")

    @classmethod
    def of(cls, matrix: np.ndarray, dtype: str) -> Self:
        scales = np.abs(matrix).max(axis=1, keepdims=True, initial=0)
        scales /= np.float32(QUANTIZED_TYPES[dtype])
        values = matrix / np.where(scales > 0, scales, 1)
        return cls((values.round() if dtype == "int8" else values).astype(dtype), scales)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.values.shape

    def __getitem__(self, rows: Any) -> np.ndarray:
        return self.values[rows] * self.scales[rows]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self[:], dtype)


def columns(table: Table, start: int, stop: int) -> Table:
    """Some of a table's columns, as a table whose rows lie together in memory."""
    if isinstance(table, Quantized):
        return Quantized(columns(table.values, start, stop), table.scales)
    # Whole rows are read, since HDF5 would go to the file once for each part of one.
    chosen = np.empty((len(table), len(range(table.shape[1])[start:stop])), table.dtype)
    for first in range(0, len(table), _ROWS_AT_ONCE):
        rows = slice(first, first + _ROWS_AT_ONCE)
        chosen[rows] = table[rows][:, start:stop]
    return chosen


def principal_axes(table: np.ndarray, count: int) -> np.ndarray:
    """`[dimension, count]`: the axes that keep the most of the rows' dot products."""
    _, axes = np.linalg.eigh((table.T @ table).astype(float))
    return axes[:, ::-1][:, :count].astype(np.float32)


def product(weights: sparse.csr_array, table: Table) -> np.ndarray:
    """`weights @ table` as a float32 array. Only the rows that have a weight are read."""
    weights = weights.astype(np.float32, copy=False)
    if not isinstance(table, Quantized):
        return dense(weights @ table)
    sums = np.zeros((weights.shape[0], table.shape[1]), np.float32)
    by_row = weights.tocsc()
    used = np.flatnonzero(np.diff(by_row.indptr))
    for first in range(0, len(used), _ROWS_AT_ONCE):
        rows = used[first : first + _ROWS_AT_ONCE]
        sums += by_row[:, rows].tocsr() @ table[rows]
    return sums


def row_norms(table: Table) -> np.ndarray:
    norms = np.empty(table.shape[0], np.float32)
    for first in range(0, len(norms), _ROWS_AT_ONCE):
        rows = table[first : first + _ROWS_AT_ONCE]
        norms[first : first + _ROWS_AT_ONCE] = np.sqrt(np.einsum("ij,ij->i", rows, rows))
    return norms
