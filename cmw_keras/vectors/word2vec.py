"""The word2vec text and binary formats, with GloVe's and fastText's dialects of the first."""

import codecs
import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import IO

import numpy as np
from xopen import xopen

from cmw_keras.errors import InputError
from cmw_keras.files import PathLike, atomic_write
from cmw_keras.vectors.algebra import Matrix, dense
from cmw_keras.vectors.fasttext import is_fasttext
from cmw_keras.vectors.reading import WordDecoder, open_vectors

MAX_ROW_BYTES = 1 << 24

_HEADER = re.compile(rb"\s*(\d{1,18})\s+(\d{1,18})\s*")
_NUMERIC = re.compile(rb"[-+]?(?:[.,]?\d[\d.,]*(?:e[-+]?\d+)?|nan|inf)", re.IGNORECASE)
_SEPARATOR = re.compile(r"\s", re.ASCII)
_OTHER_FORMATS = {
    b"\x89HDF": "an HDF5 file, such as a corpus. Train a model on it first",
    b"\x93NUMPY": "a NumPy array, which has no words. Use WordVectors(words, matrix)",
    b"\x80": "a pickle, which is never loaded. In gensim, write it with save_word2vec_format",
}

_Row = tuple[str, bytes, bytes]  # Where it is, the word, and its little-endian float32 values.


def write(
    path: PathLike, words: Sequence[str], matrix: Matrix, binary: bool, replace_spaces: str | None
) -> None:
    tokens = _tokens(words, replace_spaces)
    layout = b" ".join([b"%.9g"] * matrix.shape[1])  # Nine digits give back the same float32.
    with atomic_write(path) as scratch, xopen(scratch, "wb", threads=0) as file:
        file.write(b"%d %d\n" % matrix.shape)
        for index, token in enumerate(tokens):
            row = dense(matrix[index : index + 1])[0]
            values = row.astype("<f4").tobytes() if binary else layout % tuple(row.tolist())
            file.write(b"%b %b\n" % (token, values))


def _tokens(words: Sequence[str], replace_spaces: str | None) -> list[bytes]:
    written: dict[str, str] = {}
    for word in words:
        token = word if replace_spaces is None else replace_spaces.join(_SEPARATOR.split(word))
        if not token or _SEPARATOR.search(token):
            raise InputError(
                f"Cannot export the word {word!r}: a word2vec file has no way to write an empty "
                'word, a space or a line break. Use replace_spaces="_" (--replace-spaces _).'
            )
        if written.setdefault(token, word) != word:
            raise InputError(
                f"Cannot export both {written[token]!r} and {word!r} as {token!r}. "
                "Choose another replacement for spaces."
            )
    try:
        return [token.encode() for token in written]
    except UnicodeEncodeError as error:
        raise InputError(f"Cannot export the word {error.object!r}: it is not Unicode.") from None


def read(
    path: PathLike, binary: bool | None, encoding: str, errors: str, limit: int | None
) -> tuple[list[str], np.ndarray]:
    words, values = WordDecoder(path, encoding, errors), bytearray()
    with open_vectors(path) as file:
        if is_fasttext(file.peek(256)):
            raise InputError(
                f"{path} is not a word2vec file. It is a fastText .bin model: use load_fasttext."
            )
        count, rows = _rows(file, path, binary)
        for place, token, vector in itertools.islice(rows, limit):
            word = words.decode(token, place)
            if not np.isfinite(np.frombuffer(vector, "<f4")).all():
                raise InputError(f"{path}, {place}: the vector of {word[:60]!r} is not finite.")
            if words.add(word, place):
                values += vector
    if count not in (None, len(words)) and len(words) != limit:
        raise InputError(
            f"{path}: the header promises {count:,} words, but the file ends after row "
            f"{len(words):,}. It is cut short, or its first line is wrong."
        )
    kept = words.finish()
    return kept, np.frombuffer(values, "<f4").reshape(len(kept), -1)


