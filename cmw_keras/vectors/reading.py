"""What the readers of word2vec and fastText files share: opening one, and decoding its words."""

import codecs
import io
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from xopen import xopen

from cmw_keras.errors import InputError, warn
from cmw_keras.files import PathLike
from cmw_keras.text.opening import open_bytes


@contextmanager
def open_vectors(path: PathLike) -> Iterator[io.BufferedReader]:
    """Yields bytes that can be peeked at. A zip archive stands for its one file."""
    with open_bytes(path) as opened:
        file = _peekable(opened)
        if not file.peek(4).startswith(b"PK\x03\x04"):
            yield file
            return
        with zipfile.ZipFile(Path(path).expanduser()) as archive:
            member = archive.open(_only_member(archive, path))
            with xopen(member, "rb", threads=0) as inner:
                yield _peekable(inner)


def _peekable(file: Any) -> io.BufferedReader:
    return io.BufferedReader(file)


def _only_member(archive: zipfile.ZipFile, path: PathLike) -> str:
    # macOS adds hidden files to an archive.
    names = [n for n in archive.namelist() if n[-1:] != "/" and not Path(n).name.startswith(".")]
    if "config.json" in names:
        raise InputError(f"{path} is a .keras model. Open it with TextEncoder.load or load_model.")
    if len(names) != 1:
        raise InputError(
            f"{path} is a zip archive of {len(names):,} files ({', '.join(names[:6])}), and only "
            "one of a single file can be read. Unpack the one that you want."
        )
    return names[0]


class WordDecoder:
    """Decodes a file's words, and keeps the first of any that repeats."""

    def __init__(self, path: PathLike, encoding: str, errors: str) -> None:
        try:
            codecs.lookup(encoding), codecs.lookup_error(errors)
        except LookupError as error:
            raise InputError(f"Cannot read {path}: {error}.") from None
        self._path, self._encoding, self._errors = path, encoding, errors
        self._words: dict[str, None] = {}
        self._repeats, self._first_repeat = 0, ""

    def __len__(self) -> int:
        """Counts the words added, repeats included."""
        return len(self._words) + self._repeats

    def decode(self, token: bytes, place: str) -> str:
        try:
            return token.decode(self._encoding, self._errors)
        except UnicodeDecodeError:
            raise InputError(
                f"{self._path}, {place}: the word {token[:60]!r} is not valid {self._encoding}. "
                'Either it was cut inside a character, so pass errors="replace", or the file '
                "needs encoding=."
            ) from None

    def add(self, word: str, place: str) -> bool:
        """Keeps the word if it is new, and returns whether it is."""
        if word not in self._words:
            self._words[word] = None
            return True
        self._repeats += 1
        self._first_repeat = self._first_repeat or f"{word!r} on {place}"
        return False

    def finish(self) -> list[str]:
        if not self._words:
            raise InputError(f"{self._path} holds no vectors.")
        if self._repeats:
            warn(
                f"{self._path} repeats {self._repeats:,} word(s), such as {self._first_repeat}. "
                "The first vector of each is kept."
            )
        return list(self._words)
