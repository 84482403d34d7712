"""How every family is saved, restored and copied."""

import errno
import math
import os
import shutil
import tempfile
import zipfile
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any, ClassVar, Self

import h5py
import keras
import numpy as np

from cmw_keras import backend
from cmw_keras.errors import InputError, warn
from cmw_keras.files import PathLike, atomic_write, new_hdf5, open_hdf5
from cmw_keras.models import weights_file
from cmw_keras.models.archive import FORMAT_VERSION, Assets, check_version
from cmw_keras.models.records import Sizes
from cmw_keras.models.settings import Settings

_LARGE = "units"
_WEIGHTS = "model.weights.h5"
_BYTES_AN_ENTRY = 1 << 12  # More than HDF5 takes to describe an array or a layer.


class AtomicModel(keras.Model):
    """A model whose file is written whole or not at all. A full disk is an `OSError`."""

    def save(self, filepath: PathLike, overwrite: bool = True, **kwargs: Any) -> None:
        """Writes one `.keras` file, whole or not at all.

        Args:
            filepath: Its name must end in `.keras`.
            overwrite: False raises `InputError` if the file exists.
            **kwargs: Those of `keras.Model.save`.
        """
        path = Path(filepath).expanduser()
        if path.suffix != ".keras":
            raise InputError(f"A model's file name must end in .keras. Received: {path}.")
        _write(path, overwrite, lambda scratch: self.write_archive(scratch, **kwargs))

    def write_archive(self, path: Path, **kwargs: Any) -> None:
        # Keras writes a large model's weights through HDF5, which may crash on a full disk.
        variables = [*self.variables, *(self.optimizer.variables if self.compiled else [])]
        values = sum(math.prod(one.shape) * np.dtype(one.dtype).itemsize for one in variables)
        entries = len(variables) + len(self._flatten_layers()) + len(self.metrics)
        _check_room(path.parent, values + entries * _BYTES_AN_ENTRY)
        try:
            # Keras makes variables as it saves, for which a distribution would need every process.
            backend.on_one_device(partial(super().save, path, **kwargs))
        except RuntimeError as error:  # The disk filled after the check.
            if "errno" not in str(error):
                raise
            raise OSError(f"Cannot write {path.name}. Is the disk full?") from error


