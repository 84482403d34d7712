"""A text's vector in `cmw_text`: a weighted sum of its terms' rows, beside one of their hashes."""

from collections.abc import Mapping, Sequence
from itertools import repeat

import numpy as np
from scipy import sparse

from cmw_keras.embeddings import hashing
from cmw_keras.embeddings.blocks import balance, block_shares, block_widths
from cmw_keras.embeddings.composition import Description, Pooling, Table, Tokens, Weights, product
from cmw_keras.embeddings.tables import principal_axes
from cmw_keras.embeddings.terms import Terms, count_terms, idf
from cmw_keras.vectors import WordVectors

# docs/models/cmw-text.md gives the formulas. Saved models rely on this number.
LEAD_TOKENS = 50  # The extra weight of first terms is level over a sentence, and 1/e of that here.


class TermSums(Pooling):
    """Its table of "terms" holds each one's topics, and then its learned row."""

    vector_tables = ("terms",)

    @staticmethod
    def tables(model: Description, weights: Weights) -> dict[str, Table]:
        learned, counts, passages, variances, topics = (weights("term_table", n) for n in range(5))
        topics = topics[:, : block_widths(model.settings).topics]
        # A block's scale has no effect, but the two share one when a row is quantized.
        topics *= np.linalg.norm(learned) / (2 * np.linalg.norm(topics) or 1)
        return {
            "terms": np.hstack([topics, learned]),
            "passage_counts": counts,
            "passages": np.atleast_1d(passages),
            "variances": variances,
        }

    @classmethod
    def projection(
        cls, model: Description, tables: Mapping[str, Table], dimension: int
    ) -> np.ndarray:
        """Narrows each block apart. The hashed one has no table, and follows the setting."""
        old = block_widths(model.settings)
        new = block_widths({**model.settings, "dimension": dimension})
        axes = np.eye(old.learned)
        if new.learned < old.learned:
            counts = tables["passage_counts"]
            weights = np.sqrt(counts + 1) * idf(counts, float(tables["passages"][0]))
            rows = np.asarray(tables["terms"])[:, old.topics :]
            axes = principal_axes(rows * weights[:, None], new.learned)
        projection = np.zeros((old.topics + old.learned, new.topics + new.learned), np.float32)
        projection[: new.topics, : new.topics] = np.eye(new.topics)
        projection[old.topics :, new.topics :] = axes
        return projection

    def __init__(self, model: Description, tables: Mapping[str, Table]) -> None:
        settings, prefixes = model.settings, model.extra.get("pieces") or []
        self._model, self._table = model, tables["terms"]
        self._terms = Terms(model.words, prefixes, settings["prefixes"])
        self._counts, self._passages = tables["passage_counts"], float(tables["passages"][0])
        self._word_terms, self._factors = self._terms.rows(model.words), self._terms.factors()
        self._hashes = _hashes(self._terms)
        self.dimension = settings["dimension"]
        self._widths = block_widths(settings)
        self._shares = block_shares(settings, tables["variances"])

    def encode(self, tokens: Tokens) -> np.ndarray:
        rows, unseen = self._rows_of(tokens.words)
        used, places = np.unique(np.append(rows, -1), return_inverse=True)
        used, columns = used[1:], np.reshape(places[:-1] - 1, rows.shape).astype(np.int32)
        known = used[used < len(self._terms)]  # The unseen terms follow, and all are used.
        weights = self._weights(
            np.pad(self._counts[known], (0, len(unseen))),
            np.concatenate([self._factors[known], unseen.factors()]),
        )
        bags = count_terms(columns.take(tokens.ids, axis=0), tokens.offsets, len(used))
        lead = np.exp(-np.square(np.minimum(bags.firsts / LEAD_TOKENS, 5, dtype=np.float32)))
        lead = 1 + self._model.settings["lead_weight"] * lead
        matrix = bags.matrix(bags.log_counts() * weights[bags.terms] * lead).tocsr()

        if self._shares[-1]:
            vectors = self._hashed_sums(matrix, np.append(self._hashes[known], _hashes(unseen)))
        else:
            vectors = np.zeros((len(tokens), self.dimension), np.float32)
        seen = matrix[:, : len(known)]
        entries = seen.data, known.astype(np.int32)[seen.indices], seen.indptr
        by_row = sparse.csr_array(entries, (len(tokens), len(self._terms)))
        vectors[:, : self._table.shape[1]] = product(by_row, self._table)
        balance(vectors, self._widths, self._shares)
        return vectors

    def word_vectors(self) -> WordVectors:
        """The learned block alone: the hashes say nothing of how two different words relate."""
        return WordVectors(
            self._model.words,
            self._learned_words(self._model.words),
            encoder=self._learned_words,
            normalize=self._model.text_settings.normalize,
        )

    def _weights(self, passage_counts: np.ndarray, factors: np.ndarray) -> np.ndarray:
        rarity = idf(passage_counts, self._passages)
        return factors * rarity ** np.float32(self._model.settings["idf_power"])

    def _learned_words(self, words: Sequence[str]) -> np.ndarray:
        rows = self._terms.rows(words)
        owners, used = np.nonzero(rows >= 0)[0], rows[rows >= 0]
        entries = self._weights(self._counts[used], self._factors[used]), (owners, used)
        sums = product(sparse.csr_array(entries, (len(words), len(self._terms))), self._table)
        return np.ascontiguousarray(sums[:, self._widths.topics :])

    def _rows_of(self, words: list[str]) -> tuple[np.ndarray, Terms]:
        """`Terms.rows`, and the terms that have no row, which it numbers after the others."""
        lengths = self._terms.lengths
        found = np.fromiter(map(self._terms.word_rows.get, words, repeat(-1)), int, len(words))
        rows, lacking = self._word_terms[found], np.flatnonzero(found < 0).tolist()
        rows[lacking] = self._terms.rows([words[at] for at in lacking])
        lacking = [at for at in lacking if _can_match(words[at])]
        new, own = [words[at] for at in lacking], rows[lacking]
        starts = (
            word[:length]
            for word, its_rows in zip(new, own[:, 1:].tolist(), strict=True)
            for length, row in zip(lengths, its_rows, strict=True)
            if row < 0 and length <= len(word)
        )
        unseen = Terms(new, list(dict.fromkeys(starts)), lengths)
        added = unseen.rows(new)
        rows[lacking] = np.where(added >= 0, added + len(self._terms), own)
        return rows, unseen

    def _hashed_sums(self, matrix: sparse.csr_array, codes: np.ndarray) -> np.ndarray:
        """Whole vectors, with zeros in the other blocks."""
        columns, signs = hashing.signed_columns(codes, self._widths.hashed)
        starts = np.arange(len(codes) + 1, dtype=np.int32) * hashing.NONZEROS
        entries = signs.ravel(), columns.ravel() + self._table.shape[1], starts
        return (matrix @ sparse.csr_array(entries, (len(codes), self.dimension))).toarray()


def _hashes(terms: Terms) -> np.ndarray:
    parts = (terms.words, hashing.WORD), (terms.prefixes, hashing.PREFIX)
    return np.concatenate([hashing.hashes(*part) for part in parts])


def _can_match(word: str) -> bool:
    """An unseen name or number is worth matching exactly. A stray symbol or letter is not."""
    return len(word) > 1 and (word.isalnum() or any(map(str.isalnum, word)))
