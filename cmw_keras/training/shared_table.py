"""Keras variables as parts of one NumPy table, which the kernel can write in place."""

import weakref
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import keras
import numpy as np

from cmw_keras import backend
from cmw_keras.kernels.memory import aligned_zeros


def stack_rows(rows: Mapping[str, int]) -> tuple[dict[str, int], int]:
    """The first row of each table, and the rows in all. Each starts on a cache line."""
    ends = np.cumsum([0, *(count + -count % 16 for count in rows.values())]).tolist()
    return dict(zip(rows, ends, strict=False)), ends[-1]


class SharedTable:
    """Lends each variable its rows of the table, so that neither side copies the weights.

    The backends take tensors to be immutable, and promise nothing about their memory. So none of
    this is assumed. Before each write it checks where each variable's values are, and whether
    anything else still reads the table. It copies wherever it must.

    Args:
        variables: By name, float32 `[rows, width]`.
        first_rows, rows: Where each one goes, and the size of the table.
    """

    def __init__(
        self, variables: Mapping[str, keras.Variable], first_rows: Mapping[str, int], rows: int
    ) -> None:
        self._variables, self._first_rows = variables, first_rows
        self._shape = (rows, max((one.shape[1] for one in variables.values()), default=1))
        self._table = aligned_zeros(*self._shape)
        self._lent: dict[str, weakref.ref[np.ndarray]] = {}

    @contextmanager
    def writing(self) -> Iterator[np.ndarray]:
        """The table, with the variables' current values. They have its new ones afterwards."""
        for name in self._variables:
            if self._in_table(name):
                self._lend(name, watch=False)
        if any(lent() is not None for lent in self._lent.values()):
            # Someone kept a tensor of the weights, and it must not change.
            self._table = aligned_zeros(*self._shape)
        for name, variable in self._variables.items():
            if not self._in_table(name):
                self._part(name)[:] = backend.view(variable)
            self._lend(name)
        try:
            yield self._table
        finally:
            for name in self._variables:
                if not self._in_table(name):
                    self._variables[name].assign(self._part(name).copy())

    def _part(self, name: str) -> np.ndarray:
        first = self._first_rows[name]
        return self._table[first : first + self._variables[name].shape[0]]

    def _in_table(self, name: str) -> bool:
        return backend.view(self._variables[name]).ctypes.data == self._part(name).ctypes.data

    def _lend(self, name: str, *, watch: bool = True) -> None:
        """Replaces the variable's tensor. The array under the old one dies with its last reader."""
        backend.adopt(self._variables[name], part := self._part(name))
        if watch:
            self._lent[name] = weakref.ref(part)
