"""Finding the known words that are spelled like a string, for thousands of strings at once.

Everything is an array operation on hashes, so an index of 100,000 words is built in tens of
milliseconds and need not be stored. A false match, which is rare, only adds a candidate.
"""

from collections.abc import Sequence

import numpy as np
from rapidfuzz.distance import OSA
from rapidfuzz.process import cpdist

from cmw_keras.ragged import ranges

MAX_WORDS = 1 << 18  # The vocabulary's first words, which are all that is searched.
MAX_MATCHES = 64  # of one hash, the commonest words first
MAX_EDITS = 3
REACH = 8  # How many words on each side of a string are looked at, in alphabetical order.

# `[pairs]` of a string's place among those asked about, and `[pairs]` of a known word's row.
Pairs = tuple[np.ndarray, np.ndarray]

_ROW_BITS = np.uint64(MAX_WORDS - 1)  # A key is a hash, with a row in its low bits.
_BASE = 0x9E3779B97F4A7C15  # It is odd, so it has an inverse.
_INVERSE = pow(_BASE, -1, 1 << 64)


class Strings:
    """Strings, none empty, in lower case as one array, with a polynomial hash of their parts.

    Attributes:
        owners, positions: `[characters]`: each one's string, and its place in that string.
        whole: `[strings]`, each one's hash.
        before: `[characters]`, the hash of the part of its string that is before each.
    """

    def __init__(self, strings: Sequence[str]) -> None:
        if (joined := "".join(strings)) != joined.lower():
            strings = [string.lower() for string in strings]
            joined = "".join(strings)
        self.strings = np.array(strings, object)
        self.codes = np.frombuffer(joined.encode("utf-32-le", "surrogatepass"), "<u4")
        self.lengths = np.fromiter(map(len, strings), np.int32, len(strings))
        self.starts = np.cumsum(self.lengths, dtype=np.int32) - self.lengths
        self.owners = np.repeat(np.arange(len(strings), dtype=np.int32), self.lengths)
        self.positions = np.arange(len(self.codes), dtype=np.int32)
        self.positions -= np.repeat(self.starts, self.lengths)
        self._terms = self._powers(_BASE)[1:][self.positions]
        self._terms *= self.codes + 1
        self.whole = np.add.reduceat(self._terms, self.starts)
        self.before = np.cumsum(self._terms)
        self.before -= self._terms
        self.before -= np.repeat(self.before[self.starts], self.lengths)

    def from_each(self) -> np.ndarray:
        """`[characters]`, the hash of the part of its string that starts at each."""
        return (self.whole[self.owners] - self.before) * self._powers(_INVERSE)[self.positions]

    def without_each(self) -> np.ndarray:
        """`[characters]`, the hash of its string with each left out."""
        hashes = np.repeat(self.whole, self.lengths)  # In place, since new pages take longest.
        hashes -= self.before
        hashes -= self._terms
        hashes *= np.uint64(_INVERSE)
        hashes += self.before
        return hashes

    def character_sets(self) -> np.ndarray:
        """`[strings]`, with a bit for each character. Different characters may share one."""
        return np.bitwise_or.reduceat(np.uint32(1) << (self.codes & 31), self.starts)

    def sort_keys(self, backwards: bool) -> np.ndarray:
        """A byte for each of the first or last 8 characters, so that like ones sort together."""
        padded = np.zeros(len(self.codes) + 16, np.uint8)
        padded[8:-8] = self.codes.astype(np.uint8)
        # The 8 bytes from each place on, as one integer.
        windows = np.ndarray(len(padded) - 7, "<u8" if backwards else ">u8", padded, strides=1)
        keys = windows[self.starts + (self.lengths if backwards else 8)]
        beyond = (8 * np.maximum(8 - self.lengths, 0)).astype(np.uint64)
        return keys >> beyond << beyond

    def _powers(self, base: int) -> np.ndarray:
        return np.cumprod(np.array([1] + [base] * int(self.lengths.max()), np.uint64))