class SavedModel(AtomicModel):
    """A model that is rebuilt from its `settings` and `sizes`, and saves `assets` too."""

    settings_class: ClassVar[type[Settings]]
    settings: Any
    sizes: Sizes
    assets: Assets

    def save_weights(
        self, filepath: PathLike, overwrite: bool = True, max_shard_size: float | None = None
    ) -> None:
        """As in Keras. One file appears whole or not at all.

        Args:
            filepath: Its name must end in `.weights.h5`.
            overwrite: False raises `InputError` if the file exists.
            max_shard_size: Has Keras write several files of at most this many GB.
        """
        path = Path(filepath).expanduser()
        if max_shard_size and self.large_arrays():
            raise InputError(
                "`max_shard_size` would lose the unit vectors, which are on disk. Leave it out."
            )
        if max_shard_size:
            if backend.is_writer():
                backend.on_one_device(super().save_weights, path, overwrite, max_shard_size)
                index = path.with_suffix(".json")
                weights_file.seal(index, self._vocabulary_digest())
        elif path.name.endswith(".weights.h5"):
            _write(path, overwrite, self._write_weights)
        else:
            raise InputError(f"A weights file's name must end in .weights.h5. Received: {path}.")

    def _write_weights(self, path: Path) -> None:
        # By way of an archive, since Keras's own HDF5 file crashes the process on a full disk.
        self.write_archive(whole := path.with_name("whole.keras"))
        with zipfile.ZipFile(whole) as archive:
            Path(archive.extract(_WEIGHTS, path.parent)).replace(path)
        whole.unlink()
        if arrays := self.large_arrays():
            with new_hdf5(path, "r+") as file:
                arrays.save(file.create_group(_LARGE))
        weights_file.seal(path, self._vocabulary_digest())

    def load_weights(self, filepath: PathLike, skip_mismatch: bool = False, **kwargs: Any) -> None:
        """As in Keras, but a damaged file is refused, and so is one of another vocabulary.

        Args:
            filepath: From `save_weights` or `save`.
            skip_mismatch: Skips weights of another shape, and only warns of another vocabulary.
            **kwargs: Those of `keras.Model.load_weights`.
        """
        if (path := Path(filepath).expanduser()).is_file():  # Keras also takes URLs.
            filepath, digest = path, weights_file.checked_digest(path)
            if digest and hasattr(self, "assets") and digest != self._vocabulary_digest():
                problem = (
                    f"{path} was saved with another vocabulary, so its rows belong to other words. "
                    "Open that model with load_model, and pass its vectors to set_word_vectors."
                )
                if not skip_mismatch:
                    raise InputError(problem)
                warn(problem)
        super().load_weights(filepath, skip_mismatch, **kwargs)
        if (arrays := self.large_arrays()) and not zipfile.is_zipfile(filepath):
            with open_hdf5(Path(filepath)) as file:
                arrays.load(file.get(_LARGE, file))
        elif arrays:
            with (
                zipfile.ZipFile(filepath) as archive,
                archive.open(f"assets/{_LARGE}.h5") as member,
                h5py.File(member) as file,
            ):
                arrays.load(file)

    def _vocabulary_digest(self) -> bytes:
        assets = self.assets
        return weights_file.vocabulary_digest(assets.vocabulary.words, assets.extra.alphabet)

    def large_arrays(self) -> Any:
        """Whatever holds state beside the weights. It can `save` to an HDF5 group, and `load`."""

    def restore(self, folder: Path) -> None:
        """Takes the state of an unpacked file of this same model."""
        text_settings = self.assets.text_settings  # with any tokenizer, which no file holds
        super().load_weights(folder / _WEIGHTS)
        self.load_assets(folder)
        self.assets.text_settings = text_settings

    def for_inference(self) -> Self:
        """A copy that answers queries alike, and has no optimizer."""
        return self.resized({})

    def resized(self, sizes: Mapping[str, int]) -> Self:
        """An uncompiled copy with other sizes. It has the weights whose shapes they leave alone."""
        family: Any = type(self)
        copy = family(self.settings, self.sizes | dict(sizes), name=self.name)
        copy.assets = self.assets
        for own, other in same_named(self, copy):
            if own.shape == other.shape:
                other.assign(own)
        return copy

    def get_config(self) -> dict[str, Any]:
        return {
            "format_version": FORMAT_VERSION,
            "name": self.name,
            "settings": self.settings.to_dict(),
            "sizes": dict(self.sizes),
        }

    @classmethod
    def from_config(cls, config: dict[str, Any], custom_objects: Any = None) -> Self:
        check_version(config["format_version"])
        family: Any = cls
        settings = cls.settings_class(**{**cls.settings_class.if_absent, **config["settings"]})
        return family(settings, config["sizes"], name=config["name"])

    def save_assets(self, folder: PathLike) -> None:
        self.assets.save(folder)
        if arrays := self.large_arrays():
            with new_hdf5(Path(folder, f"{_LARGE}.h5")) as file:
                arrays.save(file)

    def load_assets(self, folder: PathLike) -> None:
        self.assets = Assets.load(folder)
        if arrays := self.large_arrays():
            with open_hdf5(Path(folder, f"{_LARGE}.h5")) as file:
                arrays.load(file)


def same_named(original: Any, copy: Any) -> list[tuple[keras.Variable, keras.Variable]]:
    """Pairs the weights of a model and its copy, or the variables of two optimizers, by name."""
    sources = _by_name(original)
    return [(sources[name], target) for name, target in _by_name(copy).items()]


def _by_name(owner: Any) -> dict[str, keras.Variable]:
    is_model = isinstance(owner, keras.Model)
    variables = owner.weights if is_model else owner.variables
    # The paths of a model's own weights start with its name, which the user may have changed.
    own = owner._trainable_variables + owner._non_trainable_variables if is_model else []
    named = {one.name if any(one is w for w in own) else one.path: one for one in variables}
    if len(named) < len(variables):
        raise ValueError(f"Two variables of {owner.name} have one name.")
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


def _write(path: Path, overwrite: bool, write: Callable[[Path], None]) -> None:
    if not backend.is_writer():
        return
    if not overwrite and path.exists():
        raise InputError(f"{path} exists, and overwrite is False.")
    with atomic_write(path) as scratch:
        write(scratch)
