"""What a file of weights says of the model that they belong to.

Keras's `.weights.h5` says nothing, so ours has one more dataset, and ends in a few more bytes,
which HDF5 ignores.
"""

import hashlib
import json
import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from cmw_keras.errors import InputError
from cmw_keras.files import new_hdf5, open_hdf5
from cmw_keras.formats import migrations
from cmw_keras.formats.model_file import REMEDY, open_model, plain_dataset

_HEADER = "cmw_keras"

# The mark, the vocabulary's digest, the CRC-32 of all before it, and the mark again.
_MARK = b"cmw_keras"
_DIGEST_BYTES = 32
_TRAILER_BYTES = 2 * len(_MARK) + _DIGEST_BYTES + 4


class Header(NamedTuple):
    """A file that Keras itself wrote has none of this, and one of release 0.2.0 only the digest.

    Attributes:
        digest: The `vocabulary_digest`.
        settings, extra: As in a model file. `extra` names the rows that are not words.
        must_match: Settings that the model must share with the file, for the rows to mean the same.
    """

    digest: bytes = b""
    settings: Mapping[str, Any] = {}
    extra: Mapping[str, Any] = {}
    must_match: Sequence[str] = ()


def vocabulary_digest(words: Sequence[str], alphabet: str | None) -> bytes:
    """A hash of what each row of the tables stands for."""
    return hashlib.sha256(json.dumps([words, alphabet]).encode()).digest()


def write_header(path: Path, header: Header) -> None:
    """Adds it to a `.weights.h5` file, or to each shard that a `.weights.json` lists."""
    content = {"settings": header.settings, "extra": header.extra}
    text = json.dumps({"format_version": migrations.MODEL_VERSION, **content})
    for part in _parts(path):
        with new_hdf5(part, "r+") as file:
            file[_HEADER] = np.frombuffer(text.encode(), np.uint8)
        trailer = _trailer(part, part.stat().st_size, header.digest)
        with part.open("ab") as raw:
            raw.write(trailer)


def read_header(path: Path) -> Header:
    """Of a weights file or a model file. Damage anywhere in it is an `InputError`."""
    if path.suffix == ".keras":
        with open_model(path) as model:
            model.check_members()
        words, extra = model.assets["vocabulary"]["words"], model.assets["extra"]
        digest = vocabulary_digest(words, extra.get("alphabet"))
        must_match = migrations.settings_to_match(model.class_name, model.stored_config)
        return Header(digest, model.config["settings"], extra, must_match)
    parts = _parts(path)
    digests = [_checked_trailer(part) for part in parts]
    if not any(digests):
        return Header()
    with open_hdf5(parts[0]) as file:
        if _HEADER not in file:
            return Header(digests[0])
        content = json.loads(plain_dataset(file, _HEADER)[...].tobytes())
    migrations.check_version(str(path), content["format_version"], migrations.MODEL_VERSION)
    return Header(digests[0], content["settings"], content["extra"])


def _parts(path: Path) -> list[Path]:
    if path.suffix != ".json":
        return [path]
    try:
        listed = json.loads(path.read_bytes())["weight_map"].values()
        names = {name for entry in listed for name in np.atleast_1d(entry).tolist()}
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{path} is truncated or damaged. {REMEDY}") from error
    return [path.with_name(Path(name).name) for name in sorted(names)]


def _checked_trailer(path: Path) -> bytes:
    size = max(path.stat().st_size - _TRAILER_BYTES, 0)
    with path.open("rb") as file:
        file.seek(size)
        found = file.read()
    if not (found.startswith(_MARK) or found.endswith(_MARK)):
        return b""  # Keras or an earlier release wrote it.
    digest = found[len(_MARK) :][:_DIGEST_BYTES]
    if found != _trailer(path, size, digest):
        raise InputError(f"{path} is damaged: its checksum is wrong. {REMEDY}")
    return digest


def _trailer(path: Path, size: int, digest: bytes) -> bytes:
    """For the first `size` bytes of the file."""
    checksum = 0
    with path.open("rb") as file:
        while block := file.read(min(size - file.tell(), 1 << 22)):
            checksum = zlib.crc32(block, checksum)
    return _MARK + digest + zlib.crc32(digest, checksum).to_bytes(4, "little") + _MARK
