"""Finds productive suffixes in a word list. Prefixes are the suffixes of the reversed words."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import NamedTuple

MIN_STEM = 3
MAX_AFFIX = 8
LONG_STEM = 9  # Longer stems share this length's chance.
MIN_PARENT_SHARE = 0.05  # A parent is at least this frequent, relative to its child.
UNCHANGED = ""


class Suffix(NamedTuple):
    """`excess` counts the words with a parent, less those expected by chance, for each change."""

    reliability: float
    excess: dict[str, float]


class Suffixes:
    """A list's productive suffixes. A word's parent is the word left when a suffix comes off.

    Args:
        counts: Each word's frequency.
        changes: Whether a parent's last letter may differ, as in `using` and `cities`.
    """

    def __init__(self, counts: Mapping[str, int], *, changes: bool) -> None:
        self.counts, self._changes = counts, changes
        by_suffix: dict[str, list[str]] = defaultdict(list)
        for word in counts:
            for gap in self.gaps(word):
                by_suffix[word[gap:]].append(word)

        self._tried: Counter[int] = Counter()
        self._found: Counter[tuple[str, int]] = Counter()
        self.suffixes: dict[str, Suffix] = {}
        # Chance is how often a stem of some length has a parent, whatever comes after it.
        seen = {suffix: self._tally(suffix, words) for suffix, words in by_suffix.items()}
        for suffix, found in seen.items():
            if found[UNCHANGED] >= 3:
                self._judge(suffix, by_suffix[suffix], found)

    @staticmethod
    def gaps(word: str) -> range:
        return range(max(MIN_STEM, len(word) - MAX_AFFIX), len(word))

    def chance(self, length: int, change: str = UNCHANGED) -> float:
        length = min(length, LONG_STEM)
        return (self._found[change, length] + 1) / (self._tried[length] + 2)

    def parents(self, word: str, gap: int) -> Iterator[tuple[str, str]]:
        """Each parent, after a name for the change that leads to it from `word[:gap]`."""
        stem, least = word[:gap], MIN_PARENT_SHARE * self.counts.get(word, 1)
        if self.counts.get(stem, 0) >= least:
            yield UNCHANGED, stem
        elif self._changes:
            changed = [(f"+{other[-1]}", other) for other in self._longer.get(stem, ())]
            changed += [(stem[-1] + other[-1], other) for other in self._longer.get(stem[:-1], ())]
            if stem[-1] == stem[-2]:
                changed.append(("-", stem[:-1]))
            for change, other in changed:
                if other != word and self.counts.get(other, 0) >= least:
                    yield change, other

    @cached_property
    def _longer(self) -> dict[str, list[str]]:
        """The words that each string makes with one more letter."""
        longer = defaultdict(list)
        for word in self.counts:
            longer[word[:-1]].append(word)
        return longer

    def _tally(self, suffix: str, words: list[str]) -> Counter[str]:
        found: Counter[str] = Counter()
        for word in words:
            gap = len(word) - len(suffix)
            self._tried[min(gap, LONG_STEM)] += 1
            for change, _ in self.parents(word, gap):
                found[change] += 1
                self._found[change, min(gap, LONG_STEM)] += 1
        return found

    def _judge(self, suffix: str, words: list[str], found: Counter[str]) -> None:
        """Keeps the suffix, and each change, if it has two standard errors more than chance."""
        lengths = Counter(len(word) - len(suffix) for word in words)
        expected = {
            change: sum(count * self.chance(length, change) for length, count in lengths.items())
            for change in found
        }
        excess = {
            change: beyond
            for change, count in found.items()
            if (beyond := count - expected[change] - 2 * math.sqrt(count)) > 0
        }
        if UNCHANGED in excess:
            reliability = excess[UNCHANGED] / (len(words) - expected[UNCHANGED] + 10)
            self.suffixes[suffix] = Suffix(reliability, excess)
