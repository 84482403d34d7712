"""The characters that a model reads."""

from collections import Counter
from collections.abc import Iterable
from typing import Self

import numpy as np

PADDING, BOUNDARY, UNKNOWN = 0, 1, 2
RESERVED = 3


class Alphabet:
    """Maps characters to ids, after the three reserved ones. The space is always known."""

    def __init__(self, characters: str) -> None:
        self.characters = characters
        codes = _code_points(characters)
        self._ids = np.full(int(codes.max(initial=0)) + 2, UNKNOWN, np.int32)
        self._ids[codes] = RESERVED + np.arange(len(codes))

    @classmethod
    def from_counts(cls, words: Iterable[str], counts: Iterable[int], limit: int) -> Self:
        """Keeps the `limit` most frequent characters."""
        totals: Counter[str] = Counter()
        for word, count in zip(words, counts, strict=True):
            for character in word:
                totals[character] += int(count)
        del totals[" "]
        return cls(" " + "".join(character for character, _ in totals.most_common(limit - 1)))

    def __len__(self) -> int:
        return RESERVED + len(self.characters)

    def encode(self, text: str) -> np.ndarray:
        """Returns each character's id, which is `UNKNOWN` outside the alphabet."""
        return self._ids.take(_code_points(text), mode="clip")

    def decode(self, ids: Iterable[int]) -> str:
        return "".join(self.characters[number - RESERVED] for number in ids)


def _code_points(text: str) -> np.ndarray:
    return np.frombuffer(text.encode("utf-32-le", "surrogatepass"), "<u4").astype(np.int64)
