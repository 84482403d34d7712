"""Reading a `.keras` file without Keras. docs/reference/formats.md gives its layout."""

import io
import json
import struct
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any

import h5py
import numpy as np

from cmw_keras.embeddings.tables import Table
from cmw_keras.encoder import storage
from cmw_keras.errors import InputError
from cmw_keras.files import PathLike, open_archive
from cmw_keras.text import TextSettings

FORMAT_VERSION = 4  # Each only adds to the one before, so one reader opens them all.
ASSETS_FILE = "assets.json"
WEIGHTS_FILE = "model.weights.h5"
COMPACT = "CompactModel"  # The class whose file holds an encoder's tables in place of weights.
REMEDY = "Copy or save it again."


def check_version(version: int) -> None:
    if version > FORMAT_VERSION:
        raise InputError(
            f"The model was saved in format {version} by a newer cmw_keras; this release reads "
            f"formats up to {FORMAT_VERSION}. Upgrade cmw_keras."
        )


def describe_file(path: PathLike) -> dict[str, Any]:
    """The facts of a saved model, without loading its weights."""
    with open_model(path) as file:
        return {
            "model": COMPACT if file.compact else file.family,
            "name": file.config["name"],
            "format_version": file.config["format_version"],
            "epochs_trained": file.assets["epochs_trained"],
            "sizes": file.config["sizes"],
            "settings": file.config["settings"],
            "text_settings": TextSettings.from_dict(file.assets["text_settings"]).summary(),
        }


@contextmanager
def open_model(path: PathLike) -> Iterator["ModelFile"]:
    """A damaged, foreign or newer file is an `InputError` that says which it is."""
    path = Path(path).expanduser()
    if not path.is_file():
        raise InputError(f"No model file at {path}.")
    foreign = InputError(f"{path} is not a cmw_keras model. Save one with model.save().")
    with path.open("rb") as file:
        if file.read(2) != b"PK":
            raise foreign
    with open_archive(path, REMEDY) as archive, ExitStack() as cleanup:
        try:
            opened = ModelFile(path, archive, cleanup)
        except (KeyError, TypeError, json.JSONDecodeError, UnicodeDecodeError) as error:
            raise foreign from error
        yield opened


class ModelFile:
    """An open file. `family`, `config` and `assets` are read at once, and weights later."""

    def __init__(self, path: Path, archive: zipfile.ZipFile, cleanup: ExitStack) -> None:
        self.path, self._archive, self._cleanup = path, archive, cleanup
        saved = json.loads(archive.read("config.json"))
        self.config, self.compact = saved["config"], saved["class_name"] == COMPACT
        self.family = self.config["family"] if self.compact else saved["class_name"]
        check_version(self.config["format_version"])
        self.assets = json.loads(archive.read(f"assets/{ASSETS_FILE}"))
        self._layers: dict[str, h5py.Group] = {}

    def weight(self, layer: str, number: int) -> Table:
        """See `Weights`. The name of a `.npz` asset stands for the sparse matrix in it."""
        try:
            if layer.endswith(".npz"):
                return read_sparse(io.BytesIO(self._archive.read(f"assets/{layer}")))
            self._layers = self._layers or dict(layer_groups(self._open_weights()))
            return plain_array(self._layers[layer], str(number))
        except (KeyError, OSError, ValueError) as error:
            raise InputError(f"{self.path} has no usable weights for {layer}. {REMEDY}") from error

    def tables(self) -> dict[str, Table]:
        """Those of a compact file."""
        try:
            return storage.load_tables(zipfile.Path(self._archive, "assets/"))
        except (ValueError, MemoryError) as error:
            raise InputError(f"{self.path} has no usable tables. {REMEDY}") from error

    def check_members(self) -> None:
        if name := self._archive.testzip():
            raise zipfile.BadZipFile(name)

    def _open_weights(self) -> h5py.File:
        member = self._archive.getinfo(WEIGHTS_FILE)
        content: Any
        if member.compress_type == zipfile.ZIP_STORED:
            with self._archive.open(member) as stream:
                while stream.read(1 << 20):  # which checks the checksum
                    pass
            content = _Member(self._archive.fp, member)
        else:
            content = io.BytesIO(self._archive.read(member))
        return self._cleanup.enter_context(h5py.File(content, "r"))


def read_sparse(file: Path | IO[bytes]) -> Any:
    from scipy import sparse

    matrix = sparse.load_npz(file)
    matrix.check_format()  # SciPy trusts indices unless asked, and would read outside the arrays.
    return matrix


def plain_array(group: h5py.Group, name: str) -> np.ndarray:
    """Refuses a pointer into some other file, and an array that claims more than it stores."""
    dataset = group[name] if isinstance(group.get(name, getlink=True), h5py.HardLink) else None
    if (
        not isinstance(dataset, h5py.Dataset)
        or dataset.external
        or dataset.is_virtual
        or dataset.id.get_storage_size() < dataset.nbytes
    ):
        raise KeyError(name)
    return dataset[()]


def layer_groups(file: h5py.File) -> Iterator[tuple[str, h5py.Group]]:
    """Each layer's name and weights. Keras files them by class and position, and notes the name."""
    paths: list[str] = []
    file.visit(paths.append)  # It follows no links.
    for path in paths:
        if path.endswith("/vars") and not path.startswith("optimizer"):
            name = file[path].attrs.get("name")
            if name == "cell":  # Every recurrent layer has one, and no weights of its own.
                name = file[path.removesuffix("cell/vars") + "vars"].attrs["name"]
            if len(file[path]):
                yield name, file[path]


class _Member(io.RawIOBase):
    """An uncompressed member, read in place. `zipfile` would start again at each seek."""

    def __init__(self, file: Any, member: zipfile.ZipInfo) -> None:
        file.seek(member.header_offset + 26)  # the lengths of the header's name and extra field
        self._start = member.header_offset + 30 + sum(struct.unpack("<HH", file.read(4)))
        self._file, self._size, self._position = file, member.file_size, 0

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def readinto(self, buffer: Any) -> int:
        self._file.seek(self._start + self._position)
        count = self._file.readinto(memoryview(buffer)[: max(self._size - self._position, 0)])
        self._position += count
        return count
