"""Writing files so that they appear whole or not at all, and temporary ones that go."""

import errno
import os
import shutil
import sys
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Self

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
    with _named_if_full(target), scratch_folder(target.parent) as folder:
        scratch = folder / Path(path).name
        yield scratch
        with scratch.open("r+b") as file:
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, scratch)
        scratch.replace(target)


@contextmanager
def _named_if_full(target: Path) -> Iterator[None]:
    """The system's own message names no file, or only a scratch one."""
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        raise OSError(error.errno, error.strerror, str(target)) from error


@contextmanager
def scratch_folder(parent: Path) -> Iterator[Path]:
    """A hidden temporary folder. Making one also clears those that killed processes left."""
    with ExitStack() as cleanup:
        folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory("", _PREFIX, parent)))
        if has_locks(folder):  # Otherwise nobody can tell a dead writer from a live one.
            _clear_abandoned(parent)
            claim = folder / ".cmw-keras-claim"
            cleanup.enter_context(FileLock(claim))  # first, so that nobody finds `_LOCK` unlocked
            with suppress(OSError):  # Without hard links, the folder is just never cleared.
                (folder / _LOCK).hardlink_to(claim)
        yield folder


def _clear_abandoned(parent: Path) -> None:
    for lock in parent.glob(f"{_PREFIX}*/{_LOCK}"):
        with suppress(OSError):  # in use, or another user's
            with FileLock(lock, blocking=False):
                pass
            shutil.rmtree(lock.parent)


def has_locks(folder: Path) -> bool:
    """Whether a folder's file system grants locks. NFS and Lustre may be mounted without.

    `FileLock` cannot tell: it may fall back to a marker file, which outlives a killed process.
    """
    if sys.platform == "win32":
        return True
    import fcntl

    with tempfile.TemporaryFile(dir=folder) as probe:
        try:
            fcntl.flock(probe, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError:
            return False
    return True


class TemporaryFolder:
    """A folder that goes with the last reference to this object, in the process that made it."""

    def __init__(self) -> None:
        self.path = Path(tempfile.mkdtemp(prefix="cmw-keras-"))
        self._remove = weakref.finalize(self, _remove_folder, self.path, os.getpid())

    @contextmanager
    def removed_on_error(self) -> Iterator[Self]:
        """A traceback would keep it alive."""
        try:
            yield self
        except BaseException:
            self._remove()
            raise


def _remove_folder(path: Path, owner: int) -> None:
    if os.getpid() == owner:
        shutil.rmtree(path, ignore_errors=True)
