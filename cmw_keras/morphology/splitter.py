"""A lexicon with or without a boundary head, as a model keeps and saves it."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, Self

import numpy as np

from cmw_keras.errors import InputError
from cmw_keras.morphology.derivations import Derivations
from cmw_keras.morphology.head import BoundaryHead
from cmw_keras.morphology.lexicon import Lexicon, Weights

VERSION = 2


class CharacterModel(Protocol):
    def features(self, words: Sequence[str]) -> Iterable[np.ndarray]:
        """Each word's `gap_features`."""

    def entropies(self, words: Sequence[str]) -> np.ndarray:
        """That of the next character after each character, for all words in one array."""


@dataclass(frozen=True)
class MorphSegmenter:
    """Without a head, version 1 cuts by the lexicon's fixed scores, and 2 by its grammar."""

    lexicon: Lexicon
    head: BoundaryHead | None = None
    version: int = VERSION

    @property
    def name(self) -> str:
        return "supervised" if self.head else "lexicon"

    def cuts(self, word: str, features: np.ndarray) -> set[int]:
        """By the head, or else by the fixed scores."""
        return (self.head or self.lexicon).cuts(word, features)

    def cuts_of(self, words: Sequence[str], characters: CharacterModel) -> list[set[int]]:
        if self.head or self.version == 1:
            return list(map(self.cuts, words, characters.features(words)))
        return list(map(Derivations(self.lexicon.grammar, words, characters.entropies).cuts, words))

    def stems_of(self, words: Sequence[str], characters: CharacterModel) -> Iterator[list[str]]:
        """Each word's roots and affixes. A head knows only cuts, so it has no say."""
        if self.version == 1:
            return map(self.lexicon.stems, words, characters.features(words))
        return map(Derivations(self.lexicon.grammar, words, characters.entropies).stems, words)

    def to_dict(self) -> dict[str, Any]:
        return {
            "version": self.version,
            "counts": self.lexicon.counts,
            "weights": self.lexicon.weights._asdict(),
            "head": self.head and self.head.weights,
        }

    @classmethod
    def from_dict(cls, content: dict[str, Any]) -> Self:
        if (version := content.get("version", 1)) > VERSION:
            raise InputError(f"The model's splitter has version {version}. Upgrade cmw_keras.")
        lexicon = Lexicon(content["counts"], Weights(**content["weights"]))
        head = None if content["head"] is None else BoundaryHead(lexicon, content["head"])
        return cls(lexicon, head, version)
