"""A text's vector in `cmw_text`: a weighted sum of its terms' rows, beside one of their hashes."""

import dataclasses
from collections.abc import Sequence
from itertools import repeat
from typing import NamedTuple

import numpy as np
from scipy import sparse

from cmw_keras.embeddings import hashing
from cmw_keras.embeddings.blocks import balance, block_shares, block_widths, unseen_pull
from cmw_keras.embeddings.export import Export
from cmw_keras.embeddings.pooling import Pooling, Tokens
from cmw_keras.embeddings.tables import principal_axes, product
from cmw_keras.embeddings.terms import TermCounts, Terms, count_terms, idf
from cmw_keras.vectors import WordVectors

# docs/models/cmw-text.md gives the formulas. Saved models rely on this number.
LEAD_TOKENS = 50  # The extra weight of first terms is level over a sentence, and 1/e of that here.


class UsedTerms(NamedTuple):
    """The terms of some texts, numbered from 0. Those that have a row come first."""

    of_words: np.ndarray  # [distinct words, 1 + prefix lengths], or -1 where a word has no term
    rows: np.ndarray  # [terms that have a row]
    hashes: np.ndarray  # [terms]
    weights: np.ndarray  # [terms], by rarity alone
    bags: TermCounts
    text_weights: np.ndarray  # [entries of `bags`], by count and position too


