"""Looking up, comparing and exporting the vectors of words."""

import copy
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property, partial
from numbers import Integral
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from scipy import sparse

from cmw_keras.errors import InputError, MissingExtraError, UnknownWordError, check_count
from cmw_keras.files import PathLike
from cmw_keras.text.given import as_column
from cmw_keras.vectors import fasttext, projector, word2vec
from cmw_keras.vectors.algebra import (
    Matrix,
    check_expandable,
    dense,
    inverse_norms,
    ridge_map,
    stack,
    stored_values,
    unit_rows,
)
from cmw_keras.vectors.queries import Query, Terms, unit_sums, weighted
from cmw_keras.vectors.ranking import best, in_blocks

if TYPE_CHECKING:
    import keras
    from gensim.models import KeyedVectors

MAX_MAGNITUDE = 1e15  # Above this, a float32 sum of squares can overflow.
# An integer as `str` writes one. `int` may refuse more digits.
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,639}")

Ranking = list[tuple[str, float]]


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

    _inverse_norms: np.ndarray | None  # kept from one search to the next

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
        self.matrix = convert(matrix, dtype=np.float32)
        self.encoder = encoder
        self.normalize: Callable[[str], str] = normalize or partial(unicodedata.normalize, "NFC")
        self._rows = {word: row for row, word in enumerate(self.words)}
        if len(self._rows) < len(self.words):
            [(word, count)] = Counter(self.words).most_common(1)
            raise InputError(f"`words` must be distinct, but {word!r} occurs {count} times.")
        _check_vectors(self.words, self.matrix)

    @property
    def matrix(self) -> Matrix:
        """float32 `[words, dimension]`. You may change it, unless it is an encoder's."""
        if stored_values(self._matrix).flags.writeable:
            self._inverse_norms = None
        return self._matrix

    @matrix.setter
    def matrix(self, matrix: Matrix) -> None:
        self._matrix, self._inverse_norms = matrix, None

    @property
    def dimension(self) -> int:
        """The length of each vector."""
        return self._matrix.shape[1]

    def copy(self) -> Self:
        """The same vectors, with a new `matrix` that you may change."""
        other = copy.copy(self)
        other.matrix = self._matrix.copy()
        return other

    def extended(self, other: "WordVectors | KeyedVectors") -> "WordVectors":
        """These words, and then those that only `other` has, such as after fine-tuning from it.

        The added vectors go through the linear map that best takes `other`'s vectors of the
        shared words to these, as in Kiros et al. 2015.

        Args:
            other: Vectors of the same dimension: ours, or gensim's `KeyedVectors`.
        """
        other = as_word_vectors(other)
        if other.dimension != self.dimension:
            raise InputError(
                f"Expected vectors of {self.dimension} dimensions. Received: {other.dimension}."
            )
        shared = [word for word in self.words if word in other]
        added = [word for word in other.words if word not in self._rows]
        linear_map = ridge_map(other.embed(shared), self.embed(shared))
        matrix = np.concatenate([dense(self._matrix), other.embed(added) @ linear_map])
        return WordVectors(
            self.words + added, matrix, encoder=self.encoder, normalize=self.normalize
        )

    def read_only(self) -> Self:
        """The same vectors, through which `matrix` cannot be changed."""
        other = copy.copy(self)
        other.matrix = self._matrix.copy() if sparse.issparse(self._matrix) else self._matrix.view()
        stored_values(other._matrix).flags.writeable = False
        return other

    def __len__(self) -> int:
        return len(self.words)

    def __iter__(self) -> Iterator[str]:
        return iter(self.words)

    def __contains__(self, word: object) -> bool:
        """Whether the word is in the vocabulary. An encoder also embeds words that are not."""
        if isinstance(word, str):
            return word in self._rows or self.normalize(word) in self._rows
        return isinstance(key := self._key(word), str) and key in self

    def __getitem__(self, word: str | Iterable[str]) -> np.ndarray:
        row = self._rows.get(word) if isinstance(word, str) else None
        if row is not None and isinstance(self._matrix, np.ndarray):  # Users call this in loops.
            return self._matrix[row].copy()
        return self.embed(word) if _is_list(word) else self.embed([word])[0]  # type: ignore[list-item]

    def __repr__(self) -> str:
        unseen = ", embeds unseen words" if self.encoder else ""
        return f"<WordVectors: {len(self):,} words, {self.dimension:,} dimensions{unseen}>"

    def index(self, word: str) -> int | None:
        """A word's row in `matrix`, or None if it is outside the vocabulary.

        Args:
            word: Looked up as typed, and failing that as `normalize` gives it.
        """
        row = self._rows.get(word := self._key(word))
        return self._rows.get(self.normalize(word)) if row is None else row

    def embed(self, words: Iterable[str]) -> np.ndarray:
        """The words' vectors, as from `vectors[words]`.

        Args:
            words: A list of words, seen or unseen.

        Returns:
            A new dense array, `[words, dimension]`.

        Raises:
            UnknownWordError: A word is outside the vocabulary, and there is no `encoder`.
        """
        rows = self.rows(words)
        check_expandable(rows)
        return dense(rows)

    def rows(self, words: Iterable[str]) -> Matrix:
        """As `embed`, but sparse if `matrix` is.

        Args:
            words: A list of words, seen or unseen.
        """
        words = self._listed(words)
        found = list(map(self.index, words))
        rows = self._matrix[[row for row in found if row is not None]]
        if None not in found:
            return rows
        known = np.array([row is not None for row in found])
        unseen = self._encode([words[position] for position in np.flatnonzero(~known)])
        return stack(rows, unseen)[np.argsort(np.argsort(~known, kind="stable"))]

    def similarity(self, first: str, second: str) -> float:
        """The cosine of two words, from -1 to 1.

        Args:
            first: A word.
            second: Another.

        Raises:
            UnknownWordError: A word is outside the vocabulary, and there is no `encoder`.
        """
        units = unit_rows(self.embed([first, second]))
        return max(-1.0, min(float(units[0] @ units[1]), 1.0))

    def most_similar(
        self,
        positive: Terms = None,
        negative: Terms = None,
        topn: int = 10,
        *,
        restrict_vocab: int | None = None,
    ) -> Ranking:
        """The words nearest the sum of the unit `positive` vectors less the `negative` ones.

        Vectors count at their own length. The given words are left out. An unseen word whose vector
        is zero has no neighbours.

        Args:
            positive: A word, a vector, or a list of words, vectors and `(word, weight)` pairs, as
                in gensim.
            negative: The same, to subtract.
            topn: How many to return.
            restrict_vocab: Searches only this many words, which are the most frequent.

        Returns:
            Words and their cosines, best first.

        Raises:
            UnknownWordError: A word is outside the vocabulary, and there is no `encoder`.
        """
        if isinstance(negative, Integral):
            raise InputError(f"Give a count as topn={negative}, or `negative` as a list.")
        terms = weighted(positive, 1.0, self._key) + weighted(negative, -1.0, self._key)
        return self._nearest([terms], topn, restrict_vocab)[0]

    def most_similar_batch(
        self, queries: Iterable[Terms], topn: int = 10, *, restrict_vocab: int | None = None
    ) -> list[Ranking]:
        """`most_similar` for each query, many times faster than one at a time.

        Args:
            queries: Each is what `positive` takes. To subtract a word, give it a weight of -1.
            topn: How many to return for each.
            restrict_vocab: Searches only this many words, which are the most frequent.
        """
        if isinstance(queries, str):
            raise InputError(f"`queries` must be a list, such as [{queries[:40]!r}], not one str.")
        terms = [weighted(one, 1.0, self._key) for one in queries]
        return self._nearest(terms, topn, restrict_vocab)

    def doesnt_match(self, words: Iterable[str]) -> str:
        """The word furthest from the mean of all their unit vectors.

        Args:
            words: Two or more.
        """
        listed = self._listed(words)
        if len(listed) < 2:
            raise InputError(f"doesnt_match needs at least two words. Received: {listed}.")
        units = unit_rows(self.embed(listed))
        return listed[np.argmin(units @ units.mean(axis=0))]

    def analogy(self, a: str, b: str, c: str, topn: int = 10) -> Ranking:
        """The best answers to "`a` is to `b` as `c` is to what?", by 3CosAdd.

        Args:
            a: Such as "man".
            b: Such as "king".
            c: Such as "woman".
            topn: How many to return.

        Returns:
            Words and their cosines, best first.
        """
        return self.most_similar([b, c], [a], topn)

    def save_word2vec(
        self, path: PathLike, binary: bool = False, *, replace_spaces: str | None = None
    ) -> None:
        """Writes a word2vec file.

        Args:
            path: The file is compressed if its name ends in `.gz`, `.bz2` or `.xz`.
            binary: Whether to write the binary format, which is smaller and quicker than text.
            replace_spaces: What stands in for a space or line break inside a word. Without it, such
                a word is refused.
        """
        check_expandable(self.matrix)
        word2vec.write(path, self.words, self.matrix, binary, replace_spaces)

    def save_projector(self, folder: PathLike, words: Iterable[str] | None = None) -> None:
        """Writes vectors for TensorBoard's embedding projector.

        Args:
            folder: What to give to `tensorboard --logdir`.
            words: By default, the first 10,000.
        """
        chosen = self.words[:10_000] if words is None else self._listed(words)
        projector.write(folder, chosen, self.embed(chosen))

    @classmethod
    def load_word2vec(
        cls,
        path: PathLike,
        binary: bool | None = None,
        *,
        encoding: str = "utf-8",
        errors: str = "strict",
        limit: int | None = None,
    ) -> Self:
        """Reads a word2vec, GloVe or fastText `.vec` file.

        Args:
            path: The file, compressed or not.
            binary: Whether it is in the binary format. By default, its first row shows that.
            encoding: That of the words. It must extend ASCII, as UTF-8 and Latin-1 do.
            errors: What to do with a word that cannot be decoded, as in `open`.
            limit: Reads only this many rows, which are the most frequent words.
        """
        check_count("limit", limit, 1, optional=True)
        return cls(*word2vec.read(path, binary, encoding, errors, limit))

    @classmethod
    def load_fasttext(
        cls,
        path: PathLike,
        *,
        encoding: str = "utf-8",
        errors: str = "backslashreplace",
        limit: int | None = None,
    ) -> Self:
        """Reads Facebook's `.bin` model, whose character n-grams also embed unseen words.

        Args:
            path: The file, such as `cc.de.300.bin`.
            encoding: That of the words. It must extend ASCII, as UTF-8 and Latin-1 do.
            errors: What to do with a word that cannot be decoded, as in `open`.
            limit: Reads only this many words, the most frequent. Every n-gram is kept.
        """
        check_count("limit", limit, 1, optional=True)
        words, matrix, ngrams = fasttext.read(path, encoding, errors, limit)
        return cls(words, matrix, encoder=ngrams)

    def to_gensim(self) -> "KeyedVectors":
        """A copy of the vectors as `KeyedVectors`, without unseen words. It needs gensim."""
        try:
            from gensim.models import KeyedVectors
        except ImportError as error:
            raise MissingExtraError("to_gensim", "gensim") from error
        check_expandable(self.matrix)
        keyed = KeyedVectors(self.dimension)
        keyed.add_vectors(self.words, dense(self.matrix))
        if self._takes_integers:  # gensim would take a number that is no key for a row.
            numbers = filter(_INTEGER.fullmatch, self.words)
            keyed.key_to_index.update({int(word): self._rows[word] for word in numbers})
        return keyed

    def to_embedding_layer(
        self, *, trainable: bool = False, reserved: int = 0, **kwargs: Any
    ) -> "keras.layers.Embedding":
        """A built Keras `Embedding` in which id `reserved + i` is `words[i]`.

        To start from strings, with the model's tokens, use `TextEncoder.to_keras_layer`.

        Args:
            trainable: Whether your model may change the vectors.
            reserved: How many rows of zeros come first, for ids such as padding.
            **kwargs: Those of `keras.layers.Embedding`, such as `mask_zero`.
        """
        import keras

        if reserved < (1 if kwargs.get("mask_zero") else 0):
            raise InputError(
                "`reserved` must be 0 or more, and 1 or more with mask_zero=True, which would "
                f"otherwise hide the word {self.words[0]!r}. Received: {reserved}."
            )
        check_expandable(self.matrix)
        table = np.pad(dense(self.matrix), [(reserved, 0), (0, 0)])
        return keras.layers.Embedding(*table.shape, weights=table, trainable=trainable, **kwargs)

    def _key(self, word: Any) -> Any:
        """What a caller's word is looked up as. Integer tokens are stored as their digits."""
        if isinstance(word, str):  # which is far quicker to test
            return word
        return str(word) if isinstance(word, Integral) and self._takes_integers else word

    @cached_property
    def _takes_integers(self) -> bool:
        """Among ordinary words, a number is more likely meant as a row, or as `topn`."""
        return 2 * sum(1 for word in self.words if _INTEGER.fullmatch(word)) > len(self.words)

    def _listed(self, words: Iterable[str]) -> list[str]:
        words = as_column(words, "words")
        return _word_list(words if isinstance(words, str) else map(self._key, words))

    def _nearest(self, queries: list[Query], topn: int, among: int | None) -> list[Ranking]:
        check_count("topn", topn)
        check_count("restrict_vocab", among, optional=True)
        if not all(queries):
            raise InputError("most_similar needs at least one word or vector.")
        searched = self._matrix if among is None else self._matrix[:among]
        rankings = []
        for block in in_blocks(queries, max(searched.shape)):
            directions = unit_sums(block, self.embed)
            products = directions @ searched.T
            for terms, direction, query_products in zip(block, directions, products, strict=True):
                given = {self.index(term) for term, _ in terms if isinstance(term, str)}
                unknown = None in given and not direction.any()
                ranked = self._ranked(query_products, 0 if unknown else topn + len(given))
                others = [(self.words[row], cosine) for row, cosine in ranked if row not in given]
                rankings.append(others[:topn])
        return rankings

    def _ranked(self, products: np.ndarray, count: int) -> Iterator[tuple[int, float]]:
        """The best rows and their cosines, from every row's product with a unit vector."""
        for scales in self._inverse_norms, None:
            if scales is None:
                scales = self._inverse_norms = inverse_norms(self._matrix)
            cosines = products * scales[: len(products)]
            rows = best(cosines, count)
            # Whoever holds the array may have changed it since its norms were taken.
            if (abs(inverse_norms(self._matrix[rows]) - scales[rows]) <= 1e-5 * scales[rows]).all():
                break
        return zip(rows, cosines[rows].clip(-1, 1).tolist(), strict=True)

    def _encode(self, words: list[str]) -> np.ndarray:
        if self.encoder is None:
            raise self._unknown(words[0])
        if not all(word.strip() for word in words):
            raise InputError("Cannot embed an empty or blank word.")
        normalized = [self.normalize(word) for word in words]
        # Nothing is left of a word of invisible or broken characters, so it gets zeros.
        vectors = np.zeros((len(words), self.dimension), np.float32)
        if visible := [word for word in normalized if word.strip()]:
            found = np.asarray(self.encoder(visible), np.float32)
            _check_vectors(visible, found)
            vectors[[bool(word.strip()) for word in normalized]] = found
        return vectors

    def _unknown(self, word: str) -> UnknownWordError:
        from rapidfuzz import fuzz, process

        shown, folded = word[:100], word.casefold()
        close = [other for other in self.words if other.casefold() == folded]
        asked, among = self.normalize(shown), self.words[:200_000]
        found = process.extract(asked, among, scorer=fuzz.ratio, limit=3, score_cutoff=70)
        close += [other for other, _, _ in found]
        matches = ", ".join(map(repr, dict.fromkeys(close)))
        hint = f" Close spellings: {matches}." if close else ""
        return UnknownWordError(f"{shown!r} is not among the {len(self):,} known words.{hint}")


def as_word_vectors(vectors: Any) -> WordVectors:
    """Converts gensim's `KeyedVectors`, and returns `WordVectors` as they are."""
    if hasattr(vectors, "index_to_key"):
        return WordVectors(map(str, vectors.index_to_key), vectors.vectors[: len(vectors)])
    if not isinstance(vectors, WordVectors):
        raise InputError(
            f"Expected WordVectors or gensim's KeyedVectors, not a {type(vectors).__name__}. Use "
            "model.word_vectors(), gensim's model.wv, or WordVectors.load_word2vec(path)."
        )
    return vectors


def _is_list(value: object) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str)


def _word_list(words: Iterable[str]) -> list[str]:
    if isinstance(words, str):
        raise InputError(f"Expected a list of words, not the string {words[:60]!r}.")
    words = list(as_column(words, "words"))
    for word in words:
        if not isinstance(word, str):
            raise InputError(f"Each word must be a string. Received: {word!r}.")
    return words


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
