"""Reading a `.keras` file without Keras. docs/reference/formats.md gives its layout."""

import io
import json
import struct
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import h5py

from cmw_keras.embeddings.export import Export
from cmw_keras.embeddings.postprocessing import finished
from cmw_keras.embeddings.tables import Table
from cmw_keras.errors import InputError
from cmw_keras.files import PathLike, is_plain, open_archive
from cmw_keras.formats import exports, migrations
from cmw_keras.text import TextSettings

ASSETS_FILE = "assets.json"
WEIGHTS_FILE = "model.weights.h5"
REMEDY = "Copy or save it again."


class NoExportError(InputError):
    """The model has no table of words."""

    def __init__(self, name: str) -> None:
        super().__init__(
            f"{name} has no table of words, so it has no TextEncoder. A CMW's network reads each "
            "sentence: use ck.load_model(path).embed_sentences(), or train cmw_joint. A counted "
            "model needs a `fit` first."
        )


def describe_file(path: PathLike) -> dict[str, Any]:
    """The facts of a saved model, without loading its weights."""
    with open_model(path) as file:
        return {
            "model": file.class_name,
            "name": file.config["name"],
            "format_version": file.stored_config["format_version"],
            "epochs_trained": file.assets["epochs_trained"],
            "sizes": file.config["sizes"],
            "settings": file.config["settings"],
            "text_settings": TextSettings.from_dict(file.assets["text_settings"]).summary(),
        }


def read_assets(
    folder: Path | zipfile.Path, class_name: str, config: dict[str, Any]
) -> dict[str, Any]:
    """A model's `assets.json` in today's form."""
    content = json.loads((folder / ASSETS_FILE).read_bytes())
    return migrations.with_scales(migrations.model_assets(class_name, config, content), folder)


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
        names = archive.namelist()
        if "config.json" in names and f"assets/{ASSETS_FILE}" not in names:
            raise InputError(
                f"{path} is not a cmw_keras preset, but another Keras model. Open it with "
                "keras.saving.load_model, after importing cmw_keras."
            )
        try:
            opened = ModelFile(path, archive, cleanup)
        except (KeyError, TypeError, OSError, json.JSONDecodeError, UnicodeDecodeError) as error:
            raise foreign from error
        yield opened


class ModelFile:
    """An open file. Its `config` and `assets` are read at once, in today's form."""

    def __init__(self, path: Path, archive: zipfile.ZipFile, cleanup: ExitStack) -> None:
        self.path, self._archive, self._cleanup = path, archive, cleanup
        self._folder = zipfile.Path(archive, "assets/")
        saved = json.loads(archive.read("config.json"))
        self.class_name, self.stored_config = saved["class_name"], saved["config"]
        self.config = migrations.model_config(self.class_name, self.stored_config)
        self.assets = read_assets(self._folder, self.class_name, self.config)
        self._layers: dict[str, h5py.Group] = {}

    def export(self) -> Export:
        """The stored result. That of a checkpoint or an old file is post-processed now."""
        if self.assets["export"] is None:
            raise NoExportError(self.config["name"])
        with self.damage_reported():
            return finished(exports.read_export(self.assets, self._table))

    @contextmanager
    def damage_reported(self) -> Iterator[None]:
        """In which a table that cannot be read, or does not fit, is an `InputError`."""
        try:
            yield
        except InputError:
            raise
        except Exception as error:  # NumPy and HDF5 raise many kinds for a damaged header.
            if isinstance(error, MemoryError) and not self._archive.testzip():
                raise
            raise InputError(f"{self.path} is truncated or damaged. {REMEDY}") from error

    def _table(self, place: exports.Place) -> Table:
        if "file" in place:
            return exports.read_table(self._folder, place)
        self._layers = self._layers or dict(_layer_groups(self._open_weights()))
        dataset = plain_dataset(self._layers[place["layer"]], str(place["index"]))
        return dataset if "columns" in place else dataset[...]  # `columns` reads it in parts.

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


def plain_dataset(group: h5py.Group, name: str) -> h5py.Dataset:
    """Refuses a pointer into some other file, and an array that claims more than it stores."""
    if not is_plain(group, name) or group[name].id.get_storage_size() < group[name].nbytes:
        raise KeyError(name)
    return group[name]


def _layer_groups(file: h5py.File) -> Iterator[tuple[str, h5py.Group]]:
    """Each layer's name and weights. Keras files them by class and position, and notes the name."""
    paths: list[str] = []
    file.visit(paths.append)  # It follows no links.
    for path in paths:
        if path.endswith("/vars") and not path.startswith("optimizer") and len(file[path]):
            yield file[path].attrs.get("name"), file[path]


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
