"""Opening and writing HDF5 files on any file system, and on a full disk."""

import io
import shutil
import tempfile
import weakref
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import h5py


def open_hdf5(path: Path) -> h5py.File:
    """Opens a file to read, even on a file system that refuses HDF5's lock."""
    try:
        return h5py.File(path, "r")  # Within a process, HDF5 wants every opening to lock alike.
    except OSError:
        return h5py.File(path, "r", locking=False)


def is_plain(group: h5py.Group, name: str) -> bool:
    """Whether the group has an array of that name, which is no pointer into some other file."""
    dataset = group[name] if isinstance(group.get(name, getlink=True), h5py.HardLink) else None
    return isinstance(dataset, h5py.Dataset) and not (dataset.external or dataset.is_virtual)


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
