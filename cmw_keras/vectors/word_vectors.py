"""Looking up, comparing and exporting the vectors of words."""

import difflib
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from scipy import sparse

from cmw_keras.errors import InputError, MissingExtraError
from cmw_keras.files import PathLike
from cmw_keras.vectors import projector, word2vec
from cmw_keras.vectors.algebra import Matrix, dense, inverse_norms, stack, stored_values, unit_rows

if TYPE_CHECKING:
    import keras
    from gensim.models import KeyedVectors

MAX_DENSE_VALUES = 1 << 28  # 1 GiB: the most that a sparse matrix is ever expanded to.
MAX_MAGNITUDE = 1e15  # Above this, a float32 sum of squares can overflow.

Term = str | np.ndarray
Terms = Term | Iterable[Term | tuple[Term, float]] | None


class UnknownWordError(KeyError):
    """A word has no vector. The message gives close spellings."""

    def __str__(self) -> str:
        return str(self.args[0])  # KeyError would put the whole message in quotes.


class WordVectors:
    """A vocabulary with one vector for each word.

    Args:
        words: Distinct words, the most frequent first.
        matrix: `[words, dimension]`, a NumPy array or a SciPy sparse matrix, which stays sparse.
        encoder: Gives the vectors of words outside the vocabulary, `[len(batch), dimension]`.
        normalize: The model's rule for text, such as lower-casing, applied to a word that is not
            in the vocabulary as typed. The default is Unicode NFC.

    Example:
        >>> vectors = WordVectors(["cat", "dog", "car"], [[1, 0], [0.9, 0.1], [0, 1]])
        >>> vectors.embed(["dog", "cat"]).shape
        (2, 2)
        >>> vectors.most_similar("cat", topn=1)[0][0]
        'dog'
    """

    def __init__(
        self,
        words: Iterable[str],
        matrix: Matrix,
        *,
        encoder: Callable[[list[str]], Any] | None = None,
        normalize: Callable[[str], str] | None = None,
    ) -> None:
        self.words = _word_list(words)
        convert = sparse.csr_array if sparse.issparse(matrix) else np.asarray
        self.matrix: Matrix = convert(matrix, dtype=np.float32)
        self.encoder = encoder
        self.normalize: Callable[[str], str] = normalize or partial(unicodedata.normalize, "NFC")
        self._rows = {word: row for row, word in enumerate(self.words)}
        if len(self._rows) < len(self.words):
            [(word, count)] = Counter(self.words).most_common(1)
            raise InputError(f"`words` must be distinct, but {word!r} occurs {count} times.")
        _check_vectors(self.words, self.matrix)

    @property
    def dimension(self) -> int:
        return self.matrix.shape[1]

    def __len__(self) -> int:
        return len(self.words)

    def __iter__(self) -> Iterator[str]:
        return iter(self.words)

    def __contains__(self, word: object) -> bool:
        """Whether the word is in the vocabulary. An encoder also embeds words that are not."""
        return isinstance(word, str) and self.index(word) is not None

    def __getitem__(self, word: str | Iterable[str]) -> np.ndarray:
        return self.embed([word])[0] if isinstance(word, str) else self.embed(word)

    def __repr__(self) -> str:
        unseen = ", embeds unseen words" if self.encoder else ""
        return f"<WordVectors: {len(self):,} words, {self.dimension:,} dimensions{unseen}>"

    def index(self, word: str) -> int | None:
        """The row of the word as typed, or else normalised; None outside the vocabulary."""
        row = self._rows.get(word)
        return self._rows.get(self.normalize(word)) if row is None else row

    def embed(self, words: Iterable[str]) -> np.ndarray:
        """The words' vectors as a new dense array, `[len(words), dimension]`."""
        rows = self.rows(words)
        _check_expandable(rows)
        return dense(rows)

    def rows(self, words: Iterable[str]) -> Matrix:
        """As `embed`, but sparse if `matrix` is."""
        words = _word_list(words)
        found = [self.index(word) for word in words]
        known = np.array([row is not None for row in found], bool)
        rows = self.matrix[[row for row in found if row is not None]]
        if known.all():
            return rows
        unseen = self._encode([words[position] for position in np.flatnonzero(~known)])
        return stack(rows, unseen)[np.argsort(np.argsort(~known, kind="stable"))]

    def similarity(self, first: str, second: str) -> float:
        """The cosine of two words."""
        left, right = unit_rows(self.embed([first, second]))
        return float(np.clip(left @ right, -1, 1))

    def most_similar(
        self, positive: Terms = None, negative: Terms = None, topn: int = 10
    ) -> list[tuple[str, float]]:
        """The words nearest the sum of the unit `positive` vectors less the `negative` ones.

        As in gensim, each side is a word, a vector, or a list of words, vectors and
        `(word, weight)` pairs. Vectors count at their own length. The given words are left out.
        """
        if not isinstance(topn, int | np.integer) or topn < 0:
            raise InputError(f"`topn` must be a whole number, 0 or more. Received: {topn!r}.")
        terms = _weighted(positive, 1.0) + _weighted(negative, -1.0)
        if not terms:
            raise InputError("most_similar needs at least one word or vector.")
        query = np.sum([weight * self._direction(term) for term, weight in terms], axis=0)
        cosines = self.matrix @ unit_rows(query[None])[0] * inverse_norms(self.matrix)
        given = {self.index(term) for term, _ in terms if isinstance(term, str)}
        count = min(topn + len(given), len(self))
        best = np.sort(np.argpartition(-cosines, count - 1)[:count])
        best = best[np.argsort(-cosines[best], kind="stable")]
        cosines = cosines.clip(-1, 1)
        return [(self.words[row], float(cosines[row])) for row in best if row not in given][:topn]

    def analogy(self, a: str, b: str, c: str, topn: int = 10) -> list[tuple[str, float]]:
        """The best answers to "`a` is to `b` as `c` is to what?", by 3CosAdd."""
        return self.most_similar([b, c], [a], topn)

    def save_word2vec(
        self, path: PathLike, binary: bool = False, *, replace_spaces: str | None = None
    ) -> None:
        """Writes a word2vec file, compressed if the name ends in `.gz`, `.bz2` or `.xz`.

        A word that holds a space or line break is refused, unless `replace_spaces` stands in.
        """
        _check_expandable(self.matrix)
        word2vec.write(path, self.words, self.matrix, binary, replace_spaces)

    def save_projector(self, folder: PathLike, words: Iterable[str] | None = None) -> None:
        """Writes these words, by default the first 10,000, for `tensorboard --logdir FOLDER`."""
        chosen = self.words[:10_000] if words is None else _word_list(words)
        projector.write(folder, chosen, self.embed(chosen))

    @classmethod
    def load_word2vec(
        cls, path: PathLike, binary: bool | None = None, *, encoding: str = "utf-8"
    ) -> Self:
        """Reads a word2vec, GloVe or fastText `.vec` file. Its first row shows if it is binary."""
        return cls(*word2vec.read(path, binary, encoding))

    def to_gensim(self) -> "KeyedVectors":
        """A copy of the vocabulary's vectors, without the encoder."""
        try:
            from gensim.models import KeyedVectors
        except ImportError as error:
            raise MissingExtraError("to_gensim", "gensim") from error
        _check_expandable(self.matrix)
        keyed = KeyedVectors(self.dimension)
        keyed.add_vectors(self.words, dense(self.matrix))
        return keyed

    def to_embedding_layer(
        self, *, trainable: bool = False, reserved: int = 0, **kwargs: Any
    ) -> "keras.layers.Embedding":
        """A built Keras `Embedding` in which id `reserved + i` is `words[i]`.

        The `reserved` first rows are zero. Use 2 for the padding and unknown ids of
        `TextVectorization(vocabulary=words)`. Other arguments go to the layer.
        """
        import keras

        if reserved < (1 if kwargs.get("mask_zero") else 0):
            raise InputError(
                "`reserved` must be 0 or more, and 1 or more with mask_zero=True, which would "
                f"otherwise hide the word {self.words[0]!r}. Received: {reserved}."
            )
        _check_expandable(self.matrix)
        table = np.pad(dense(self.matrix), [(reserved, 0), (0, 0)])
        return keras.layers.Embedding(*table.shape, weights=table, trainable=trainable, **kwargs)

    def _direction(self, term: Term) -> np.ndarray:
        if isinstance(term, str):
            return unit_rows(self.embed([term]))[0]
        vector = np.asarray(term, np.float32)
        if vector.shape != (self.dimension,) or not np.isfinite(vector).all():
            raise InputError(
                f"A query must be a word or a vector of {self.dimension} finite numbers. "
                f"Received an array of shape {vector.shape}."
            )
        return vector

    def _encode(self, words: list[str]) -> np.ndarray:
        if self.encoder is None:
            raise self._unknown(words[0])
        words = [self.normalize(word) for word in words]
        if not all(word.strip() for word in words):
            raise InputError("Cannot embed an empty or blank word.")
        vectors = np.asarray(self.encoder(words), np.float32)
        _check_vectors(words, vectors)
        return vectors

    def _unknown(self, word: str) -> UnknownWordError:
        shown, folded = word[:100], word.casefold()
        close = [other for other in self.words if other.casefold() == folded]
        close += difflib.get_close_matches(self.normalize(shown), self.words[:200_000], cutoff=0.7)
        spellings = ", ".join(map(repr, dict.fromkeys(close)))
        hint = f" Close spellings: {spellings}." if close else ""
        return UnknownWordError(f"{shown!r} is not among the {len(self):,} known words.{hint}")


