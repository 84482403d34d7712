"""Opening a user's file, compressed or not. Every failure is an `InputError` that names it."""

import codecs
import io
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import BinaryIO

from xopen import xopen

from cmw_keras.errors import InputError
from cmw_keras.files import PathLike

PIECE_CHARACTERS = 1 << 16


@contextmanager
def open_bytes(path: PathLike, stream: BinaryIO | None = None) -> Iterator[BinaryIO]:
    """Yields the decompressed bytes of `path`, or of `stream` if the file is already open."""
    try:
        with xopen(stream or Path(path).expanduser(), "rb", threads=0) as file:
            yield file
    except (InputError, MemoryError):
        raise
    except Exception as error:  # Each decompressor has its own error classes.
        damaged = f"truncated or damaged ({error}). Copy or fetch it again"
        reason = getattr(error, "strerror", None) or damaged
        raise InputError(f"Cannot read {path}: {reason}.") from error


def text_pieces(path: PathLike, encoding: str, stream: BinaryIO | None = None) -> Iterator[str]:
    """Yields the file's lines with their ends. A very long line comes in several pieces."""
    with open_bytes(path, stream) as file:
        try:
            codec = "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding
            text = io.TextIOWrapper(file, codec)
            for piece in iter(partial(text.readline, PIECE_CHARACTERS), ""):
                if "\0" in piece:
                    raise UnicodeError("it has null bytes")
                yield piece
        except LookupError as error:
            raise InputError(
                f"Unknown encoding {encoding!r}. Try utf-8, cp1252 or utf-16."
            ) from error
        except UnicodeError as error:
            raise InputError(
                f"{path}: not {encoding} text ({getattr(error, 'reason', error)}). Give its "
                "encoding, such as encoding='cp1252' or 'utf-16' (--encoding). Unpack zip and "
                "tar archives first, and save PDF and Word files as text."
            ) from error
