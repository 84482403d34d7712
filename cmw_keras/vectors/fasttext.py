"""Facebook's fastText `.bin` files, in the layouts from before and since 2017."""

import struct
from collections.abc import Sequence
from dataclasses import dataclass
from typing import IO, NamedTuple

import numpy as np
from scipy import sparse

from cmw_keras.errors import InputError
from cmw_keras.files import PathLike
from cmw_keras.vectors.reading import WordDecoder, open_vectors

MAGIC = struct.pack("<i", 793712314)
NEWEST_VERSION = 12
MAX_WORD_BYTES = 1 << 20
MAX_NGRAM = 100

_ARGUMENTS = struct.Struct("<12id")
_SUPERVISED = 3
_END_OF_LINE = b"</s>"
_WORDS_AT_ONCE = 1 << 14
_BLOCK_BYTES = 1 << 24


class _Arguments(NamedTuple):
    dimension: int
    window: int
    epochs: int
    min_count: int
    negatives: int
    word_ngrams: int
    loss: int
    model: int
    buckets: int
    shortest: int
    longest: int
    rate_updates: int
    subsample: float

    def plausible(self) -> bool:
        kinds = 1 <= self.loss <= 4 and 1 <= self.model <= _SUPERVISED
        ngrams = self.buckets >= 0 and self.shortest >= 0 and 0 <= self.longest <= MAX_NGRAM
        return kinds and ngrams and 0 < self.dimension < 1 << 20


@dataclass(frozen=True, eq=False)
class NGrams:
    """Embeds a word as the mean of its character n-grams' rows, or as zeros if it has none."""

    buckets: np.ndarray
    shortest: int
    longest: int

    def __call__(self, words: Sequence[str]) -> np.ndarray:
        encoded = [word.encode(errors="surrogatepass") for word in words]
        vectors = np.zeros((len(words), self.buckets.shape[1]), np.float32)
        self.average_into(vectors, encoded, word_rows=0)
        return vectors

    def average_into(self, vectors: np.ndarray, words: Sequence[bytes], word_rows: int) -> None:
        """Adds each word's n-grams to its vector, a sum of `word_rows` rows, and takes the mean."""
        for first in range(0, len(words), _WORDS_AT_ONCE):
            chunk = slice(first, first + _WORDS_AT_ONCE)
            counts = self._counts(words[chunk])
            vectors[chunk] += counts @ self.buckets
            vectors[chunk] /= np.maximum(counts.sum(axis=1) + word_rows, 1)[:, None]

    def _counts(self, words: Sequence[bytes]) -> sparse.csr_array:
        """`[words, buckets]`. Every n-gram grows by a byte at a time, under the FNV-1a hash."""
        data = np.frombuffer(b"".join(b"<%b>" % word for word in words) + b"\0", np.int8)
        sizes = np.array([len(word) + 2 for word in words])
        ends = np.cumsum(sizes)
        begins_character = data.view(np.uint8) & 0xC0 != 0x80
        places = np.flatnonzero(begins_character[:-1])
        owners = np.searchsorted(ends, places, side="right")
        bracket = (places == (ends - sizes)[owners]) | (places == ends[owners] - 1)
        hashes, lengths = np.full(len(places), 2166136261, np.uint32), np.zeros(len(places), int)
        rows, columns = [np.empty(0, int)], [np.empty(0, int)]
        while len(places):
            # fastText widens each byte with its sign, and its models depend on that.
            hashes = (hashes ^ data[places].astype(np.uint32)) * np.uint32(16777619)
            places = places + 1
            whole = begins_character[places]
            lengths += whole
            counted = whole & (lengths >= self.shortest) & ~(bracket & (lengths == 1))
            rows.append(owners[counted])
            columns.append(hashes[counted] % np.uint32(len(self.buckets)))
            going = (places < ends[owners]) & (lengths < self.longest)
            places, owners, bracket = places[going], owners[going], bracket[going]
            hashes, lengths = hashes[going], lengths[going]
        cells = np.concatenate(rows), np.concatenate(columns)
        ones = np.ones(len(cells[0]), np.float32)
        return sparse.csr_array((ones, cells), shape=(len(words), len(self.buckets)))


def is_fasttext(start: bytes) -> bool:
    """Whether a file begins so. The old layout has no mark, but starts with its arguments."""
    if start.startswith(MAGIC):
        return True
    return len(start) >= _ARGUMENTS.size and _Arguments(*_ARGUMENTS.unpack_from(start)).plausible()


def is_fasttext_file(path: PathLike) -> bool:
    with open_vectors(path) as file:
        return is_fasttext(file.peek(_ARGUMENTS.size))


