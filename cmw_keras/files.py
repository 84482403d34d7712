"""Writing files so that they appear whole or not at all."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from cmw_keras.errors import InputError

PathLike = str | os.PathLike[str]


def check_writable(path: PathLike) -> Path:
    """Refuses a bad output path, so that callers can do so before any long work."""
    target = Path(path).expanduser()
    if target.is_dir():
        raise InputError(f"Cannot write {target}: it is a folder. Give a file name.")
    if not target.parent.is_dir():
        raise InputError(f"Cannot write {target}: the folder {target.parent} does not exist.")
    if not os.access(target.parent, os.W_OK):
        raise InputError(f"Cannot write {target}: the folder {target.parent} is read-only.")
    return target


@contextmanager
def atomic_write(path: PathLike) -> Iterator[Path]:
    """Yields a scratch path of the same name, which replaces `path` if the block succeeds."""
    target = check_writable(path).resolve()
    with tempfile.TemporaryDirectory(prefix=".writing-", dir=target.parent) as folder:
        scratch = Path(folder, Path(path).name)
        yield scratch
        with scratch.open("r+b") as file:
            os.fsync(file.fileno())
        scratch.replace(target)
