"""The corpus file's layout (specified in docs/reference/formats.md), and opening one safely."""

import json
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import h5py

from cmw_keras.errors import InputError
from cmw_keras.files import CORPUS_FORMAT, HDF5_SIGNATURE, open_hdf5
from cmw_keras.formats import migrations

VERSION = migrations.CORPUS_VERSION

DTYPES = {
    "tokens": "<i4",
    "heads": "<i2",
    "sentence_offsets": "<i8",
    "paragraph_offsets": "<i8",
    "document_offsets": "<i8",
    "counts": "<i8",
    "words": "u1",
    "labels": "u1",
}
# Only a corpus with classes has these.
CLASS_DTYPES = {"classes": "u1", "class_ids": "<i4", "class_offsets": "<i8"}


def dtypes(has_classes: bool) -> dict[str, str]:
    return DTYPES | CLASS_DTYPES if has_classes else DTYPES


def encode_strings(strings: list[Any]) -> bytes:
    """One JSON value a line. Unlike HDF5's strings, these hold any Unicode, nulls included."""
    lines = json.dumps(strings, separators=("\n", ":"))[1:-1]
    return f"{lines}\n".encode("ascii") if strings else b""


def decode_strings(data: bytes) -> list[Any]:
    return json.loads(b"[" + data.rstrip().replace(b"\n", b",") + b"]")


def damaged(path: Path) -> InputError:
    return InputError(f"The corpus {path} is truncated or damaged. Copy it or build it again.")


def open_file(path: Path) -> tuple[h5py.File, dict[str, Any]]:
    """Returns the open file and its metadata, or says why it cannot be used."""
    foreign = InputError(
        f"{path} is not a cmw_keras corpus. Make one from text with Corpus.build or "
        "`cmw-keras prepare`."
    )
    try:
        with path.open("rb") as raw:
            signature = raw.read(len(HDF5_SIGNATURE))
    except IsADirectoryError as error:
        raise foreign from error
    except OSError as error:
        raise InputError(f"Cannot read the corpus {path}: {error.strerror}.") from error
    if not HDF5_SIGNATURE.startswith(signature):
        raise foreign
    with ExitStack() as on_error:
        try:
            file = on_error.enter_context(open_hdf5(path))
            ours = file.attrs.get("format") == CORPUS_FORMAT.encode()
            version = int(file.attrs["version"]) if ours else 0
            metadata = _checked_metadata(file) if 1 <= version <= VERSION else {}
        except (OSError, KeyError, ValueError, TypeError, RuntimeError) as error:
            raise damaged(path) from error
        if version > VERSION:
            raise InputError(
                f"The corpus {path} has format version {version}, and this cmw_keras reads up "
                f"to {VERSION}. Upgrade cmw_keras, or build the corpus again."
            )
        if not metadata:
            raise foreign
        on_error.pop_all()
    return file, metadata


def _checked_metadata(file: h5py.File) -> dict[str, Any]:
    metadata = migrations.corpus_metadata(json.loads(file.attrs["metadata"]))
    lengths = {name: len(file[name]) for name in dtypes(metadata["classes"])}
    expected = {
        "tokens": metadata["tokens"],
        "heads": metadata["tokens"] if metadata["has_trees"] else 0,
        "sentence_offsets": metadata["sentences"] + 1,
        "paragraph_offsets": metadata["paragraphs"] + 1,
        "document_offsets": metadata["documents"] + 1,
        "counts": metadata["words"],
    }
    if metadata["classes"]:
        expected["class_offsets"] = metadata["documents"] + 1
    if not expected.items() <= lengths.items():
        raise ValueError(f"Expected lengths {expected}, found {lengths}.")
    return metadata
