"""A text as the weighted mean of its words' vectors, after Arora, Liang and Ma 2017."""

from collections.abc import Callable, Mapping, Sequence
from itertools import repeat

import numpy as np
from scipy import sparse

from cmw_keras.embeddings.composition import Description, Pooling, Table, Tokens, product
from cmw_keras.vectors import WordVectors
from cmw_keras.vectors.algebra import check_expandable

HALF_WEIGHT_AT = 1e-3  # A word with this share of the tokens counts half as much as a rare one.


def word_weights(counts: np.ndarray) -> np.ndarray:
    return (1 / (1 + counts / counts.sum() / HALF_WEIGHT_AT)).astype(np.float32)


class WordMeans(Pooling):
    """For a model with one vector a word, which its `tables` give as "words".

    A word that has no vector, or a zero one, is left out of the mean.
    """

    # The vectors of words outside the vocabulary, for a family that has them.
    unseen: Callable[[Sequence[str]], np.ndarray] | None = None

    def __init__(self, model: Description, tables: Mapping[str, Table]) -> None:
        self._model, self._tables = model, tables
        self._rows = dict(zip(model.words, range(len(model.words)), strict=True))
        self._weights = word_weights(model.counts)
        self.dimension = tables["words"].shape[1]

    def encode(self, tokens: Tokens) -> np.ndarray:
        table, counts = self._tables["words"], tokens.counts()
        check_expandable(table, len(tokens))
        rows = np.fromiter(map(self._rows.get, tokens.words, repeat(-1)), int, len(tokens.words))
        known, others = np.flatnonzero(rows >= 0), np.flatnonzero(rows < 0)

        own = counts[:, known]
        ids = rows[known][own.indices]
        entries = (own.data * self._weights[ids], ids, own.indptr)
        weights = sparse.csr_array(entries, shape=(len(tokens), table.shape[0]))
        sums, totals = product(weights, table), weights.sum(axis=1)
        if self.unseen and len(others):
            vectors = self.unseen([tokens.words[column] for column in others.tolist()])
            own = counts[:, others]
            sums += own @ vectors
            totals += own @ vectors.any(axis=1)
        sums /= np.where(totals > 0, totals, 1)[:, None]
        return sums

    def word_vectors(self) -> WordVectors:
        table = self._tables["words"]
        return WordVectors(
            self._model.words,
            table if sparse.issparse(table) else np.asarray(table),
            encoder=self.unseen,
            normalize=self._model.text_settings.normalize,
        )
