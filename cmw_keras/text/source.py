"""Finding input files, and reading one as text."""

import codecs
import io
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import chain
from pathlib import Path
from typing import IO

from xopen import xopen

from cmw_keras.errors import InputError
from cmw_keras.files import PathLike

PIECE_CHARACTERS = 1 << 16
MAX_RECORD_CHARACTERS = 1 << 27

_SYSTEM_FILES = {"thumbs.db", "desktop.ini", "__macosx"}
_COMPRESSION_SUFFIXES = {".gz", ".bz2", ".xz", ".zst"}


def find_files(sources: PathLike | Iterable[PathLike]) -> list[Path]:
    """The named files, and the visible files under the named folders in order of name."""
    if isinstance(sources, str | bytes) or not isinstance(sources, Iterable):
        sources = [sources]
    files = []
    for source in sources:
        if not isinstance(source, str | os.PathLike):
            raise InputError(
                f"`sources` must be paths, not {source!r:.60}. Give token lists to "
                "Corpus.from_sentences."
            )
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
        if not path.is_dir():
            yield path
        elif path.resolve() not in seen:
            yield from _walk(path, seen)


class Source:
    """An open text file.

    Attributes:
        head: Its beginning, from which the format is detected.
        pieces: All its lines, with their ends. A very long line comes in several pieces.
        name: Its name without any suffix of compression.
        text_field: The key or column that holds the text, in formats that have them.
    """

    def __init__(self, path: Path, raw: IO[bytes], encoding: str, text_field: str) -> None:
        self.path = path
        self.name = path.stem if path.suffix in _COMPRESSION_SUFFIXES else path.name
        self.suffix = Path(self.name).suffix.lower()
        self.text_field = text_field
        self._raw = raw
        stream = self._decode(raw, encoding)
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
        return self.path.stat().st_size if self._raw.closed else self._raw.tell()

    def error(self, message: str, line: int | None = None) -> InputError:
        return InputError(f"{self.path}{f', line {line}' if line else ''}: {message}")

    def _decode(self, raw: IO[bytes], encoding: str) -> Iterator[str]:
        remedy = "Give its encoding, such as encoding='cp1252' or 'utf-16' (--encoding)."
        codec = "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding
        try:
            with xopen(raw, "rt", encoding=codec, threads=0) as text:
                for piece in iter(partial(text.readline, PIECE_CHARACTERS), ""):
                    if "\0" in piece:
                        raise UnicodeError("it has null bytes")
                    yield piece
        except UnicodeError as error:
            raise self.error(
                f"not {encoding} text ({getattr(error, 'reason', error)}). {remedy} Zip and tar "
                "archives must be unpacked first."
            ) from error
        except Exception as error:  # each decompressor has error classes of its own
            raise self.error(f"truncated or damaged ({error}). Copy or fetch it again.") from error


@contextmanager
def open_source(path: Path, *, encoding: str, text_field: str) -> Iterator[Source]:
    try:
        io.TextIOWrapper(io.BytesIO(), encoding)
    except LookupError as error:
        raise InputError(f"Unknown encoding {encoding!r}. Try utf-8, cp1252 or utf-16.") from error
    try:
        raw = path.open("rb")
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    with raw:
        yield Source(path, raw, encoding, text_field)
