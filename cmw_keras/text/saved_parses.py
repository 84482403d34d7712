"""The trees of an unfinished build, kept beside its output so that it can resume."""

import json
import sqlite3
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from cmw_keras.errors import InputError
from cmw_keras.files import PathLike, has_locks

VERSION = 1


def path_beside(output: PathLike) -> Path:
    """The file for an output's saved parses. It is hidden, so that it is never read as text."""
    target = Path(output).expanduser()
    return target.parent / f".{target.name}.parses"


class SavedParses:
    """An SQLite table from keys to the trees of a batch. The file appears with the first `put`."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._database: sqlite3.Connection | None = None

    def get(self, key: bytes) -> list[list[int]] | None:
        if not self._path.exists():
            return None
        with self._opened() as database:
            row = database.execute("SELECT trees FROM parses WHERE key = ?", (key,)).fetchone()
            return row and json.loads(zlib.decompress(row[0]))

    def put(self, key: bytes, trees: list[list[int]]) -> None:
        packed = zlib.compress(json.dumps(trees, separators=(",", ":")).encode(), level=1)
        with self._opened() as database:
            database.execute("INSERT OR REPLACE INTO parses VALUES (?, ?)", (key, packed))

    def close(self) -> None:
        if self._database:
            self._database.close()
            self._database = None

    def delete(self) -> None:
        self.close()
        for suffix in ("-wal", ""):
            Path(f"{self._path}{suffix}").unlink(missing_ok=True)

    @contextmanager
    def _opened(self) -> Iterator[sqlite3.Connection]:
        try:
            if self._database is None:
                uri = self._path.absolute().as_uri()
                uri += "" if has_locks(self._path.parent) else "?vfs=unix-none"
                self._database = sqlite3.connect(uri, timeout=0, isolation_level=None, uri=True)
                self._set_up(self._database)
            yield self._database
        except (sqlite3.Error, zlib.error) as error:
            code = getattr(error, "sqlite_errorcode", 0) & 0xFF
            if code == sqlite3.SQLITE_BUSY:
                raise InputError(
                    f"Another build of the same output is using {self._path}. Wait for it, or "
                    "write elsewhere."
                ) from error
            if code in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_CANTOPEN):
                raise OSError(f"Cannot write {self._path} ({error}). Is the disk full?") from error
            raise InputError(
                f"The saved parses in {self._path} are damaged ({error}). Delete that file to "
                "parse from the start."
            ) from error

    def _set_up(self, database: sqlite3.Connection) -> None:
        # A write-ahead log survives a crash without a sync for each batch. With an exclusive
        # lock it needs no shared memory, which network drives lack.
        database.execute("PRAGMA locking_mode = EXCLUSIVE")
        (version,) = database.execute("PRAGMA user_version").fetchone()
        if version not in (0, VERSION):
            raise InputError(
                f"The saved parses in {self._path} are of version {version}, and this cmw_keras "
                f"reads version {VERSION}. Delete that file to parse from the start."
            )
        database.executescript(f"""
            PRAGMA journal_mode = WAL;
            PRAGMA synchronous = NORMAL;
            PRAGMA user_version = {VERSION};
            CREATE TABLE IF NOT EXISTS parses (key BLOB PRIMARY KEY, trees BLOB NOT NULL);
        """)
