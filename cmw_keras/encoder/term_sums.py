"""A text's vector in `cmw_text`: a sum of its terms' learned rows, beside a sum of their hashes."""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy import sparse

from cmw_keras.encoder import hashing
from cmw_keras.encoder.composition import Composition, Description, Table, Tokens, Weights, product
from cmw_keras.encoder.terms import Terms, count_terms, idf
from cmw_keras.vectors import WordVectors

# docs/cmw-text.md gives the formulas. Saved models rely on these numbers.
LEAD_TOKENS = 50  # The extra weight of a text's first terms falls by e over this many tokens.
HASHED_IDF_POWER = 0.75
FULL_HASHED_WIDTH = 768  # A narrower block is noisier, and counts for less.
MOST_HASHED_SHARE = 0.6


def hashed_share(settings: Mapping[str, object], explained: float, width: int) -> float:
    """The hashed block stands in for what the learned one is too narrow to hold."""
    if isinstance(chosen := settings["hashed_share"], float):
        return chosen if width else 0.0
    return min((1 - explained) ** 3, MOST_HASHED_SHARE) * min(1, width / FULL_HASHED_WIDTH)


class TermSums(Composition):
    """Each block has a fixed length, so a cosine is a weighted mean of the two blocks' cosines."""

    vector_tables = ("terms",)

    @staticmethod
    def tables(model: Description, weights: Weights) -> dict[str, Table]:
        names = ("terms", "passage_counts", "passages", "explained")
        return {name: np.atleast_1d(weights("term_table", at)) for at, name in enumerate(names)}

    @classmethod
    def projection(
        cls, model: Description, tables: Mapping[str, Table], dimension: int
    ) -> np.ndarray:
        """The hashed block narrows first. It has no table, and follows the setting."""
        rows = np.asarray(tables["terms"])
        if dimension >= rows.shape[1]:
            return np.eye(rows.shape[1], dtype=np.float32)
        counts = tables["passage_counts"]
        weights = np.sqrt(counts + 1) * idf(counts, float(tables["passages"][0]))
        return super().projection(model, {"terms": rows * weights[:, None]}, dimension)

    def __init__(self, model: Description, tables: Mapping[str, Table]) -> None:
        settings, prefixes = model.settings, model.extra.get("pieces") or []
        self._model, self._table = model, tables["terms"]
        self._terms = Terms(model.words, prefixes, settings["prefixes"])
        self._counts, self._passages = tables["passage_counts"], float(tables["passages"][0])
        self._factors = self._terms.factors()
        self._hashes = _hashes(self._terms)
        self.dimension = settings["dimension"]
        self._width = self.dimension - self._table.shape[1]
        self._share = hashed_share(settings, max(float(tables["explained"][0]), 0), self._width)

    def encode(self, tokens: Tokens) -> np.ndarray:
        rows, unseen = self._rows_of(tokens.words)
        used, columns = np.unique(np.append(rows, -1), return_inverse=True)
        used, columns = used[1:], (columns[:-1] - 1).astype(np.int32).reshape(rows.shape)
        bags = count_terms(columns[tokens.ids], tokens.offsets, len(used))
        lead = np.exp(bags.firsts.astype(np.float32) / -LEAD_TOKENS)
        counts = bags.matrix(bags.log_counts() * (1 + self._model.settings["lead_weight"] * lead))

        known = used[used < len(self._terms)]  # The unseen terms follow, and all are used.
        rarity = idf(np.pad(self._counts[known], (0, len(unseen))), self._passages)
        factors = np.concatenate([self._factors[known], unseen.factors()])
        vectors = np.zeros((len(tokens), self.dimension), np.float32)
        learned, hashed = np.split(vectors, [self._table.shape[1]], axis=1)
        weights = self._learned_weights(rarity, factors)[: len(known)]
        learned[:] = counts[:, : len(known)] @ (self._table[known] * weights[:, None])
        if self._share:
            codes = np.concatenate([self._hashes[known], _hashes(unseen)])
            hashed[:] = self._hashed_sums(counts, codes, factors * rarity**HASHED_IDF_POWER)
        return _mixed(vectors, learned, hashed, self._share)

    def word_vectors(self) -> WordVectors:
        """The learned block alone: it holds all that says how two different words are related."""
        return WordVectors(
            self._model.words,
            self._learned_words(self._model.words),
            encoder=self._learned_words,
            normalize=self._model.text_settings.normalize,
        )

    def _learned_weights(self, rarity: np.ndarray, factors: np.ndarray) -> np.ndarray:
        return factors * rarity ** np.float32(self._model.settings["idf_power"])

    def _learned_words(self, words: Sequence[str]) -> np.ndarray:
        rows = self._terms.rows(words)
        owners, used = np.nonzero(rows >= 0)[0], rows[rows >= 0]
        rarity = idf(self._counts[used], self._passages)
        entries = self._learned_weights(rarity, self._factors[used]), (owners, used)
        return product(sparse.csr_array(entries, (len(words), len(self._terms))), self._table)

    def _rows_of(self, words: list[str]) -> tuple[np.ndarray, Terms]:
        """`Terms.rows`, and the terms that have no row, which it numbers after the others."""
        rows, lengths = self._terms.rows(words), self._terms.lengths
        lacking = np.flatnonzero(rows[:, 0] < 0) if self._share else np.array([], int)
        lacking = (
            lacking[[_can_match(words[at]) for at in lacking.tolist()]] if len(lacking) else []
        )
        new, own = [words[at] for at in lacking], rows[lacking]
        starts = (
            word[:length]
            for word, found in zip(new, own[:, 1:].tolist(), strict=True)
            for length, row in zip(lengths, found, strict=True)
            if row < 0 and length <= len(word)
        )
        unseen = Terms(new, list(dict.fromkeys(starts)), lengths)
        added = unseen.rows(new)
        rows[lacking] = np.where(added >= 0, added + len(self._terms), own)
        return rows, unseen

    def _hashed_sums(
        self, counts: sparse.csc_array, codes: np.ndarray, weights: np.ndarray
    ) -> np.ndarray:
        columns, signs = hashing.signed_columns(codes, self._width)
        starts = np.arange(len(codes) + 1, dtype=np.int32) * hashing.NONZEROS
        entries = (signs * weights[:, None]).ravel(), columns.ravel(), starts
        return (counts.tocsr() @ sparse.csr_array(entries, (len(codes), self._width))).toarray()


def _hashes(terms: Terms) -> np.ndarray:
    parts = (terms.words, hashing.WORD), (terms.prefixes, hashing.PREFIX)
    return np.concatenate([hashing.hashes(*part) for part in parts])


def _can_match(word: str) -> bool:
    """An unseen name or number is worth matching exactly. A stray symbol or letter is not."""
    return len(word) > 1 and any(map(str.isalnum, word))


def _mixed(
    vectors: np.ndarray, learned: np.ndarray, hashed: np.ndarray, share: float
) -> np.ndarray:
    """Scales the two blocks, which are views of `vectors`, so that each row has length 1 or 0."""
    norms = np.sqrt([np.einsum("ij,ij->i", block, block) for block in (learned, hashed)])
    shares = np.array([[1 - share], [share]], np.float32) * (norms > 0)
    shares /= np.maximum(shares.sum(axis=0), 1e-30)
    scales = np.sqrt(shares) / np.maximum(norms, 1e-30)
    learned *= scales[0, :, None]
    hashed *= scales[1, :, None]
    return vectors
