"""Writing files so that they appear whole or not at all, and temporary ones that go."""

import io
import os
import shutil
import tempfile
import weakref
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import h5py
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
    with (
        tempfile.TemporaryDirectory(prefix=_PREFIX, dir=parent) as name,
        FileLock(claim := Path(name, "claim")),  # first, so that nobody finds `_LOCK` unlocked
    ):
        with suppress(OSError):  # Without hard links, the folder is just never cleared.
            Path(name, _LOCK).hardlink_to(claim)
        yield Path(name)


class _Shielded(io.FileIO):
    """Hides a failure while closing, because a failed close makes HDF5 crash later."""

    closing = False
    error: OSError | None = None

    def write(self, data: Any) -> int:
        self._attempt(self._write_all, memoryview(data))
        return len(data)

    def truncate(self, size: int | None = None) -> int:
        self._attempt(super().truncate, size)
        return size or 0

    def readinto(self, buffer: Any) -> int:
        """Past the end of the file, HDF5 expects zeros."""
        rest = memoryview(buffer)
        while rest and (count := super().readinto(rest)):
            rest = rest[count:]
        rest[:] = bytes(len(rest))
        return len(buffer)

    def _write_all(self, rest: memoryview) -> None:
        while rest:
            rest = rest[super().write(rest) :]

    def _attempt(self, action: Callable[[Any], object], argument: Any) -> None:
        try:
            action(argument)
        except OSError as error:
            self.error = OSError(error.errno, f"{error.strerror}. Is the disk full?")
            if not self.closing:
                raise self.error from error


@contextmanager
def new_hdf5(path: Path, mode: str = "w", **options: Any) -> Iterator[h5py.File]:
    """An HDF5 file to write ("w") or add to ("r+"), for which a full disk is an `OSError`."""
    with _Shielded(path, "w+" if mode == "w" else "r+") as raw:
        # No chunk cache, which would be written as a dataset closes.
        file = h5py.File(raw, mode, rdcc_nbytes=0, **options)
        try:
            yield file
        finally:
            raw.closing = True
            file.close()
        if raw.error:
            raise raw.error


def scratch_hdf5(owner: object) -> h5py.File:
    """A temporary HDF5 file, which goes with its owner or its process, however that ends."""
    with ExitStack() as cleanup:
        folder = tempfile.mkdtemp(prefix="cmw-keras-")
        cleanup.callback(shutil.rmtree, folder, ignore_errors=True)
        file = cleanup.enter_context(new_hdf5(Path(folder, "scratch.h5")))
        shutil.rmtree(folder, ignore_errors=True)  # All but Windows can delete an open file.
        weakref.finalize(owner, _discard, cleanup.pop_all())
    return file


def _discard(cleanup: ExitStack) -> None:
    with suppress(OSError):  # Nobody needs what closing would write.
        cleanup.close()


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
