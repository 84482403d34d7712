"""The queries of `most_similar`, from the forms that gensim takes to one unit vector each."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from cmw_keras.errors import InputError
from cmw_keras.vectors.algebra import unit_rows

Term = str | np.ndarray
Terms = Term | Iterable[Term | tuple[Term, float]] | None  # as users give them
Query = list[tuple[Term, float]]


def weighted(terms: Terms, sign: float, key: Callable[[Any], Any]) -> Query:
    """Each term, and its weight times `sign`. `key` turns an integer token into its word."""
    if (terms := key(terms)) is None:
        return []
    if not isinstance(terms, Iterable):
        raise InputError(f"Expected words or vectors, not {terms!r}. Give a count as topn=.")
    if isinstance(terms, np.ndarray) and _holds_words(terms, key):
        terms = terms.tolist()
    if isinstance(terms, str) or (isinstance(terms, np.ndarray) and terms.ndim == 1):
        return [(terms, sign)]
    pairs = (term if isinstance(term, tuple) else (term, 1.0) for term in terms)
    return [(key(term), sign * float(weight)) for term, weight in pairs]


def _holds_words(array: np.ndarray, key: Callable[[Any], Any]) -> bool:
    kind = array.dtype.kind
    return kind in "OU" or (kind in "iu" and isinstance(key(0), str))


def unit_sums(queries: Sequence[Query], embed: Callable[[list[str]], np.ndarray]) -> np.ndarray:
    """Each query's weighted sum, at length 1. Words count at length 1, and vectors at their own."""
    words = list({term: None for query in queries for term, _ in query if isinstance(term, str)})
    units = unit_rows(embed(words))
    by_word, dimension = dict(zip(words, units, strict=True)), units.shape[1]
    sums = np.zeros((len(queries), dimension), np.float32)
    for total, query in zip(sums, queries, strict=True):
        for term, weight in query:
            vector = by_word[term] if isinstance(term, str) else _checked(term, dimension)
            total += weight * vector
    return unit_rows(sums)


def _checked(term: Term, dimension: int) -> np.ndarray:
    vector = np.asarray(term, np.float32)
    if vector.shape != (dimension,) or not np.isfinite(vector).all():
        raise InputError(
            f"A query must be a word or a vector of {dimension} finite numbers. "
            f"Received an array of shape {vector.shape}."
        )
    return vector
