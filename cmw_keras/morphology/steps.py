"""The ways in which a word list lets strings be taken apart."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields
from enum import IntEnum
from itertools import islice
from typing import Self

import numpy as np

from cmw_keras.morphology.trie import HeadsAndTails, Tally, Trie, joined

MAX_SUFFIX, MAX_PREFIX = 7, 5
MIN_STEM, MIN_WORD = 2, 3  # before a suffix; after a prefix, in a compound, or with a change
MIN_SUFFIX_WORDS = 5  # that are another word of at least 4 letters with that suffix


class Kind(IntEnum):
    SUFFIX = 0  # walk + ed
    CHANGE = 1  # citi + es, from city
    COMPOUND = 2  # walk + way
    PREFIX = 3  # un + walked


@dataclass
class CandidateSteps:
    """Candidates, one a row, in order of their nodes. Each cuts `node` after `head`.

    Attributes:
        word: The listed word that the step uses: the head before its change, or the tail of a
            compound or prefix. A plain suffix has none.
        affix: The key of the suffix or the prefix.
        context: The last letter of a suffix's head.
        change: The key of a change together with the suffix's first letter.
    """

    node: np.ndarray
    head: np.ndarray
    kind: np.ndarray
    word: np.ndarray
    affix: np.ndarray
    context: np.ndarray
    change: np.ndarray

    def __getitem__(self, rows: np.ndarray) -> Self:
        return type(self)(*(getattr(self, each.name)[rows] for each in fields(self)))


class WordList:
    """Counted words, of which `trie` is made. In arrays, the row after the last means no word."""

    def __init__(self, counts: Mapping[str, int], trie: Trie) -> None:
        self.words = sorted(counts, key=counts.__getitem__, reverse=True)
        self.counts = np.array([*map(counts.__getitem__, self.words), 0], float)
        self.none = len(self.words)
        nodes = np.array([trie.nodes[word] for word in self.words], int)
        self.lengths = np.append(trie.lengths[nodes], 0)
        self._last_letters = np.append(trie.letters[nodes], np.uint64(0))
        rows = np.arange(self.none)
        self._by_key = _Index(trie.keys[nodes], rows, self.none)
        # The two commonest words that a string makes with one more letter.
        stubs = trie.keys[trie.shorter[nodes]]
        commonest = _Index(stubs, rows, self.none)
        rest = commonest[stubs] != rows
        self._by_stub = commonest, _Index(stubs[rest], rows[rest], self.none)
        self._suffixes = self._common_suffixes(trie)

    def allow_suffixes(self, suffixes: Tally) -> None:
        """Makes `steps` take off these suffixes, in place of those that the list itself shows."""
        self._suffixes = suffixes

    def rows_of(self, trie: Trie) -> np.ndarray:
        return self._by_key[trie.keys]

    def steps(self, trie: Trie) -> CandidateSteps:
        found = [_block(trie, Kind.SUFFIX, np.zeros(0, int), np.zeros(0, int), 0, 0)]
        changes = self._changes(trie)
        for split in trie.splits():
            if split.length <= MAX_SUFFIX:
                found += self._suffix_steps(trie, split, changes)
            if split.length >= MIN_WORD:
                found += self._word_steps(trie, split)
        steps = CandidateSteps(*map(np.concatenate, zip(*found, strict=True)))
        return steps[np.argsort(steps.node, kind="stable")]

    def _suffix_steps(
        self, trie: Trie, split: HeadsAndTails, changes: list[tuple[np.ndarray, np.ndarray]]
    ) -> Iterator[list[np.ndarray]]:
        common = self._suffixes.rows(split.tails) != self._suffixes.missing
        kept = np.flatnonzero(common & (trie.lengths[split.heads] >= MIN_STEM))
        nodes, heads, tails, firsts = (column[kept] for column in split[1:])
        yield _block(trie, Kind.SUFFIX, nodes, heads, self.none, tails)
        for words, keys in changes:
            word = words[heads]
            at = np.flatnonzero((word != self.none) & (self.lengths[word] < trie.lengths[nodes]))
            change = joined(keys[heads[at]], firsts[at])
            yield _block(trie, Kind.CHANGE, nodes[at], heads[at], word[at], tails[at], change)

    def _word_steps(self, trie: Trie, split: HeadsAndTails) -> Iterator[list[np.ndarray]]:
        words = self._by_key[split.tails]
        kept = np.flatnonzero(words != self.none)
        nodes, heads, words = split.nodes[kept], split.heads[kept], words[kept]
        at = trie.lengths[heads] >= MIN_WORD
        yield _block(trie, Kind.COMPOUND, nodes[at], heads[at], words[at], 0)
        at = trie.lengths[heads] <= MAX_PREFIX
        yield _block(trie, Kind.PREFIX, nodes[at], heads[at], words[at], trie.keys[heads[at]])

    def _changes(self, trie: Trie) -> list[tuple[np.ndarray, np.ndarray]]:
        """For each kind of change: the far commoner word that a node may stand for, and a key."""
        word_rows = self.rows_of(trie)
        added, second = (index[trie.keys] for index in self._by_stub)
        replaced = added[trie.shorter]
        doubled = np.where(
            trie.letters == trie.letters[trie.shorter], word_rows[trie.shorter], self.none
        )
        changes = [
            (added, self._last_letters[added]),  # us + ing
            (second, self._last_letters[second]),
            (replaced, joined(trie.letters, self._last_letters[replaced])),  # citi + es
            (doubled, np.zeros_like(trie.letters)),  # runn + ing
        ]
        least = np.where(trie.lengths >= MIN_WORD, 2 * self.counts[word_rows], np.inf)
        return [(np.where(self.counts[to] > least, to, self.none), keys) for to, keys in changes]

    def _common_suffixes(self, trie: Trie) -> Tally:
        tails = [np.zeros(0, np.uint64)]
        is_word = self.rows_of(trie) != self.none
        for _, nodes, heads, keys, _ in islice(trie.splits(), MAX_SUFFIX):
            tails.append(keys[is_word[nodes] & is_word[heads] & (trie.lengths[heads] >= 4)])
        keys, counts = np.unique(np.concatenate(tails), return_counts=True)
        return Tally(keys[counts >= MIN_SUFFIX_WORDS])


def _block(
    trie: Trie,
    kind: Kind,
    nodes: np.ndarray,
    heads: np.ndarray,
    word: np.ndarray | int,
    affix: np.ndarray | int,
    change: np.ndarray | int = 0,
) -> list[np.ndarray]:
    """The columns of `CandidateSteps`, for some steps of one kind."""
    rows = [np.full(len(nodes), column, np.int64) for column in (nodes, heads, kind, word)]
    keys = (affix, trie.letters[heads], change)
    return rows + [np.full(len(nodes), column, np.uint64) for column in keys]


class _Index:
    """Maps a key to the least of the rows that have it."""

    def __init__(self, keys: np.ndarray, rows: np.ndarray, none: int) -> None:
        self._tally = Tally(keys)
        self._rows = np.full(len(self._tally.counts), none)
        np.minimum.at(self._rows, self._tally.rows(keys), rows)

    def __getitem__(self, keys: np.ndarray) -> np.ndarray:
        return self._rows[self._tally.rows(keys)]
