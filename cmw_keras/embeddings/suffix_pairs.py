"""Pairs of words that differ only in their endings, such as `city` and `cities`."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cmw_keras.ragged import ranges

LONGEST_ADDED, LONGEST_REMOVED = 6, 2  # characters
SHORTEST_STEM = 2  # and one more where an ending is removed
MOST_BASES = 32  # of one stem, the commonest. It keeps the pairs in proportion to the words.
LEAST_PAIRS = 8  # of a rule
# Digits are no suffixes, and a name's possessive would crowd out the name itself as a neighbour.
_LEFT_OUT = re.compile(r"[\d'’]")


class SuffixPairs(NamedTuple):
    """`[pairs]` each: the rows of two words, and the number of the rule, such as `y` to `ies`."""

    bases: np.ndarray
    derived: np.ndarray
    rules: np.ndarray


def suffix_pairs(words: Sequence[str]) -> SuffixPairs:
    """Judges by spelling alone, so it also pairs `corn` with `corner`."""
    stems: dict[str, int] = {}
    endings: dict[str, int] = {}
    usable = [(row, word) for row, word in enumerate(words) if not _LEFT_OUT.search(word)]
    bases = [
        (row, stems.setdefault(word[:at], len(stems)), endings.setdefault(word[at:], len(endings)))
        for row, word in usable
        for at in range(len(word) - LONGEST_REMOVED, len(word) + 1)
        if at >= SHORTEST_STEM + (at < len(word))
    ]
    derived = [
        (row, stem, endings.setdefault(word[at:], len(endings)))
        for row, word in usable
        for at in range(max(SHORTEST_STEM, len(word) - LONGEST_ADDED), len(word))
        if (stem := stems.get(word[:at])) is not None
    ]
    base, other = _with_same_stem(*(np.array(one, int).reshape(-1, 3) for one in (bases, derived)))
    removed, added = base[:, 2], other[:, 2]

    # Each pair counts once: cut where the words begin to differ, and the shorter ending first.
    ranks = np.argsort([endings[one] for one in sorted(endings, key=lambda e: (len(e), e))])
    initials = np.array([ending[:1] for ending in endings], "U1")
    once = (ranks[removed] < ranks[added]) & (initials[removed] != initials[added])
    keys = (removed * len(endings) + added)[once]
    _, rules, sizes = np.unique(keys, return_inverse=True, return_counts=True)
    common = sizes[rules] >= LEAST_PAIRS
    rules = np.unique(rules[common], return_inverse=True)[1]
    return SuffixPairs(base[once, 0][common], other[once, 0][common], rules)


def _with_same_stem(bases: np.ndarray, derived: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Joins two tables of word, stem and ending on the stem."""
    bases = bases[np.argsort(bases[:, 1], kind="stable")]
    starts, stops = (bases[:, 1].searchsorted(derived[:, 1], side) for side in ("left", "right"))
    sizes = np.minimum(stops - starts, MOST_BASES)
    return bases[ranges(starts, sizes)], derived.repeat(sizes, axis=0)
