"""Opening a vector or benchmark file, compressed or not."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from xopen import xopen

from cmw_keras.errors import InputError
from cmw_keras.files import PathLike


@contextmanager
def open_input(path: PathLike, encoding: str | None = None) -> Iterator[IO[Any]]:
    """Yields text if given an encoding, else bytes. A failure is an `InputError` with the name."""
    mode: Any = "rt" if encoding else "rb"
    try:
        with xopen(Path(path).expanduser(), mode, encoding=encoding or "utf-8", threads=0) as file:
            yield file
    except (InputError, MemoryError):
        raise
    except UnicodeError as error:
        raise InputError(
            f"{path} is not text in the encoding {encoding}. Save it as UTF-8 text, or name its "
            'encoding, as in encoding="cp1252" or --encoding utf-16.'
        ) from error
    except Exception as error:  # Each decompressor that xopen may pick has its own error class.
        reason = getattr(error, "strerror", None) or error
        raise InputError(f"Cannot read {path}: {reason}.") from error
