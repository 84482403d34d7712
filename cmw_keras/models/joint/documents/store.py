"""Where a joint model's unit vectors are: all in its tables, or on disk with one shard in them."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import h5py
import numpy as np
from keras import ops

from cmw_keras import backend
from cmw_keras.backend import keras_internals
from cmw_keras.errors import InputError
from cmw_keras.files import is_plain, scratch_hdf5
from cmw_keras.kernels.memory import aligned_zeros
from cmw_keras.layers.table import Table
from cmw_keras.models.joint.settings import JointSettings

Chunk = tuple[int, np.ndarray]  # a first row, and the rows from there on

SPARE_ROWS = 256  # A shard draws on many documents, however small their share of the units.
_ROWS_A_COPY = 1 << 14


def rows_in_memory(settings: JointSettings, units: Mapping[str, int], width: int) -> dict[str, int]:
    """The rows of each unit table within `unit_memory`. Empty if all the units fit."""
    levels = settings.unit_levels
    rows = sum(units[level] for level in levels)
    if settings.upper_targets == "separate":
        rows += sum(units[level] for level in levels if level in settings.levels)
    room = (settings.unit_memory or math.inf) * 2**20 / (4 * width)
    if rows <= room:
        return {}
    spare = min(SPARE_ROWS, int(room) // 32)
    share = (room - 5 * spare) / rows  # There are at most five tables.
    return {level: math.ceil(share * units[level]) + spare for level in levels}


class UnitStore:
    """Reads and writes the arrays that have a row for each unit.

    An array's key is its level, then `table` or `targets`, and then for an optimizer's state
    its name: `sentence.table`, `sentence.table.sum`. This base keeps them in their variables.

    Args:
        sizes: The units at each level.
        optimizer_variables: Gives those of the model's current optimizer.
    """

    def __init__(
        self,
        tables: Mapping[str, Table],
        sizes: Mapping[str, int],
        optimizer_variables: Callable[[], Sequence[Any]],
    ) -> None:
        self._tables, self._sizes = dict(tables), sizes
        self._optimizer_variables = optimizer_variables
        self.levels = list(dict.fromkeys(map(_level, tables)))

    def tables(self) -> dict[str, Table]:
        return self._tables

    def variables(self) -> dict[str, Any]:
        variables = {}
        for key, table in self._tables.items():
            variables[key] = table.embeddings
            prefix = keras_internals.state_prefix(table.embeddings)
            for state in self._optimizer_variables():
                if state.name.startswith(prefix) and state.shape[:1] == (table.rows,):
                    variables[f"{key}.{state.name.removeprefix(prefix)}"] = state
        return variables

    def sample(self, key: str, count: int) -> np.ndarray:
        """Evenly spaced rows."""
        return self.read(key, np.linspace(0, self._sizes[_level(key)] - 1, count, dtype=int))

    def read(self, key: str, rows: slice | np.ndarray = slice(None)) -> np.ndarray:
        return np.array(backend.view(self.variables()[key])[rows])

    def view(self, key: str, rows: slice) -> np.ndarray:
        """As `read`, but it may share the variable's memory."""
        return backend.view(self.variables()[key])[rows]

    @contextmanager
    def editing(self, key: str) -> Iterator[Any]:
        """The whole array, to assign rows of."""
        yield (values := self.read(key))
        self.variables()[key].assign(values)

    def copy_from(self, other: "UnitStore") -> None:
        """Takes the first rows of every array that both have."""
        for key in sorted(self.variables().keys() & other.variables().keys()):
            with self.editing(key) as array:
                _write(other.chunks(key), array)

    def chunks(self, key: str) -> Iterator[Chunk]:
        yield 0, self.read(key)

    def forget_optimizer(self) -> None:
        """Drops the state of an optimizer that the model no longer has."""


class ShardedStore(UnitStore):
    """Keeps the arrays in a temporary HDF5 file. The variables are a copy of some of their rows."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._file = scratch_hdf5(self)
        self.held: object = None
        self._changing: Mapping[str, Sequence[range]] = {}  # the rows that are newer in memory

    def hold(self, shard: object, spans: Mapping[str, Sequence[range]], *, training: bool) -> None:
        """Puts these rows of each level side by side into the variables."""
        self.release()
        for key, variable in self.variables().items():
            dataset = self._dataset(key)
            values = aligned_zeros(*variable.shape, dtype=variable.dtype)
            for stored, held in _places(spans[_level(key)]):
                dataset.read_direct(values, stored, held)
            backend.adopt(variable, values)
        self.held, self._changing = shard, spans if training else {}

    def release(self) -> None:
        self._flush()
        self.held, self._changing = None, {}

    def read(self, key: str, rows: slice | np.ndarray = slice(None)) -> np.ndarray:
        self._flush()
        if isinstance(rows, slice):
            return self._dataset(key)[rows]
        distinct, places = np.unique(rows, return_inverse=True)
        return self._dataset(key)[distinct][places]

    def view(self, key: str, rows: slice) -> np.ndarray:
        return self.read(key, rows)

    @contextmanager
    def editing(self, key: str) -> Iterator[Any]:
        self.release()
        yield self._dataset(key)

    def chunks(self, key: str) -> Iterator[Chunk]:
        self._flush()
        return _in_chunks(self._dataset(key))

    def forget_optimizer(self) -> None:
        self.release()
        for key in self._file.keys() - self.tables().keys():
            del self._file[key]

    def save(self, group: h5py.Group) -> None:
        self._flush()
        for key in self.variables():
            dataset = self._dataset(key)
            _write(_in_chunks(dataset), group.create_dataset(key, dataset.shape, dataset.dtype))

    def load(self, group: h5py.Group) -> None:
        self.held, self._changing = None, {}
        for key in self.variables():
            if key in group or key in self.tables():  # It may have had no optimizer, or another.
                dataset = self._dataset(key)
                if not is_plain(group, key) or group[key].shape != dataset.shape:
                    raise InputError(f"The file lacks the model's {key}, of shape {dataset.shape}.")
                _write(_in_chunks(group[key]), dataset)

    def _flush(self) -> None:
        if not self._changing:
            return
        for key, variable in self.variables().items():
            dataset, values = self._dataset(key), backend.view(variable)
            for stored, held in _places(self._changing[_level(key)]):
                dataset[stored] = values[held]

    def _dataset(self, key: str) -> h5py.Dataset:
        if key not in self._file:  # So the variable has not been used, and is as it started.
            variable = self.variables()[key]
            start = ops.convert_to_numpy(variable[:1]).flat[0]
            shape = (self._sizes[_level(key)], *variable.shape[1:])
            self._file.create_dataset(key, shape, variable.dtype, fillvalue=start or None)
        return self._file[key]


def _write(chunks: Iterable[Chunk], array: Any) -> None:
    for first, rows in chunks:
        array[first : first + len(rows)] = rows


def _in_chunks(dataset: h5py.Dataset) -> Iterator[Chunk]:
    for first in range(0, len(dataset), _ROWS_A_COPY):
        yield first, dataset[first : first + _ROWS_A_COPY]


def _level(key: str) -> str:
    return key.partition(".")[0]


def _places(spans: Sequence[range]) -> Iterator[tuple[slice, slice]]:
    """Where each span of rows is on disk, and where in memory."""
    first = 0
    for span in spans:
        yield slice(span.start, span.stop), slice(first, first + len(span))
        first += len(span)
