"""Writing Keras's files whole or not at all, with a full disk as an `OSError`."""

import errno
import math
import os
import shutil
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, Protocol

import h5py
import keras
import numpy as np

from cmw_keras import backend
from cmw_keras.backend import keras_internals
from cmw_keras.errors import InputError
from cmw_keras.files import PathLike, atomic_write
from cmw_keras.training import optimizers

UNITS_FILE = "units.h5"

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


def all_variables(model: keras.Model) -> list[keras.Variable]:
    """The model's, and those of any optimizer."""
    return [*model.variables, *(model.optimizer.variables if model.compiled else [])]


def write_archive(model: keras.Model, path: Path, **kwargs: Any) -> None:
    """Keras's own `save`, after making sure that there is room."""
    # Keras writes a large model's weights through HDF5, which may crash on a full disk.
    variables = all_variables(model)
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