class SpellingIndex:
    """Known words, looked up by spelling without regard to case."""

    def __init__(self, words: Sequence[str]) -> None:
        known = Strings(words[:MAX_WORDS])
        self.words, self.lengths = known.strings, known.lengths
        self._codes, self._starts = known.codes, known.starts
        self._character_sets = known.character_sets()
        rows = np.arange(len(self.words), dtype=np.uint64)
        self._whole = np.sort(known.whole & ~_ROW_BITS | rows)
        shortened = known.without_each()
        shortened &= ~_ROW_BITS
        shortened |= known.owners.view(np.uint32)
        self._shortened = np.concatenate([shortened, self._whole])
        self._shortened.sort()
        keys = [known.sort_keys(backwards) for backwards in (False, True)]
        self._orders = [np.argsort(one, kind="stable") for one in keys]
        self._sorted_keys = [one[order] for one, order in zip(keys, self._orders, strict=True)]

    def nearest(self, words: Sequence[str]) -> np.ndarray:
        """The row of the commonest word among those fewest edits from each string, or else -1."""
        strings = Strings(words)
        alike = (self.alike(strings, backwards, 1) for backwards in (False, True))
        owners, rows, edits = self.few_edits_away(strings, *alike)
        order = np.lexsort([rows, edits, owners])
        found, firsts = np.unique(owners[order], return_index=True)
        nearest = np.full(len(words), -1)
        nearest[found] = rows[order[firsts]]
        return nearest

    def few_edits_away(self, strings: Strings, *others: Pairs) -> tuple[np.ndarray, ...]:
        """Pairs in which most of the string is unchanged, and their numbers of edits.

        Every word within one edit is found as in SymSpell: each side drops a character, or none,
        and they are then equal. Words further away are mostly found among the `others`.
        """
        hashes = np.concatenate([strings.whole, strings.without_each()])
        owners = np.concatenate([np.arange(len(strings.whole)), strings.owners])
        found, rows = _matches(self._shortened, hashes)
        owners, rows = map(np.concatenate, zip((owners[found], rows), *others, strict=True))
        allowed = np.minimum((strings.lengths - 1) // 2, MAX_EDITS)
        possible = abs(strings.lengths[owners] - self.lengths[rows]) <= allowed[owners]
        pairs = np.sort((owners * MAX_WORDS + rows)[possible])
        owners, rows = np.divmod(pairs[np.diff(pairs, prepend=-1) > 0], MAX_WORDS)
        # Each character that only one side has takes an edit. That rules most pairs out cheaply.
        asked, known = strings.character_sets()[owners], self._character_sets[rows]
        least = np.maximum(np.bitwise_count(asked & ~known), np.bitwise_count(known & ~asked))
        owners, rows = owners[least <= allowed[owners]], rows[least <= allowed[owners]]
        left, right = strings.strings[owners].tolist(), self.words[rows].tolist()
        edits = cpdist(left, right, scorer=OSA.distance, dtype=np.int32)
        near = edits <= allowed[owners]
        return owners[near], rows[near], edits[near]

    def at_either_end(self, strings: Strings, shortest: int) -> tuple[Pairs, Pairs]:
        """The words that each string starts with, and those that it ends with.

        They have `shortest` characters or more, but in Chinese, Japanese or Korean one is enough.
        """
        wide = ((strings.codes >= 0x2E80) & (strings.codes < 0xD7B0))[strings.starts]
        least = np.where(wide, 1, shortest)[strings.owners]
        rest = strings.lengths[strings.owners] - strings.positions
        sides = []
        for hashes, lengths in (strings.before, strings.positions), (strings.from_each(), rest):
            long = np.flatnonzero(lengths >= least)
            found, rows = _matches(self._whole, hashes[long])
            sides.append((strings.owners[long[found]], rows))
        return sides[0], sides[1]

    def alike(self, strings: Strings, backwards: bool, shortest: int) -> Pairs:
        """Neighbours in alphabetical order that share a start, or `backwards`, an end."""
        asked, known = strings.sort_keys(backwards), self._sorted_keys[backwards]
        width = min(2 * REACH, len(known))
        firsts = (np.searchsorted(known, asked) - REACH).clip(0, len(known) - width)
        places = firsts[:, None] + np.arange(width)
        close = (known[places] ^ asked[:, None]) >> np.uint64(64 - 8 * shortest) == 0
        return np.nonzero(close)[0], self._orders[backwards][places[close]]

    def shared(self, strings: Strings, pairs: Pairs, backwards: bool) -> np.ndarray:
        """How many characters each pair has in common at its start, or `backwards`, its end."""
        owners, rows = pairs
        asked, known, step = strings.starts[owners], self._starts[rows], -1 if backwards else 1
        if backwards:
            asked, known = asked + strings.lengths[owners] - 1, known + self.lengths[rows] - 1
        most = np.minimum(strings.lengths[owners], self.lengths[rows])
        counts, going, length = np.zeros(len(rows), np.int32), np.arange(len(rows)), 0
        while len(going):
            offset, length = step * length, length + 1
            going = going[
                strings.codes[asked[going] + offset] == self._codes[known[going] + offset]
            ]
            counts[going] = length
            going = going[most[going] > length]
        return counts


def _matches(keys: np.ndarray, hashes: np.ndarray) -> Pairs:
    order = np.argsort(hashes)  # which makes the searches several times faster
    firsts = np.searchsorted(keys, hashes[order] & ~_ROW_BITS)
    present = (keys.take(firsts, mode="clip") ^ hashes[order]) <= _ROW_BITS
    order, firsts = order[present], firsts[present]
    counts = np.searchsorted(keys, hashes[order] | _ROW_BITS, "right") - firsts
    counts = np.minimum(counts, MAX_MATCHES)
    return np.repeat(order, counts), (keys[ranges(firsts, counts)] & _ROW_BITS).astype(np.int64)