def _rows(
    file: IO[bytes], path: PathLike, binary: bool | None
) -> tuple[int | None, Iterator[_Row]]:
    """The count that the header promises, if there is one, and the rows."""
    read_line = partial(file.readline, MAX_ROW_BYTES)
    start = read_line().removeprefix(codecs.BOM_UTF8)
    lines = enumerate(itertools.chain([start], iter(read_line, b"")), start=1)
    filled = (pair for pair in lines if pair[1].strip())
    number, first = next(filled, (1, b""))
    for magic, description in _OTHER_FORMATS.items():
        if first.startswith(magic):
            raise InputError(f"{path} is not a word2vec file. It is {description}.")
    header = _HEADER.fullmatch(first)
    if not header:
        if binary:
            raise InputError(f"{path} is not a binary word2vec file: it has no header.")
        return None, _text_rows(itertools.chain([(number, first)], lines), path, None)
    count, dimension = map(int, header.groups())
    if not 0 < 4 * dimension < MAX_ROW_BYTES:
        raise InputError(f"{path}, line {number}: a dimension of {dimension:,} is out of range.")
    number, row = next(filled, (number, b""))
    if binary is None:
        numbers = [field for field in row.split()[1:] if _NUMERIC.fullmatch(field)]
        binary = len(numbers) < min(dimension, 3)
    if binary:
        return count, _binary_rows(file, row, path, dimension)
    return count, _text_rows(itertools.chain([(number, row)], lines), path, dimension)


def _text_rows(
    lines: Iterable[tuple[int, bytes]], path: PathLike, dimension: int | None
) -> Iterator[_Row]:
    for number, line in lines:
        if len(line) >= MAX_ROW_BYTES:
            raise InputError(f"{path}, line {number} is over the limit of {MAX_ROW_BYTES:,} bytes.")
        if b"\r" in line.strip():
            raise InputError(
                f"{path}, line {number} has a bare CR. Save it as UTF-8 with LF line ends."
            )
        fields = line.split()  # At ASCII spaces only, so a no-break space stays in its word.
        if not fields:
            continue
        dimension = dimension or max(len(fields) - 1, 1)
        word = fields[:-dimension]  # Some of GloVe's words, such as ". . .", hold spaces.
        try:
            with np.errstate(over="ignore"):
                vector = np.array(list(map(float, fields[-dimension:])), "<f4")
        except ValueError:
            word = []
        if not word or any(map(_NUMERIC.fullmatch, word[1:])):
            raise InputError(
                f"{path}, line {number}: expected a word and {dimension} number(s), with spaces "
                f"between them and decimal points, in UTF-8, but found {len(fields)} field(s): "
                f"{line.strip()[:60]!r}."
            )
        yield f"line {number}", b" ".join(word), vector.tobytes()


def _binary_rows(file: IO[bytes], start: bytes, path: PathLike, dimension: int) -> Iterator[_Row]:
    buffer = bytearray(start)
    for number in itertools.count(1):
        while (space := buffer.find(b" ")) < 0 or len(buffer) <= space + 4 * dimension:
            more = file.read(1 << 16)
            if not more and not buffer.strip():
                return
            if not more or len(buffer) > MAX_ROW_BYTES:
                raise _misaligned(path, number, dimension)
            buffer += more
        end = space + 1 + 4 * dimension
        word = bytes(buffer[:space]).lstrip(b"\n")  # word2vec ends a row so; gensim does not.
        if b"\n" in word:
            raise _misaligned(path, number, dimension)
        yield f"binary row {number}", word, bytes(buffer[space + 1 : end])
        del buffer[:end]


def _misaligned(path: PathLike, number: int, dimension: int) -> InputError:
    return InputError(
        f"{path}, binary row {number}: expected a word and {dimension} numbers. "
        "The file is cut short, or the dimension in its header is wrong."
    )
