"""Writing files so that they appear whole or not at all."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock

from cmw_keras.errors import InputError

PathLike = str | os.PathLike[str]

_PREFIX = ".writing-"
_LOCK = ".cmw-keras-lock"  # Held while its folder is in use. A killed process lets go of it.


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
    with scratch_folder(target.parent) as folder:
        scratch = folder / Path(path).name
        yield scratch
        with scratch.open("r+b") as file:
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, scratch)
        scratch.replace(target)


@contextmanager
def scratch_folder(parent: Path) -> Iterator[Path]:
    """A hidden temporary folder. Making one also clears those that killed processes left."""
    for lock in parent.glob(f"{_PREFIX}*/{_LOCK}"):
        with suppress(OSError):  # in use, or another user's
            with FileLock(lock, blocking=False):
                pass
            shutil.rmtree(lock.parent)
    with tempfile.TemporaryDirectory(prefix=_PREFIX, dir=parent) as name:
        # Locked under another name first, so that nobody finds it unlocked.
        with FileLock(claim := Path(name, "claim")):
            with suppress(OSError):  # Without hard links, the folder is just never cleared.
                Path(name, _LOCK).hardlink_to(claim)
            yield Path(name)
