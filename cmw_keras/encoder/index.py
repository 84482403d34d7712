"""Searching documents by the cosine of their vectors."""

from collections.abc import Iterable, Sequence
from typing import Any, Protocol

import numpy as np

from cmw_keras.errors import InputError
from cmw_keras.text.given import Text, each_text, is_corpus
from cmw_keras.vectors.algebra import unit_rows
from cmw_keras.vectors.ranking import best, check_count, in_blocks


class Encoder(Protocol):
    """What an index needs of a `TextEncoder`."""

    @property
    def dimension(self) -> int: ...

    def encode(self, texts: Iterable[Text]) -> np.ndarray: ...


class Index:
    """Documents' vectors, and the encoder that made them. Search is exact.

    Make one with `TextEncoder.index`. Like its encoder, it never changes, and can be shared and
    pickled.

    Args:
        encoder: Encodes the queries.
        vectors: The documents' vectors from that encoder, `[documents, dimension]`.
        labels: What a search returns for each document.

    Attributes:
        labels: One for each document.
        vectors: `[documents, dimension]`, read-only, each of length 1 or else zero.

    >>> encoder.index(["Oil rose.", "Wheat fell."], labels=["a", "b"]).search(["oil"], topn=1)
    [[('a', 0.83)]]
    """

    def __init__(self, encoder: Encoder, vectors: np.ndarray, labels: Sequence[Any]) -> None:
        self.encoder, self.labels, self.vectors = encoder, list(labels), unit_rows(vectors)
        self.vectors.flags.writeable = False
        self._empty = np.flatnonzero(~self.vectors.any(axis=1))

    def search(self, queries: Iterable[Text], topn: int = 10) -> list[list[tuple[Any, float]]]:
        """For each query, the labels and cosines of its nearest documents, best first.

        A query with a zero vector finds nothing, and a document with one is never found.

        Args:
            queries: A list of texts, each a string or a list of tokens.
            topn: How many documents to return for each.
        """
        check_count("topn", topn)
        count = min(topn, len(self) - len(self._empty))
        found = []
        for block in in_blocks(self._unit_vectors(queries), len(self)):
            cosines = (block @ self.vectors.T).clip(-1, 1)
            cosines[:, self._empty] = -np.inf
            for query, scores in zip(block, cosines, strict=True):
                rows = best(scores, count if query.any() else 0)
                found.append([(self.labels[row], float(scores[row])) for row in rows])
        return found

    def scores(self, queries: Iterable[Text]) -> np.ndarray:
        """Every cosine, `[queries, documents]`, such as to add to another ranker's scores.

        Args:
            queries: A list of texts, each a string or a list of tokens.
        """
        return self._unit_vectors(queries) @ self.vectors.T

    def __len__(self) -> int:
        return len(self.labels)

    def __repr__(self) -> str:
        return f"<Index of {len(self):,} documents, {self.encoder.dimension:,} dimensions>"

    def _unit_vectors(self, queries: Iterable[Text]) -> np.ndarray:
        given = queries if is_corpus(queries) else each_text(queries, "queries")
        return unit_rows(self.encoder.encode(given))


def checked_labels(labels: Iterable[Any] | None, documents: Any, count: int) -> list[Any]:
    if labels is None and is_corpus(documents):
        labels = documents.labels
    elif labels is None:
        labels = documents.index if hasattr(documents, "iloc") else range(count)
    if isinstance(labels, str | bytes) or not isinstance(labels, Iterable):
        raise InputError(
            f"`labels` must be a list, one for each document. Received: {labels!r:.60}."
        )
    listed = labels.tolist() if hasattr(labels, "tolist") else list(labels)
    if len(listed) != count:
        raise InputError(f"There are {count:,} documents, but {len(listed):,} labels.")
    return listed