class TermSums(Pooling):
    """For a model whose terms are words and their prefixes, in that order.

    Tables:
        topics, learned: `[terms, the block's width]`.
        passage_counts, passages: The passages that hold each term, and all that were counted.
        variances: The share of the corpus's variance on each of its first LSA axes.

    Options:
        prefix_terms: The prefixes that have a row. The others are the `SETTINGS` of `cmw_text`.
    """

    SETTINGS = (
        "dimension",
        "learned_dimension",
        "topic_dimension",
        "topic_share",
        "hashed_share",
        "prefixes",
        "idf_power",
        "lead_weight",
    )
    vector_tables = ("topics", "learned")

    def __init__(self, export: Export) -> None:
        options, tables = export.options, export.tables
        self.terms = Terms(export.words, options["prefix_terms"], options["prefixes"])
        self.dimension, self.widths = options["dimension"], block_widths(options)
        shapes = {
            "topics": (len(self.terms), self.widths.topics),
            "learned": (len(self.terms), self.widths.learned),
            "passage_counts": (len(self.terms),),
        }
        super().__init__(export, shapes)
        self.shares = block_shares(options, tables["variances"])
        self.unseen_pull = unseen_pull(options)
        self._counts, self._passages = tables["passage_counts"], tables["passages"].item()
        self._word_terms, self._factors = self.terms.rows(export.words), self.terms.factors()
        self._hashes = _hashes(self.terms)

    def encode(self, tokens: Tokens) -> np.ndarray:
        used = self.used_terms(tokens)
        matrix = used.bags.matrix(used.text_weights).tocsr()  # [texts, used terms]
        if self.shares[-1] or self.unseen_pull:
            vectors = (matrix @ self._hash_vectors(used.hashes)).toarray()
        else:
            vectors = np.zeros((len(tokens), self.dimension), np.float32)

        seen = matrix[:, : len(used.rows)]
        entries = seen.data, used.rows.astype(np.int32)[seen.indices], seen.indptr
        weights = sparse.csr_array(entries, (len(tokens), len(self.terms)))
        topics, learned, _ = self.widths
        vectors[:, :topics] = product(weights, self.export.tables["topics"])
        vectors[:, topics : topics + learned] = product(weights, self.export.tables["learned"])

        squares = matrix.power(2)
        unseen = squares[:, len(used.rows) :].sum(axis=1) / squares.sum(axis=1).clip(1e-30)
        balance(vectors, self.widths, self.shares, self.unseen_pull * unseen.clip(0, 1))
        return vectors

    def used_terms(self, tokens: Tokens) -> UsedTerms:
        """Finds the terms of some texts, and weighs them."""
        rows, unseen = self._rows_of(tokens.words)
        used, places = np.unique(np.append(rows, -1), return_inverse=True)
        used, columns = used[1:], np.reshape(places[:-1] - 1, rows.shape).astype(np.int32)
        known = used[used < len(self.terms)]  # The unseen terms follow, and all are used.
        weights = self._weights(
            np.pad(self._counts[known], (0, len(unseen))),
            np.concatenate([self._factors[known], unseen.factors()]),
        )
        terms = columns.take(tokens.ids, axis=0)
        bags = count_terms(terms, tokens.offsets, len(used), tokens.repeats)
        lead = np.exp(-np.square(np.minimum(bags.firsts / LEAD_TOKENS, 5, dtype=np.float32)))
        lead = 1 + self.export.options["lead_weight"] * lead
        hashes = np.append(self._hashes[known], _hashes(unseen))
        text_weights = bags.log_counts() * weights[bags.terms] * lead
        return UsedTerms(columns, known, hashes, weights, bags, text_weights)

    def embed_words(self, words: Sequence[str]) -> np.ndarray:
        """The learned block alone: the hashes say nothing of how two different words relate."""
        rows = self.terms.rows(words)
        owners, used = np.nonzero(rows >= 0)[0], rows[rows >= 0]
        entries = self._weights(self._counts[used], self._factors[used]), (owners, used)
        weights = sparse.csr_array(entries, (len(words), len(self.terms)))
        return product(weights, self.export.tables["learned"])

    def word_vectors(self) -> WordVectors:
        return WordVectors(
            self.export.words,
            self.embed_words(self.export.words),
            encoder=self.embed_words,
            normalize=self.export.text_settings.normalize,
        )

    def narrowed(self, dimension: int) -> Export:
        """Narrows each block apart. The hashed one has no table, and follows the option."""
        options = {**self.export.options, "dimension": dimension}
        widths, tables = block_widths(options), dict(self.export.tables)
        tables["topics"] = np.asarray(tables["topics"])[:, : widths.topics].copy()
        if widths.learned < self.widths.learned:
            rows = np.asarray(tables["learned"])
            weights = np.sqrt(self._counts + 1) * idf(self._counts, self._passages)
            tables["learned"] = rows @ principal_axes(rows * weights[:, None], widths.learned)
        return dataclasses.replace(self.export, tables=tables, options=options)

    def _weights(self, passage_counts: np.ndarray, factors: np.ndarray) -> np.ndarray:
        rarity = idf(passage_counts, self._passages)
        return factors * rarity ** np.float32(self.export.options["idf_power"])

    def _rows_of(self, words: Sequence[str]) -> tuple[np.ndarray, Terms]:
        """`Terms.rows`, and the terms that have no row, which it numbers after the others."""
        words, lengths = self.in_known_case(words, self.terms.word_rows), self.terms.lengths
        found = np.fromiter(map(self.terms.word_rows.get, words, repeat(-1)), int, len(words))
        rows, lacking = self._word_terms[found], np.flatnonzero(found < 0).tolist()
        rows[lacking] = self.terms.rows([words[at] for at in lacking])
        lacking = [at for at in lacking if _can_match(words[at])]
        new, known_rows = [words[at] for at in lacking], rows[lacking]
        starts = (
            word[:length]
            for word, prefix_rows in zip(new, known_rows[:, 1:].tolist(), strict=True)
            for length, row in zip(lengths, prefix_rows, strict=True)
            if row < 0 and length <= len(word)
        )
        unseen = Terms(list(dict.fromkeys(new)), list(dict.fromkeys(starts)), lengths)
        added = unseen.rows(new)
        rows[lacking] = np.where(added >= 0, added + len(self.terms), known_rows)
        return rows, unseen

    def _hash_vectors(self, codes: np.ndarray) -> sparse.csr_array:
        """`[codes, dimension]`, with zeros outside the hashed block."""
        columns, signs = hashing.signed_columns(codes, self.widths.hashed)
        starts = np.arange(len(codes) + 1, dtype=np.int32) * hashing.NONZEROS
        entries = signs.ravel(), columns.ravel() + self.dimension - self.widths.hashed, starts
        return sparse.csr_array(entries, (len(codes), self.dimension))


def _hashes(terms: Terms) -> np.ndarray:
    parts = (terms.words, hashing.WORD), (terms.prefixes, hashing.PREFIX)
    return np.concatenate([hashing.hashes(*part) for part in parts])


def _can_match(word: str) -> bool:
    """An unseen name or number is worth matching exactly. A stray symbol or letter is not."""
    return len(word) > 1 and (word.isalnum() or any(map(str.isalnum, word)))
