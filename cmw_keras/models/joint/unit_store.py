"""Where a joint model's unit vectors are: all in its tables, or on disk with one shard in them."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import h5py
import numpy as np
from keras import ops

from cmw_keras.errors import InputError
from cmw_keras.files import scratch_hdf5
from cmw_keras.layers.table import Table

if TYPE_CHECKING:
    from cmw_keras.models.joint.model import JointModel

Run = tuple[int, np.ndarray]  # a first row, and the rows from there on

_ROWS_A_COPY = 1 << 14


class UnitStore:
    """Reads and writes the arrays that have a row for each unit.

    An array's key is its level, then `table` or `targets`, and then for an optimizer's state
    its name: `sentence.table`, `sentence.table.sum`. This base keeps them in their variables.
    """

    def __init__(self, model: "JointModel") -> None:
        self._model = model

    def tables(self) -> dict[str, Table]:
        model, tables = self._model, {}
        for level in model.settings.unit_levels:
            tables[f"{level}.table"] = model.table(level)
            if level in model.settings.levels and model.settings.upper_targets == "separate":
                tables[f"{level}.targets"] = model.get_layer(f"{level}_output").targets
        return tables

    def variables(self) -> dict[str, Any]:
        states = self._model.optimizer.variables if self._model.compiled else []
        variables = {}
        for key, table in self.tables().items():
            variables[key] = table.embeddings
            # Keras names an optimizer's variables after their weight.
            prefix = table.embeddings.path.replace("/", "_") + "_"
            for state in states:
                if state.name.startswith(prefix) and state.shape[:1] == (table.rows,):
                    variables[f"{key}.{state.name.removeprefix(prefix)}"] = state
        return variables

    def read(self, key: str, rows: slice | np.ndarray = slice(None)) -> np.ndarray:
        if isinstance(rows, np.ndarray):
            return self.tables()[key].read(rows)
        values = ops.convert_to_numpy(self.variables()[key])[rows]
        return np.require(values, requirements=["OWNDATA", "WRITEABLE"])

    def write(self, key: str, runs: Iterable[Run]) -> None:
        self.variables()[key].assign(placed(runs, self.read(key)))

    def copy_from(self, other: "UnitStore") -> None:
        """Takes the first rows of every array that both have."""
        for key in sorted(self.variables().keys() & other.variables().keys()):
            self.write(key, other.runs(key))

    def runs(self, key: str) -> Iterator[Run]:
        yield 0, self.read(key)

    def forget_optimizer(self) -> None:
        """Called before the model gets another."""


class ShardedStore(UnitStore):
    """Keeps the arrays in a temporary HDF5 file. The variables are a copy of some of their rows."""

    def __init__(self, model: "JointModel") -> None:
        super().__init__(model)
        self._file = scratch_hdf5(self)
        self.held: object = None
        self._changing: Mapping[str, Sequence[range]] = {}  # the rows that are newer in memory

    def hold(self, shard: object, runs: Mapping[str, Sequence[range]], *, training: bool) -> None:
        """Puts these rows of each level side by side into the variables."""
        self.release()
        for key, variable in self.variables().items():
            dataset, values = self._dataset(key), np.zeros(variable.shape, variable.dtype)
            for stored, held in _places(runs[_level(key)]):
                dataset.read_direct(values, stored, held)
            variable.assign(values)
        self.held, self._changing = shard, runs if training else {}

    def release(self) -> None:
        self._flush()
        self.held, self._changing = None, {}

    def read(self, key: str, rows: slice | np.ndarray = slice(None)) -> np.ndarray:
        self._flush()
        if isinstance(rows, slice):
            return self._dataset(key)[rows]
        distinct, places = np.unique(rows, return_inverse=True)
        return self._dataset(key)[distinct][places]

    def write(self, key: str, runs: Iterable[Run]) -> None:
        self.release()
        placed(runs, self._dataset(key))

    def runs(self, key: str) -> Iterator[Run]:
        self._flush()
        return _in_runs(self._dataset(key))

    def forget_optimizer(self) -> None:
        self.release()
        for key in self._file.keys() - self.tables().keys():
            del self._file[key]

    def save(self, group: h5py.Group) -> None:
        self._flush()
        for key in self.variables():
            own = self._dataset(key)
            placed(_in_runs(own), group.create_dataset(key, own.shape, own.dtype))

    def load(self, group: h5py.Group) -> None:
        self.held, self._changing = None, {}
        for key in self.variables():
            if key in group or key in self.tables():  # It may have had no optimizer, or another.
                own = self._dataset(key)
                if not _is_plain(group, key, own.shape):
                    raise InputError(f"The file lacks the model's {key}, of shape {own.shape}.")
                placed(_in_runs(group[key]), own)

    def _flush(self) -> None:
        for key, variable in self.variables().items() if self._changing else ():
            dataset, values = self._dataset(key), ops.convert_to_numpy(variable)
            for stored, held in _places(self._changing[_level(key)]):
                dataset[stored] = values[held]

    def _dataset(self, key: str) -> h5py.Dataset:
        if key not in self._file:  # So the variable has not been used, and is as it started.
            variable = self.variables()[key]
            start = ops.convert_to_numpy(variable[:1]).flat[0]
            shape = (self._model.sizes[_level(key)], *variable.shape[1:])
            self._file.create_dataset(key, shape, variable.dtype, fillvalue=start or None)
        return self._file[key]


def placed(runs: Iterable[Run], array: Any) -> Any:
    for first, rows in runs:
        array[first : first + len(rows)] = rows
    return array


def _in_runs(dataset: h5py.Dataset) -> Iterator[Run]:
    for first in range(0, len(dataset), _ROWS_A_COPY):
        yield first, dataset[first : first + _ROWS_A_COPY]


def _level(key: str) -> str:
    return key.partition(".")[0]


def _places(runs: Sequence[range]) -> Iterator[tuple[slice, slice]]:
    """Where each run is on disk, and where in memory."""
    first = 0
    for run in runs:
        yield slice(run.start, run.stop), slice(first, first := first + len(run))


def _is_plain(group: h5py.Group, key: str, shape: tuple[int, ...]) -> bool:
    """Whether the array has this shape, and is not a pointer into some other file."""
    dataset = group[key] if isinstance(group.get(key, getlink=True), h5py.HardLink) else None
    return (
        isinstance(dataset, h5py.Dataset)
        and dataset.shape == shape
        and not (dataset.external or dataset.is_virtual)
    )
