"""The checkpoint format: a model file with one more member. See docs/reference/formats.md."""

import json
import shutil
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock, Timeout

from cmw_keras.errors import InputError
from cmw_keras.files import atomic_write, open_archive, scratch_folder

VERSION = 2
_MEMBER = "checkpoint.json"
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


def write(path: Path, model: Any, state: dict[str, Any]) -> None:
    content = json.dumps({"version": VERSION, **state}, default=_plain)
    with atomic_write(path) as scratch:
        model.write_archive(scratch)
        with zipfile.ZipFile(scratch, "a") as archive:
            archive.writestr(_MEMBER, content)


def read_state(path: Path) -> dict[str, Any]:
    with open_archive(path, _REMEDY) as archive:
        if _MEMBER not in archive.namelist():
            raise InputError(f"{path} is not a checkpoint, and stays as it is. Use another path.")
        state = json.loads(archive.read(_MEMBER))
    if state["version"] > VERSION:
        raise InputError(
            f"The checkpoint {path} has format {state['version']}, and this cmw_keras reads "
            f"formats up to {VERSION}. Upgrade cmw_keras."
        )
    return {"path": "graph"} | state  # Version 1 has no other.


def read_into(path: Path, model: Any) -> None:
    """Restores the weights, the optimizer's state and the assets."""
    with open_archive(path, _REMEDY) as archive, scratch_folder(path.parent) as folder:
        for name in archive.namelist():
            with archive.open(name) as member, (folder / Path(name).name).open("wb") as copy:
                shutil.copyfileobj(member, copy, 1 << 22)
        model.restore(folder)


def _plain(value: Any) -> Any:
    """What JSON keeps of a value that a user's callback logged."""
    return np.asarray(value).tolist() if hasattr(value, "__array__") else repr(value)
