"""Collocations that are stored as one word, such as `new_york`."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import compress, count, pairwise
from typing import Self

JOINER = "_"


@dataclass(frozen=True, repr=False)
class Phrases:
    """Pairs of stored words. Where two overlap, the left one is joined."""

    pairs: frozenset[tuple[str, str]] = frozenset()

    @classmethod
    def from_list(cls, pairs: Iterable[Sequence[str]]) -> Self:
        return cls(frozenset((first, second) for first, second in pairs))

    def to_list(self) -> list[list[str]]:
        return sorted(map(list, self.pairs))

    def __len__(self) -> int:
        return len(self.pairs)

    def join(self, words: list[str], heads: list[int] | None = None) -> None:
        """Puts each phrase in the place of one of its words, and "" in that of the other.

        With a tree, the phrase takes the second word's place if the first depends on that word.
        """
        free = 0
        for at in list(compress(count(), map(self.pairs.__contains__, pairwise(words)))):
            if at >= free:
                phrase = words[at] + JOINER + words[at + 1]
                words[at : at + 2] = ("", phrase) if heads and heads[at] == at + 1 else (phrase, "")
                free = at + 2