def read(
    path: PathLike, encoding: str, errors: str, limit: int | None
) -> tuple[list[str], np.ndarray, NGrams | None]:
    with open_vectors(path) as file:
        if not is_fasttext(file.peek(_ARGUMENTS.size)):
            raise InputError(
                f"{path} is not a fastText .bin model. Read a .vec or word2vec file with "
                "load_word2vec."
            )
        reader = _Reader(file, path)
        arguments = reader.arguments()
        tokens = reader.words()
        reader.check_table(len(tokens) + arguments.buckets, arguments.dimension)
        matrix = reader.rows(len(tokens[:limit]), arguments.dimension)
        ngrams = None
        if arguments.buckets and arguments.longest >= max(arguments.shortest, 1):
            reader.skip(4 * arguments.dimension * (len(tokens) - len(matrix)))
            buckets = reader.rows(arguments.buckets, arguments.dimension)
            ngrams = NGrams(buckets, arguments.shortest, arguments.longest)
            # Since version 12, the end of a line has no n-grams.
            ends = [row for row, one in enumerate(tokens[:limit]) if one == _END_OF_LINE]
            plain = matrix[ends]
            ngrams.average_into(matrix, tokens[:limit], word_rows=1)
            if reader.version >= 12:
                matrix[ends] = plain
    words = WordDecoder(path, encoding, errors)
    kept = []
    for row, token in enumerate(tokens[:limit], 1):
        place = f"word {row}"
        kept.append(words.add(words.decode(token, place), place))
    return words.finish(), matrix if all(kept) else matrix[kept], ngrams


class _Reader:
    """The parts of a file, in their order."""

    def __init__(self, file: IO[bytes], path: PathLike) -> None:
        self._file, self._path = file, path
        self._new, self.version = False, 0

    def arguments(self) -> _Arguments:
        start, version = self._bytes(8), 0
        if start.startswith(MAGIC):
            self._new, version, start = True, int.from_bytes(start[4:], "little"), b""
        self.version = version
        if version > NEWEST_VERSION:
            raise InputError(
                f"{self._path} has fastText's file version {version}, and versions up to "
                f"{NEWEST_VERSION} can be read. Load its .vec file with load_word2vec."
            )
        arguments = _Arguments(
            *_ARGUMENTS.unpack(start + self._bytes(_ARGUMENTS.size - len(start)))
        )
        if not arguments.plausible():
            raise self._damaged()
        if arguments.model == _SUPERVISED and version < 12:  # They had no character n-grams yet.
            return arguments._replace(longest=0)
        return arguments

    def words(self) -> list[bytes]:
        """The dictionary, without a supervised model's labels, which come last."""
        entries, words, labels, _ = self._numbers("<3iq")
        [pruned] = self._numbers("<q") if self._new else [0]
        if min(words, labels) < 0 or entries != words + labels:
            raise self._damaged()
        tokens = [self._entry() for _ in range(entries)]
        self.skip(8 * pruned)
        if self._new and self._bytes(1) != b"\0":
            raise InputError(
                f"{self._path} is a quantized fastText model (.ftz), which cannot be read. Load "
                "the .bin file that it was made from, or its .vec file with load_word2vec."
            )
        return tokens[:words]

    def check_table(self, rows: int, dimension: int) -> None:
        if self._numbers("<2q") != (rows, dimension):
            raise self._damaged()

    def rows(self, count: int, dimension: int) -> np.ndarray:
        """Reads a table. Memory grows with what the file holds, not what its header claims."""
        values, size = bytearray(), 4 * count * dimension
        while len(values) < size:
            values += self._bytes(min(size - len(values), _BLOCK_BYTES))
        return np.frombuffer(values, "<f4").reshape(count, dimension)

    def skip(self, size: int) -> None:
        for done in range(0, size, _BLOCK_BYTES):
            self._bytes(min(size - done, _BLOCK_BYTES))

    def _entry(self) -> bytes:
        word = bytearray()
        while (byte := self._file.read(1)) != b"\0":
            if not byte or len(word) == MAX_WORD_BYTES:
                raise self._damaged()
            word += byte
        self._bytes(9)  # its count and its kind
        return bytes(word)

    def _numbers(self, layout: str) -> tuple[int, ...]:
        return struct.unpack(layout, self._bytes(struct.calcsize(layout)))

    def _bytes(self, size: int) -> bytes:
        if len(data := self._file.read(size)) < size:
            raise self._damaged()
        return data

    def _damaged(self) -> InputError:
        return InputError(
            f"The fastText model {self._path} is truncated or damaged. Download it again."
        )
