"""Finding input files, and reading one as text."""

import io
import os
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

from cmw_keras.errors import InputError
from cmw_keras.files import PathLike, is_corpus
from cmw_keras.text.fields import Fields
from cmw_keras.text.opening import PIECE_CHARACTERS, text_pieces

MAX_RECORD_CHARACTERS = 1 << 27

_BUFFER_BYTES = 1 << 15
# What systems, downloads and batch jobs leave in a folder beside the text.
_NOT_TEXT = re.compile(
    r"""\..* | thumbs\.db | desktop\.ini | __macosx | _success | dumpstatus\.json
    | (?:.*[-_.])? (?:md5|sha\d+)sums (?:\.(?:txt|asc|gpg|sig))? | checksums(?:\.txt)?
    | .*\.(?:md5|sha\d+)(?:sum)?""",
    re.IGNORECASE | re.VERBOSE | re.DOTALL,
)
_COMPRESSION_SUFFIXES = {".gz", ".bz2", ".xz", ".zst"}

STANDARD_INPUT = Path("stdin")  # Told from a file of that name by identity.


class File(NamedTuple):
    """An input file, and its path from the folder that holds all the sources."""

    path: Path
    name: str

    def size(self) -> int | None:
        """In bytes, or None for a pipe."""
        is_file = self.path is not STANDARD_INPUT and self.path.is_file()
        return self.path.stat().st_size if is_file else None


def find_files(sources: PathLike | Iterable[PathLike]) -> list[File]:
    """The named files, and the visible files under the named folders in order of name.

    `"-"` is `STANDARD_INPUT`.
    """
    if hasattr(sources, "columns"):
        raise InputError('`sources` must be paths. For a table, use Corpus.from_texts(df["text"]).')
    if isinstance(sources, str | bytes) or not isinstance(sources, Iterable):
        sources = [sources]
    paths = list(map(_checked_path, sources))
    if not paths:
        raise InputError("`sources` is empty. Name at least one file or folder.")
    named = [path for path in paths if path is not STANDARD_INPUT]
    folders = [_parts(path) if path.is_dir() else _parts(path)[:-1] for path in named]
    shared = len(os.path.commonprefix(folders))  # noqa: RUF071 - these are tuples of parts
    return [
        File(file, file.name if file is STANDARD_INPUT else "/".join(_parts(file)[shared:]))
        for path in paths
        for file in _files_at(path)
    ]


def _parts(path: Path) -> tuple[str, ...]:
    return Path(os.path.abspath(path)).parts  # noqa: PTH100 - a link keeps its own name


def _checked_path(source: object) -> Path:
    if not isinstance(source, str | os.PathLike):
        raise InputError(
            f"`sources` must be paths, not {source!r:.60}. Give token lists to "
            "Corpus.from_sentences."
        )
    if source == "-":
        return STANDARD_INPUT
    path = Path(os.path.expanduser(source))  # noqa: PTH111 - Path's raises on "~unknown"
    if not source or not os.path.exists(path):  # noqa: PTH110 - Path's raises on long text
        raise InputError(
            f"No such file or folder: {os.fspath(source)!r:.200}. A string is always a "
            "path; to read strings as text, use Corpus.from_texts."
        )
    return path


def _files_at(path: Path) -> list[Path]:
    try:
        found = list(_walk(path, set())) if path is not STANDARD_INPUT and path.is_dir() else [path]
    except OSError as error:
        raise InputError(f"Cannot read {error.filename}: {error.strerror}.") from error
    if not found:
        raise InputError(
            f"The folder {path} has no files (hidden ones are skipped), so 0 tokens were "
            "read. Name the folder that holds the text."
        )
    return found


def _walk(folder: Path, seen: set[Path]) -> Iterator[Path]:
    seen.add(folder.resolve())
    for path in sorted(folder.iterdir()):
        if _NOT_TEXT.fullmatch(path.name):
            continue
        if path.is_file():
            yield path
        elif not path.is_dir():  # A pipe that nobody named may never end.
            raise InputError(f"Cannot read {path}: it is a pipe, a device or a broken link.")
        elif path.resolve() not in seen:
            yield from _walk(path, seen)


def without_output(files: list[File], path: PathLike | None) -> list[File]:
    """Leaves an earlier corpus out of its sources, and refuses to overwrite any other source."""
    if path is None or not (output := Path(path).expanduser()).is_file():
        return files
    inputs = [
        file for file in files if file.path is STANDARD_INPUT or not file.path.samefile(output)
    ]
    if not inputs or (len(inputs) < len(files) and not is_corpus(output)):
        raise InputError(f"{output} is both a source and the output. Write elsewhere.")
    return inputs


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
        name: That of its `File`, without any suffix of compression.
    """

    def __init__(self, file: File, raw: _Counted, encoding: str, fields: Fields) -> None:
        self.path = path = file.path
        is_compressed = path.suffix in _COMPRESSION_SUFFIXES
        self.name = file.name.removesuffix(path.suffix) if is_compressed else file.name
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

    def place(self, line: int | None) -> str:
        return f"{self.path}, line {line}" if line else str(self.path)

    def error(self, message: str, line: int | None = None) -> InputError:
        return InputError(f"{self.place(line)}: {message}")


@contextmanager
def open_source(file: File, *, encoding: str, fields: Fields) -> Iterator[Source]:
    path = file.path
    with ExitStack() as cleanup:
        if path is STANDARD_INPUT:
            if (stream := getattr(sys.stdin, "buffer", None)) is None:
                raise InputError("There is no standard input to read. Name a file in place of -.")
        else:
            try:
                stream = cleanup.enter_context(path.open("rb"))
            except OSError as error:
                raise InputError(f"Cannot read {path}: {error.strerror}.") from error
        yield Source(file, _Counted(stream, path.name), encoding, fields)