def _word_list(words: Iterable[str]) -> list[str]:
    if isinstance(words, str):
        raise InputError(f"Expected a list of words, not the string {words[:60]!r}.")
    words = list(words)
    for word in words:
        if not isinstance(word, str):
            raise InputError(f"Each word must be a string. Received: {word!r}.")
    return words


def _weighted(terms: Terms, sign: float) -> list[tuple[Term, float]]:
    if terms is None:
        return []
    if not isinstance(terms, Iterable):
        raise InputError(f"Expected words or vectors, not {terms!r}. Give a count as topn=.")
    if isinstance(terms, str) or (isinstance(terms, np.ndarray) and terms.ndim == 1):
        return [(terms, sign)]
    pairs = (term if isinstance(term, tuple) else (term, 1.0) for term in terms)
    return [(term, sign * float(weight)) for term, weight in pairs]


def _check_vectors(words: list[str], matrix: Matrix) -> None:
    if matrix.ndim != 2 or matrix.shape[0] != len(words) or 0 in matrix.shape:
        raise InputError(
            f"Expected at least one word, and one vector for each. Received {len(words):,} words "
            f"and a matrix of shape {matrix.shape}."
        )
    values = stored_values(matrix)
    if not -MAX_MAGNITUDE < values.min(initial=0) <= values.max(initial=0) < MAX_MAGNITUDE:
        row = np.argmin(dense(abs(matrix).max(axis=1)) < MAX_MAGNITUDE)
        raise InputError(
            f"The vector of {words[row][:60]!r} is not finite, or has a value beyond "
            f"{MAX_MAGNITUDE:.0e}. If training diverged, lower the learning rate."
        )


def _check_expandable(matrix: Matrix) -> None:
    rows, columns = matrix.shape
    if sparse.issparse(matrix) and rows * columns > MAX_DENSE_VALUES:
        raise InputError(
            f"These sparse vectors, {rows:,} by {columns:,}, would take "
            f"{rows * columns / 2**28:,.1f} GiB written out in full, and the limit is 1 GiB. "
            "Query them as they are, or save `matrix` with scipy.sparse.save_npz."
        )
