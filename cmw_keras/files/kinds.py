"""Telling what kind a file is, and whether it is whole."""

import os
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Literal

import numpy as np

from cmw_keras.errors import InputError
from cmw_keras.files.hdf5 import open_hdf5
from cmw_keras.files.writing import PathLike, check_writable

Kind = Literal["corpus", "model", "vectors", "array", "index"]

CORPUS_FORMAT = "cmw_keras.corpus"
HDF5_SIGNATURE = b"\x89HDF\r\n\x1a\n"
INDEX_SIGNATURE = b"\x89cmw_keras.index\n"


def check_output(path: PathLike, kind: Kind, *, overwrite: bool = False) -> Path:
    """`check_writable`, which also refuses to replace a file that is not of this `kind`.

    The shell turns `-o *.txt` into `-o a.txt b.txt`, and `a.txt` must survive that.
    """
    target = check_writable(path)
    if not overwrite and target.is_file() and target.stat().st_size:
        description, recognize = _KINDS[kind]
        if not recognize(target):
            raise InputError(
                f"{target} exists and is not {description}, so it was left alone. Write "
                "elsewhere, or replace it with --overwrite (overwrite=True)."
            )
    return target


def _starts_with(signature: bytes, path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(signature)) == signature


def is_corpus(path: Path) -> bool:
    try:
        with open_hdf5(path) as file:
            return np.array_equal(file.attrs.get("format"), CORPUS_FORMAT.encode())
    except OSError:  # A truncated corpus has to be built again.
        return _starts_with(HDF5_SIGNATURE, path) and os.access(path, os.R_OK)


def is_index(path: Path) -> bool:
    return path.is_file() and _starts_with(INDEX_SIGNATURE, path)


def _is_model(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            return {"config.json", "assets/assets.json"} <= set(archive.namelist())
    except zipfile.BadZipFile:
        return path.suffix == ".keras" and _starts_with(b"PK", path)


def _is_word2vec(path: Path) -> bool:
    """True of two sizes and then a row, in text or binary. Two numbers alone could be a table."""
    from xopen import xopen

    try:
        with xopen(path, "rb", threads=0) as file:
            header, row = file.readline(100), file.read(1 << 16)
        _, dimension = map(int, header.split())
    except Exception:  # Each decompressor has error classes of its own.
        return False
    binary = re.search(rb"[\x00-\x08\x0e-\x1f\xf8-\xff]", row) is not None
    return binary or len(row.partition(b"\n")[0].split()) > min(dimension, 1000)


_KINDS: dict[Kind, tuple[str, Callable[[Path], bool]]] = {
    "corpus": ("a corpus", is_corpus),
    "model": ("a cmw_keras model", _is_model),
    "vectors": ("a word2vec file", _is_word2vec),
    "array": ("a NumPy array", partial(_starts_with, b"\x93NUMPY")),
    "index": ("a search index", is_index),
}


@contextmanager
def open_archive(path: Path, remedy: str) -> Iterator[zipfile.ZipFile]:
    """A zip file whose members are all there, and are checked as they are read."""
    damaged = InputError(f"{path} is truncated or damaged. {remedy}")
    with ExitStack() as cleanup:
        file = cleanup.enter_context(path.open("rb"))
        try:
            archive = cleanup.enter_context(zipfile.ZipFile(file))
            for member in archive.infolist():
                archive.open(member).close()
                if not member.compress_type and member.compress_size != member.file_size:
                    raise zipfile.BadZipFile(member.filename)
        except Exception as error:  # Damage to a header raises any of six kinds.
            raise damaged from error
        try:
            yield archive
        except (zipfile.BadZipFile, zlib.error, EOFError) as error:
            raise damaged from error
