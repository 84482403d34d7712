"""Passages' term counts in a SciPy sparse matrix, and their BM25 scores.

docs/benchmarks/search.md measures this against bm25s and tantivy.
"""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import IO, NamedTuple, Self

import numpy as np
from scipy import sparse
from xxhash import xxh3_64_intdigest

from cmw_keras.embeddings.pooling import Tokens
from cmw_keras.ragged import offsets_of, ranges
from cmw_keras.search.analysis import Analyzer, as_written, runs_of, without_accents
from cmw_keras.text.tokens import MAX_WORD_CHARACTERS

K1, B = 0.9, 0.4  # Anserini's defaults
AS_WRITTEN_WEIGHT = 0.25  # of a match that also has the query's accents, beside that of its stem

_ARRAYS = ("terms", "lengths", "starts", "passages", "counts")
_TERMS_AT_ONCE = 1 << 14


class Postings(NamedTuple):
    """The passages that have a term, in order, and how often each has it."""

    passages: np.ndarray
    counts: np.ndarray


@dataclass(frozen=True, eq=False)
class Keywords:
    """Counts, and not scores, so that adding or removing passages changes no other's entries.

    Attributes:
        terms: Each term's 64-bit hash, in rising order. Unlike a dict, these need no loading.
        counts: uint8 `[passages, terms]`.
        lengths: `[passages]`, the sums of the counts.
    """

    terms: np.ndarray
    counts: sparse.csc_array
    lengths: np.ndarray

    @classmethod
    def of(cls, texts: Iterable[str], analyzer: Analyzer) -> Self:
        runs = Tokens.of(map(runs_of, texts))
        tokens = runs.expanded(Tokens.of(map(analyzer.document_terms, runs.words)))
        hashes = np.fromiter(map(_hash, tokens.words), np.uint64, len(tokens.words))
        terms, columns = np.unique(hashes, return_inverse=True)
        counts = tokens.counts()
        entries = (
            counts.data.clip(max=255).astype(np.uint8),
            columns[counts.indices].astype(np.int32),
            counts.indptr.astype(np.int32),
        )
        matrix = sparse.csr_array(entries, (len(tokens), len(terms))).tocsc()
        return cls(terms, matrix, np.diff(tokens.offsets).astype(np.int32))

    @classmethod
    def joined(cls, parts: "list[Self] | SpooledParts") -> Self:
        """The passages of one part after another's. SciPy's stacking would copy them thrice."""
        terms = np.unique(np.concatenate([part.terms for part in parts]))
        sizes = np.zeros(len(terms), np.int64)
        for part in parts:
            sizes[terms.searchsorted(part.terms)] += np.diff(part.counts.indptr)
        starts = offsets_of(sizes).astype(sparse.get_index_dtype(maxval=sizes.sum()))
        passages, counts = np.empty(starts[-1], starts.dtype), np.empty(starts[-1], np.uint8)
        ends, total = starts[:-1].copy(), 0  # of each term's entries so far, and of the passages
        for part in parts:
            for first in range(0, len(part.terms), _TERMS_AT_ONCE):
                some = slice(first, first + _TERMS_AT_ONCE)
                block, columns = part.counts[:, some], terms.searchsorted(part.terms[some])
                places = ranges(ends[columns], np.diff(block.indptr))
                passages[places], counts[places] = block.indices + total, block.data
                ends[columns] += np.diff(block.indptr)
            total += len(part.lengths)
        matrix = sparse.csc_array((counts, passages, starts), (total, len(terms)))
        return cls(terms, matrix, np.concatenate([part.lengths for part in parts]))

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        entries = arrays["counts"], arrays["passages"], arrays["starts"]
        counts = sparse.csc_array(entries, (len(arrays["lengths"]), len(arrays["terms"])))
        counts.check_format()  # SciPy trusts indices unless asked, and would read past the arrays.
        return cls(arrays["terms"], counts, arrays["lengths"])

    def arrays(self) -> dict[str, np.ndarray]:
        counts = self.counts
        arrays = self.terms, self.lengths, counts.indptr, counts.indices, counts.data
        return dict(zip(_ARRAYS, arrays, strict=True))

    def only(self, passages: np.ndarray) -> Self:
        """Those of a boolean mask. No trace stays of a term that only the others had."""
        counts = self.counts[np.flatnonzero(passages)]
        used = np.flatnonzero(np.diff(counts.indptr))
        return type(self)(self.terms[used], counts[:, used], self.lengths[passages])

    def scores(self, query: str, analyzer: Analyzer) -> np.ndarray:
        """`[passages]`: BM25, as a share of the most that any passage could get for this query.

        A word that no passage has adds to that most, so a query about something else scores low.
        """
        scores, most = np.zeros(len(self.lengths), np.float32), 0.0
        for word, repeats in analyzer.query_words(query).items():
            for (passages, counts), weight in self._matches(word, analyzer):
                idf = math.log1p((len(scores) - len(passages) + 0.5) / (len(passages) + 0.5))
                weight *= repeats * idf
                shares = counts / (counts + self._half_scores_at.take(passages))
                np.add.at(scores, passages, shares * weight)
                most += weight
        return scores / (most or 1)

    @cached_property
    def _half_scores_at(self) -> np.ndarray:
        """`[passages]`: the count at which a term gets half of its weight."""
        mean = self.lengths.sum() / max(np.count_nonzero(self.lengths), 1)
        return (K1 * (1 - B + B * self.lengths / (mean or 1))).astype(np.float32)

    def _matches(self, word: str, analyzer: Analyzer) -> Iterator[tuple[Postings, float]]:
        """What a query's word finds, and with what weight. Its accents count, if any has them."""
        found = self._postings(analyzer.stem(word))
        if not len(found.passages):
            found = self._postings(analyzer.stem(without_accents(word)))
        if not len(found.passages) and len(word) > MAX_WORD_CHARACTERS:  # A corpus keeps no more.
            found = self._postings(analyzer.stem(word[:MAX_WORD_CHARACTERS]))
        yield found, 1.0
        if not word.isascii() and len((exact := self._postings(as_written(word))).passages):
            yield exact, AS_WRITTEN_WEIGHT

    def _postings(self, term: str) -> Postings:
        code, counts = np.uint64(_hash(term)), self.counts
        column = self.terms.searchsorted(code)
        is_known = column < len(self.terms) and self.terms[column] == code
        entries = slice(counts.indptr[column], counts.indptr[column + 1]) if is_known else slice(0)
        return Postings(counts.indices[entries], counts.data[entries])


class SpooledParts:
    """Parts that wait in a file, so that joining them takes only the memory of the result."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._count = file, 0

    def append(self, part: Keywords) -> None:
        for array in part.arrays().values():
            np.save(self._file, array)
        self._count += 1

    def __iter__(self) -> Iterator[Keywords]:
        self._file.seek(0)
        for _ in range(self._count):
            yield Keywords.from_arrays({name: np.load(self._file) for name in _ARRAYS})


def _hash(term: str) -> int:
    return xxh3_64_intdigest(term.encode())
