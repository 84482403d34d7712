"""Finding input files, and reading one as text."""

import io
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

from cmw_keras.errors import InputError
from cmw_keras.files import PathLike, is_corpus
from cmw_keras.text.opening import PIECE_CHARACTERS, text_pieces

MAX_RECORD_CHARACTERS = 1 << 27

_BUFFER_BYTES = 1 << 15
_SYSTEM_FILES = {"thumbs.db", "desktop.ini", "__macosx"}
_COMPRESSION_SUFFIXES = {".gz", ".bz2", ".xz", ".zst"}

STANDARD_INPUT = Path("stdin")  # Told from a file of that name by identity.


class Fields(NamedTuple):
    """The keys or columns to read, in formats that have them. With no label, title or else id."""

    text: str = "text"
    label: str | None = None


def find_files(sources: PathLike | Iterable[PathLike]) -> list[Path]:
    """The named files, and the visible files under the named folders in order of name.

    `"-"` is `STANDARD_INPUT`.
    """
    if hasattr(sources, "columns"):
        raise InputError('`sources` must be paths. For a table, use Corpus.from_texts(df["text"]).')
    if isinstance(sources, str | bytes) or not isinstance(sources, Iterable):
        sources = [sources]
    files = []
    for source in sources:
        if not isinstance(source, str | os.PathLike):
            raise InputError(
                f"`sources` must be paths, not {source!r:.60}. Give token lists to "
                "Corpus.from_sentences."
            )
        if source == "-":
            files.append(STANDARD_INPUT)
            continue
        path = Path(os.path.expanduser(source))  # noqa: PTH111 - Path's raises on "~unknown"
        if not source or not os.path.exists(path):  # noqa: PTH110 - Path's raises on long text
            raise InputError(
                f"No such file or folder: {os.fspath(source)!r:.200}. A string is always a "
                "path; to read strings as text, use Corpus.from_texts."
            )
        try:
            found = list(_walk(path, set())) if path.is_dir() else [path]
        except OSError as error:
            raise InputError(f"Cannot read {error.filename}: {error.strerror}.") from error
        if not found:
            raise InputError(
                f"The folder {path} has no files (hidden ones are skipped), so 0 tokens were "
                "read. Name the folder that holds the text."
            )
        files += found
    if not files:
        raise InputError("`sources` is empty. Name at least one file or folder.")
    return files


def _walk(folder: Path, seen: set[Path]) -> Iterator[Path]:
    seen.add(folder.resolve())
    for path in sorted(folder.iterdir()):
        if path.name.startswith(".") or path.name.lower() in _SYSTEM_FILES:
            continue
        if path.is_file():
            yield path
        elif not path.is_dir():  # A pipe that nobody named may never end.
            raise InputError(f"Cannot read {path}: it is a pipe, a device or a broken link.")
        elif path.resolve() not in seen:
            yield from _walk(path, seen)


def without_output(files: list[Path], path: PathLike | None) -> list[Path]:
    """Leaves an earlier corpus out of its sources, and refuses to overwrite any other source."""
    if path is None or not (output := Path(path).expanduser()).is_file():
        return files
    inputs = [file for file in files if file is STANDARD_INPUT or not file.samefile(output)]
    if not inputs or (len(inputs) < len(files) and not is_corpus(output)):
        raise InputError(f"{output} is both a source and the output. Write elsewhere.")
    return inputs


def size_in_bytes(path: Path) -> int | None:
    """A file's size, or None for a pipe."""
    return path.stat().st_size if path is not STANDARD_INPUT and path.is_file() else None


class _Counted(io.RawIOBase):
    """Counts the bytes read, which a pipe cannot tell, and leaves its stream open."""

    def __init__(self, stream: Any, name: str) -> None:
        self._stream = stream
        self.name = name  # xopen goes by its suffix, or else by the first bytes.
        self.count = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        count = self._stream.readinto(buffer)
        self.count += count
        return count


class Source:
    """An open text file.

    Attributes:
        head: Its beginning, from which the format is detected.
        pieces: All its lines, with their ends. A very long line comes in several pieces.
        name: Its name without any suffix of compression.
    """

    def __init__(self, path: Path, raw: _Counted, encoding: str, fields: Fields) -> None:
        self.path = path
        self.name = path.stem if path.suffix in _COMPRESSION_SUFFIXES else path.name
        self.suffix = Path(self.name).suffix.lower()
        self.fields = fields
        self._raw = raw
        stream = text_pieces(path, encoding, io.BufferedReader(raw, _BUFFER_BYTES))
        start = io.StringIO()
        while start.tell() < PIECE_CHARACTERS // 2 and (piece := next(stream, "")):
            start.write(piece)
        self.head = start.getvalue()
        self.pieces: Iterator[str] = chain(io.StringIO(self.head), stream)

    def lines(self) -> Iterator[str]:
        """Whole lines, for formats in which a line is a record."""
        for number, piece in enumerate(self.pieces, 1):
            parts, size = [piece], len(piece)
            while not piece.endswith("\n") and (piece := next(self.pieces, "")):
                parts.append(piece)
                size += len(piece)
                if size > MAX_RECORD_CHARACTERS:
                    raise self.error(f"over {MAX_RECORD_CHARACTERS:,} characters long.", number)
            yield "".join(parts)

    def bytes_read(self) -> int:
        return self._raw.count

    def error(self, message: str, line: int | None = None) -> InputError:
        return InputError(f"{self.path}{f', line {line}' if line else ''}: {message}")


@contextmanager
def open_source(path: Path, *, encoding: str, fields: Fields) -> Iterator[Source]:
    with ExitStack() as cleanup:
        if path is STANDARD_INPUT:
            if (stream := getattr(sys.stdin, "buffer", None)) is None:
                raise InputError("There is no standard input to read. Name a file in place of -.")
        else:
            try:
                stream = cleanup.enter_context(path.open("rb"))
            except OSError as error:
                raise InputError(f"Cannot read {path}: {error.strerror}.") from error
        yield Source(path, _Counted(stream, path.name), encoding, fields)
