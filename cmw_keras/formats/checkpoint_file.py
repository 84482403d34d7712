"""The checkpoint format: a model file with more members. See docs/reference/formats.md."""

import json
import zipfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock, Timeout

from cmw_keras.errors import InputError
from cmw_keras.files import atomic_write, open_archive, scratch_folder
from cmw_keras.formats import migrations

_MEMBER = "checkpoint.json"
_BEST_WEIGHTS = "best_weights"
_REMEDY = "Copy it again, or delete it to start over."


@contextmanager
def claimed(path: Path) -> Iterator[None]:
    """Refuses a path that another run is using. A killed process lets go of its claim."""
    lock = path.resolve().with_name(f".{path.name}.lock")
    with ExitStack() as held:
        try:
            held.enter_context(FileLock(lock, blocking=False))
        except Timeout:
            raise InputError(
                f"Another run is writing the checkpoint {path}. Stop it, or use another path."
            ) from None
        except (OSError, NotImplementedError):
            pass  # The file system has no locks.
        try:
            yield
        finally:
            with suppress(OSError):
                lock.unlink()


def write(
    path: Path,
    write_model: Callable[[Path], None],
    state: Mapping[str, Any],
    best_weights: Mapping[int, Sequence[np.ndarray]],
) -> None:
    """`best_weights` are those that callbacks keep, by each callback's number."""
    content = json.dumps({"version": migrations.CHECKPOINT_VERSION, **state}, default=_plain)
    with atomic_write(path) as scratch:
        write_model(scratch)
        with zipfile.ZipFile(scratch, "a") as archive:
            archive.writestr(_MEMBER, content)
            for number, weights in best_weights.items():
                with archive.open(f"{_BEST_WEIGHTS}/{number}.npz", "w", force_zip64=True) as member:
                    np.savez(member, *weights)


def read_state(path: Path) -> dict[str, Any]:
    with open_archive(path, _REMEDY) as archive:
        if _MEMBER not in archive.namelist():
            raise InputError(f"{path} is not a checkpoint, and stays as it is. Use another path.")
        return migrations.checkpoint_state(json.loads(archive.read(_MEMBER)))


@contextmanager
def unpacked(path: Path) -> Iterator[Path]:
    """A temporary folder with the checkpoint's members."""
    with open_archive(path, _REMEDY) as archive, scratch_folder(path.parent) as folder:
        archive.extractall(folder)
        yield folder


def read_best_weights(folder: Path, number: int) -> list[np.ndarray] | None:
    """From an `unpacked` checkpoint. None if that callback kept none."""
    if not (path := folder / _BEST_WEIGHTS / f"{number}.npz").exists():
        return None
    with np.load(path) as arrays:
        return list(arrays.values())


def _plain(value: Any) -> Any:
    """What JSON keeps of a value that a user's callback logged."""
    return np.asarray(value).tolist() if hasattr(value, "__array__") else repr(value)
