"""Saving and loading a model's weights alone, whole or not at all, into rows that mean the same."""

import dataclasses
import zipfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py
import keras
import numpy as np

from cmw_keras import backend
from cmw_keras.errors import InputError, warn
from cmw_keras.files import PathLike, new_hdf5, open_hdf5
from cmw_keras.formats.model_file import WEIGHTS_FILE
from cmw_keras.formats.weights_file import Header, vocabulary_digest, write_header
from cmw_keras.models.assets import Assets
from cmw_keras.models.saving import UNITS_FILE, DiskArrays, all_variables, write_archive, write_file
from cmw_keras.models.settings import Settings

_UNITS_GROUP = "units"


def header_of(settings: Settings, assets: Assets) -> Header:
    """What a model's rows stand for."""
    extra = assets.extra
    digest = vocabulary_digest(assets.vocabulary.words, extra.alphabet or None)
    names = {
        "pieces": extra.pieces,
        "split_words": extra.split_words,
        "splitter": extra.splitter,
        "outline": {key: extra.outline.get(key) for key in ("fingerprint", "later")},
    }
    return Header(digest, settings.to_dict(), names, settings.naming_rows)


def save(
    model: keras.Model,
    path: Path,
    header: Header,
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
        write_header(scratch, header)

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
        write_header(path.with_suffix(".json"), header)


def check_rows(
    path: Path,
    file: Header,
    model: Header,
    other_rows: Callable[[Mapping[str, Any]], dict[str, Any]],
    skip_mismatch: bool,
) -> None:
    """Refuses weights whose rows stand for other words, subwords or units than the model's."""
    other_settings, other_kinds = [], []
    if file.settings:
        names = dict.fromkeys([*model.must_match, *file.must_match])
        other_settings = [key for key in names if file.settings.get(key) != model.settings.get(key)]
        ours, theirs = other_rows(model.extra), other_rows(file.extra)
        other_kinds = [kind for kind in ours if ours[kind] != theirs[kind]]
    if file.digest and file.digest != model.digest:
        problem = (
            f"{path} was saved with another vocabulary, so its rows belong to other words. "
            "Open that model with load_model, and pass its vectors to set_word_vectors."
        )
    elif other_settings:
        needed = ", ".join(f"{name}={file.settings.get(name)!r}" for name in other_settings)
        problem = (
            f"{path} was saved with other settings, so its weights would give other vectors here. "
            f"Pass {needed} to create_model, or open a .keras file with ck.load_model."
        )
    elif other_kinds:
        problem = (
            f"{path} was saved with other {other_kinds[0]}, so its rows do not fit this model. "
            "Open that model's .keras file with ck.load_model."
        )
    else:
        return
    if not skip_mismatch:
        raise InputError(problem)
    warn(problem)


@contextmanager
def all_or_nothing(model: keras.Model, assets: Assets, path: PathLike) -> Iterator[None]:
    """Undoes a load that fails. Keras assigns all the weights that fit before it raises."""
    variables, extra = all_variables(model), dataclasses.replace(assets.extra)
    before = [np.array(backend.view(variable)) for variable in variables]
    try:
        yield
    except ValueError as error:
        assets.extra = extra
        for variable, values in zip(variables, before, strict=True):
            backend.assign_locally(variable, values)
        if isinstance(error, InputError):
            raise
        raise InputError(
            f"The weights in {path} do not fit this model, which is unchanged. A file from "
            f"save_for_inference opens only with ck.load_model. Keras says: {error}"
        ) from error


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
