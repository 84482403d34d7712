"""Vectors for strings outside the vocabulary, from the known words that are spelled like them."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy import sparse

from cmw_keras.embeddings.spellings import SpellingIndex, Strings
from cmw_keras.embeddings.tables import Table, product, row_norms

# A known word's weight, by how it resembles the string. See docs/models/cmw-joint.md.
EDIT_COST = 2.5  # Each edit after the first divides the weight by e to this power.
FREQUENCY_POWER = 0.2  # A common word is misspelt more often.
PART_WEIGHT = 0.5
SAME_START_WEIGHT, SAME_END_WEIGHT = 0.1, 0.06
SHORTEST_MATCH = 3  # characters

_WORDS_AT_ONCE = 1 << 13  # which bounds the memory for their candidates

Evidence = tuple[np.ndarray, np.ndarray, np.ndarray]  # strings, known words' rows, weights


class UnseenWords:
    """Embeds a string as a weighted mean of known words' directions, at a typical word's length.

    The mean is short if those words disagree or resemble the string little, and zero if none does.

    Args:
        words, counts: The known words, which have the first rows of `table`.
    """

    def __init__(self, words: Sequence[str], counts: np.ndarray, table: Table) -> None:
        self._table, self._index = table, SpellingIndex(words)
        self._priors = (counts / (5 * np.median(counts))) ** FREQUENCY_POWER
        norms = row_norms(table)[: len(words)]
        self._scales = np.divide(np.median(norms), norms, out=np.zeros_like(norms), where=norms > 0)

    def __call__(self, words: Sequence[str]) -> np.ndarray:
        """float32 `[words, dimension]`."""
        return product(self.weights(words), self._table)

    def weights(self, words: Sequence[str]) -> sparse.csr_array:
        """`[words, the table's rows]`: how much of each row is in each word's vector."""
        firsts = range(0, len(words), _WORDS_AT_ONCE)
        parts = [self._weights(words[at : at + _WORDS_AT_ONCE]) for at in firsts]
        return parts[0] if len(parts) == 1 else sparse.vstack(parts, format="csr")

    def _weights(self, words: Sequence[str]) -> sparse.csr_array:
        evidence = zip(*self._evidence(Strings(words)), strict=True)
        owners, rows, weights = map(np.concatenate, evidence)
        totals = np.maximum(np.bincount(owners, weights, len(words)), 1)
        weights = (weights / totals[owners] * self._scales[rows]).astype(np.float32)
        shape = (len(words), self._table.shape[0])
        return sparse.csr_array((weights, (owners, rows)), shape=shape)

    def _evidence(self, strings: Strings) -> Iterator[Evidence]:
        index = self._index
        starts, ends = (
            index.alike(strings, backwards, SHORTEST_MATCH) for backwards in (False, True)
        )

        # Misspellings: "recieve".
        owners, rows, edits = index.few_edits_away(strings, starts, ends)
        yield owners, rows, np.exp(-EDIT_COST * (edits - 1.0)) * self._priors[rows]

        # Derived words and compounds: "unhelpful", "slipstream".
        for owners, rows in index.at_either_end(strings, SHORTEST_MATCH):
            yield owners, rows, PART_WEIGHT * (index.lengths[rows] / strings.lengths[owners]) ** 2

        # Words of the same family, and words with the same ending.
        for (owners, rows), backwards, weight in (
            (starts, False, SAME_START_WEIGHT),
            (ends, True, SAME_END_WEIGHT),
        ):
            shared = index.shared(strings, (owners, rows), backwards)
            shares = shared**2 / (strings.lengths[owners] * index.lengths[rows])
            yield owners, rows, weight * shares * (shared >= SHORTEST_MATCH)
