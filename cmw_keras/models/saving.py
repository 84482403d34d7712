"""Writing Keras's files whole or not at all, with a full disk as an `OSError`."""

import errno
import math
import os
import shutil
import tempfile
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, Protocol

import h5py
import keras
import numpy as np

from cmw_keras import backend
from cmw_keras.backend import keras_internals
from cmw_keras.errors import InputError
from cmw_keras.files import PathLike, atomic_write, new_hdf5, open_hdf5
from cmw_keras.formats import weights_file
from cmw_keras.formats.model_file import WEIGHTS_FILE
from cmw_keras.training import optimizers

UNITS_FILE = "units.h5"

_UNITS_GROUP = "units"
_BYTES_AN_ENTRY = 1 << 12  # More than HDF5 takes to describe an array or a layer.


class DiskArrays(Protocol):
    """State that is too large for a model's weights: the unit vectors of a sharded model."""

    def save(self, group: h5py.Group) -> None: ...

    def load(self, group: h5py.Group) -> None: ...


def model_path(filepath: PathLike) -> Path:
    path = Path(filepath).expanduser()
    if path.suffix != ".keras":
        raise InputError(f"A model's file name must end in .keras. Received: {path}.")
    return path


def write_file(path: Path, overwrite: bool, write: Callable[[Path], None]) -> None:
    """Of several processes, only the first writes."""
    if not backend.is_writer():
        return
    if not overwrite and path.exists():
        raise InputError(f"{path} exists, and overwrite is False.")
    with atomic_write(path) as scratch:
        write(scratch)


def write_archive(model: keras.Model, path: Path, **kwargs: Any) -> None:
    """Keras's own `save`, after making sure that there is room."""
    # Keras writes a large model's weights through HDF5, which may crash on a full disk.
    variables = [*model.variables, *(model.optimizer.variables if model.compiled else [])]
    values = sum(math.prod(one.shape) * np.dtype(one.dtype).itemsize for one in variables)
    entries = len(variables) + len(keras_internals.all_layers(model)) + len(model.metrics)
    _check_room(path.parent, values + entries * _BYTES_AN_ENTRY)
    try:
        # Keras makes variables as it saves, for which a distribution would need every process.
        backend.on_one_device(partial(_save, model, path, **kwargs))
    except RuntimeError as error:  # The disk filled after the check.
        if "errno" not in str(error):
            raise
        raise OSError(f"Cannot write {path.name}. Is the disk full?") from error


def _save(model: keras.Model, path: Path, **kwargs: Any) -> None:
    """Saves the optimizer for the weights that are trainable now, as loading will build it."""
    optimizer = model.optimizer if model.compiled else None
    try:
        if optimizer:
            model.optimizer = optimizers.rebuilt(optimizer, model.trainable_variables)
        keras.Model.save(model, path, **kwargs)
    finally:
        if optimizer:
            model.optimizer = optimizer


@contextmanager
def all_or_nothing(model: keras.Model, path: PathLike) -> Iterator[None]:
    """Puts the weights back if loading fails. Keras assigns all that fit before it raises."""
    variables = [*model.variables, *(model.optimizer.variables if model.compiled else [])]
    before = [np.array(backend.view(variable)) for variable in variables]
    try:
        yield
    except ValueError as error:
        for variable, values in zip(variables, before, strict=True):
            backend.assign_locally(variable, values)
        if isinstance(error, InputError):
            raise
        raise InputError(
            f"The weights in {path} do not fit this model, which is unchanged. A file from "
            f"save_for_inference opens only with ck.load_model. Keras says: {error}"
        ) from error


def save_weights(
    model: keras.Model,
    path: Path,
    header: weights_file.Header,
    on_disk: DiskArrays | None,
    overwrite: bool,
    max_shard_size: float | None,
) -> None:
    def write(scratch: Path) -> None:
        # By way of an archive, since Keras's own HDF5 file crashes the process on a full disk.
        write_archive(model, whole := scratch.with_name("whole.keras"))
        with zipfile.ZipFile(whole) as archive:
            Path(archive.extract(WEIGHTS_FILE, scratch.parent)).replace(scratch)
        whole.unlink()
        if on_disk:
            with new_hdf5(scratch, "r+") as file:
                on_disk.save(file.create_group(_UNITS_GROUP))
        weights_file.write_header(scratch, header)

    if not max_shard_size:
        if not path.name.endswith(".weights.h5"):
            raise InputError(f"A weights file's name must end in .weights.h5. Received: {path}.")
        write_file(path, overwrite, write)
    elif on_disk:
        raise InputError(
            "`max_shard_size` would lose the unit vectors, which are on disk. Leave it out."
        )
    elif backend.is_writer():
        backend.on_one_device(keras.Model.save_weights, model, path, overwrite, max_shard_size)
        weights_file.write_header(path.with_suffix(".json"), header)


def load_disk_arrays(on_disk: DiskArrays, path: Path) -> None:
    """From a weights file or a model file."""
    if path.suffix != ".keras":
        with open_hdf5(path) as file:
            on_disk.load(file.get(_UNITS_GROUP, file))
        return
    with (
        zipfile.ZipFile(path) as archive,
        archive.open(f"assets/{UNITS_FILE}") as member,
        h5py.File(member) as file,
    ):
        on_disk.load(file)


def same_named(
    original: keras.Model, copy: keras.Model
) -> list[tuple[keras.Variable, keras.Variable]]:
    """Pairs each weight of a model with the one of that name in its copy, if that has it."""
    sources = _by_name(original)
    return [(sources[name], target) for name, target in _by_name(copy).items() if name in sources]


def _by_name(model: keras.Model) -> dict[str, keras.Variable]:
    direct: dict[str, keras.Variable] = {}
    model.save_own_variables(direct)
    # The paths of a model's direct weights start with its name, which the user may have changed.
    by_name = set(map(id, direct.values()))
    named = {one.name if id(one) in by_name else one.path: one for one in model.weights}
    if len(named) < len(model.weights):
        raise ValueError(f"Two variables of {model.name} have one name.")
    return named


def _check_room(folder: Path, size: int) -> None:
    """Raises the `OSError` that writing a file of this size would."""
    if hasattr(os, "posix_fallocate"):  # which also knows of quotas and limits
        with tempfile.TemporaryFile(dir=folder) as file:
            try:
                os.posix_fallocate(file.fileno(), 0, size)
            except OSError as error:
                if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
                    raise
    elif shutil.disk_usage(folder).free < size:
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
