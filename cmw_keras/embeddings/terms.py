"""The terms of `cmw_text`, which are words and their prefixes, and texts as bags of them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import repeat

import numpy as np
from scipy import sparse


def prefixes_of(word: str, lengths: Sequence[int]) -> Iterator[str]:
    return (word[:length] for length in lengths if length <= len(word))


class Terms:
    """Numbers the terms that have a row: first the words, then the prefixes.

    Args:
        lengths: Those of the prefixes.
    """

    def __init__(
        self, words: Sequence[str], prefixes: Sequence[str], lengths: Sequence[int]
    ) -> None:
        self.words, self.prefixes, self.lengths = words, prefixes, lengths
        self.word_rows = dict(zip(words, range(len(words)), strict=True))
        self._prefix_rows = dict(zip(prefixes, range(len(words), len(self)), strict=True))

    def __len__(self) -> int:
        return len(self.words) + len(self.prefixes)

    def rows(self, words: Sequence[str]) -> np.ndarray:
        """int32 `[words, 1 + lengths]`: each word's own row and its prefixes', or -1."""
        columns = [map(self.word_rows.get, words, repeat(-1))]
        for length in self.lengths:
            starts = [word[:length] if length <= len(word) else "" for word in words]
            columns.append(map(self._prefix_rows.get, starts, repeat(-1)))
        return np.stack([np.fromiter(column, np.int32, len(words)) for column in columns], axis=1)

    def factors(self) -> np.ndarray:
        """A short word stands in for the prefixes that it lacks, so all words weigh alike."""
        lengths = np.fromiter(map(len, self.words), int, len(self.words))
        lacking = (lengths[:, None] < np.array(self.lengths, int)).sum(axis=1)
        return np.sqrt(1 + np.pad(lacking, (0, len(self.prefixes)))).astype(np.float32)


def idf(passage_counts: np.ndarray, passages: float) -> np.ndarray:
    """Inverse document frequency. A term that was never seen counts as if it was seen once."""
    seen = np.maximum(passage_counts, min(1, passages)).astype(float)
    return np.log((1 + passages) / (0.5 + seen)).astype(np.float32)


@dataclass(frozen=True, eq=False)
class TermCounts:
    """One entry for each term in each text, sorted by term and then by text.

    Attributes:
        terms, texts, counts: `[entries]`.
        firsts: `[entries]`, the position in the text of the term's first token.
        shape: The numbers of texts and of terms.
    """

    terms: np.ndarray
    texts: np.ndarray
    counts: np.ndarray
    firsts: np.ndarray
    shape: tuple[int, int]

    def log_counts(self) -> np.ndarray:
        return 1 + np.log(self.counts, dtype=np.float32)

    def matrix(self, values: np.ndarray) -> sparse.csc_array:
        """`[texts, terms]`, with one of the values at each entry."""
        ends = np.cumsum(np.bincount(self.terms, minlength=self.shape[1]), dtype=np.int32)
        return sparse.csc_array((values, self.texts, np.pad(ends, (1, 0))), self.shape)


def count_terms(
    terms: np.ndarray, offsets: np.ndarray, size: int, repeats: np.ndarray | None = None
) -> TermCounts:
    """Counts from each token's `terms`, `[tokens, k]`, which are below `size` or else -1.

    Text `i` has the tokens from `offsets[i]` to `offsets[i + 1]`. `repeats` is that of `Tokens`.
    """
    width, shape = terms.shape[1], (len(offsets) - 1, size)
    places = np.flatnonzero(terms.ravel() >= 0).astype(np.int32)
    starts = np.searchsorted(places, offsets * width).astype(np.int32)
    # Transposing sorts in linear time, and leaves a term's tokens in their order.
    by_term = sparse.csr_array((places, terms.ravel()[places], starts), shape).tocsc()
    texts = by_term.indices
    columns = np.repeat(np.arange(size, dtype=np.int32), np.diff(by_term.indptr))
    is_first = np.ones(len(texts), bool)
    is_first[1:] = (texts[1:] != texts[:-1]) | (columns[1:] != columns[:-1])
    entries = np.flatnonzero(is_first)
    firsts = by_term.data[entries] // width - offsets[texts[entries]]
    if repeats is None:
        counts = np.diff(entries, append=len(texts))
    else:
        counts = np.add.reduceat(repeats[by_term.data // width], entries)
    return TermCounts(columns[entries], texts[entries], counts, firsts, shape)
