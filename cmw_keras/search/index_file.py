"""An index's file: JSON, arrays that can be mapped from disk, and a checksum of every byte.

docs/reference/formats.md gives the layout.
"""

import json
import math
import mmap
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from xxhash import xxh3_128

from cmw_keras.embeddings.export import Export
from cmw_keras.embeddings.tables import Quantized, Table
from cmw_keras.errors import InputError
from cmw_keras.files import INDEX_SIGNATURE, PathLike, atomic_write, is_index
from cmw_keras.formats import exports, migrations

Arrays = Mapping[str, np.ndarray]

_ALIGNMENT = 64
_CHECKSUM_BYTES = 16
_CAN_REPLACE_MAPPED_FILES = os.name != "nt"


class Contents(NamedTuple):
    """What a file holds.

    Attributes:
        labels: As JSON.
        numbers_used: Numbers below it may have been the labels of documents that are gone.
        passages: Their `arrays`.
    """

    export: Export
    labels: list[Any]
    numbers_used: int
    passages: Arrays


def write(path: Path, contents: Contents) -> None:
    arrays, places = dict(contents.passages), {}
    for name, table in contents.export.tables.items():
        parts = vars(table) if isinstance(table, Quantized) else {"values": table}
        places[name] = {part: f"encoder/{name}/{part}" for part in parts}
        arrays |= {places[name][part]: array for part, array in parts.items()}
    header = {
        "format_version": migrations.INDEX_VERSION,
        "encoder": exports.export_json(contents.export, places),
        "labels": contents.labels,
        "numbers_used": contents.numbers_used,
        "arrays": {name: [array.dtype.str, array.shape] for name, array in arrays.items()},
    }
    checksum = xxh3_128()
    with atomic_write(path) as scratch, scratch.open("wb") as file:
        start = memoryview(INDEX_SIGNATURE + json.dumps(header).encode() + b"\n")
        for part in start, *(array.ravel().view(np.uint8).data for array in arrays.values()):
            for content in part, memoryview(bytes(-len(part) % _ALIGNMENT)):
                file.write(content)
                checksum.update(content)
        file.write(checksum.digest())


@contextmanager
def read(path: PathLike) -> Iterator[Contents]:
    """Gives what `write` took. Within it, contents that do not fit are an `InputError` too."""
    path = Path(path).expanduser()
    if not path.is_file():
        raise InputError(f"No index file at {path}.")
    if not is_index(path):
        raise InputError(
            f"{path} is not a cmw_keras index. Write one with index.save() or `cmw-keras index`."
        )
    try:
        with path.open("rb") as file:
            _verify(file)
            file.seek(len(INDEX_SIGNATURE))
            header = migrations.index_header(path, json.loads(file.readline()))
            arrays = dict(_mapped(file, header["arrays"]))

        def table(place: exports.Place) -> Table:
            parts = {part: arrays[name] for part, name in place.items()}
            return Quantized(**parts) if "scales" in parts else parts["values"]

        export = exports.read_export(header["encoder"], table)
        yield Contents(export, header["labels"], int(header["numbers_used"]), arrays)
    except InputError:
        raise
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(f"{path} is truncated or damaged. Copy or build it again.") from error


def _verify(file: BinaryIO) -> None:
    """Reads the file in pieces, so that none of it stays in the process's memory."""
    checksum, left = xxh3_128(), os.fstat(file.fileno()).st_size - _CHECKSUM_BYTES
    while left and (piece := file.read(min(left, 1 << 18))):
        checksum.update(piece)
        left -= len(piece)
    if file.read() != checksum.digest():
        raise ValueError("The checksum is wrong.")


def _mapped(file: BinaryIO, layout: Mapping[str, Any]) -> Iterator[tuple[str, np.ndarray]]:
    """The read-only arrays that follow the file's position."""
    content: Any
    position = file.tell()
    if _CAN_REPLACE_MAPPED_FILES:
        content = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    else:
        file.seek(0)
        content = file.read()
    for name, (dtype, shape) in layout.items():
        position += -position % _ALIGNMENT
        array = np.frombuffer(content, dtype, math.prod(shape), position)  # It refuses objects.
        position += array.nbytes
        yield name, array.reshape(shape)
