"""Telling whether a file of weights is whole, and whether it is for the model's own vocabulary.

Keras's `.weights.h5` says neither, so ours ends in a few more bytes, which HDF5 ignores.
"""

import hashlib
import json
import zlib
from collections.abc import Sequence
from pathlib import Path

from cmw_keras.encoder.model_file import REMEDY, open_model
from cmw_keras.errors import InputError

# The mark, the vocabulary's digest, the CRC-32 of all before it, and the mark again.
_MARK = b"cmw_keras"
_DIGEST_BYTES = 32
_TRAILER_BYTES = 2 * len(_MARK) + _DIGEST_BYTES + 4


def vocabulary_digest(words: Sequence[str], alphabet: str | None) -> bytes:
    """It stands for what each row of the tables means."""
    return hashlib.sha256(json.dumps([words, alphabet]).encode()).digest()


def seal(path: Path, digest: bytes) -> None:
    """Adds the trailer to a `.weights.h5` file, or to each shard that a `.weights.json` lists."""
    for part in _parts(path):
        trailer = _trailer(part, part.stat().st_size, digest)
        with part.open("ab") as file:
            file.write(trailer)


def checked_digest(path: Path) -> bytes | None:
    """The digest of the vocabulary that a file was saved with, if it says. Damage is an error."""
    if path.suffix == ".keras":
        with open_model(path) as file:
            file.check_members()
            assets = file.assets
        return vocabulary_digest(assets["vocabulary"]["words"], assets["extra"].get("alphabet"))
    digests = [_checked_trailer(part) for part in _parts(path)]
    return next(iter(digests), None)


def _parts(path: Path) -> list[Path]:
    if path.suffix != ".json":
        return [path]
    try:
        listed = json.loads(path.read_bytes())["weight_map"].values()
        names = {name for own in listed for name in ([own] if isinstance(own, str) else own)}
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{path} is truncated or damaged. {REMEDY}") from error
    return [path.with_name(Path(name).name) for name in sorted(names)]


def _checked_trailer(path: Path) -> bytes | None:
    size = max(path.stat().st_size - _TRAILER_BYTES, 0)
    with path.open("rb") as file:
        file.seek(size)
        found = file.read()
    if not (found.startswith(_MARK) or found.endswith(_MARK)):
        return None  # Keras or an earlier release wrote it.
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
