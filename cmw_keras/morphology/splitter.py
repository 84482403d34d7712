"""A lexicon with or without a boundary head, as a model keeps and saves it."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Protocol, Self

import numpy as np

from cmw_keras.errors import InputError
from cmw_keras.morphology.derivations import Derivations
from cmw_keras.morphology.head import BoundaryHead
from cmw_keras.morphology.lexicon import Lexicon, Weights

VERSION = 2


class CharacterEvidence(Protocol):
    """What a splitter asks of a character language model."""

    def features(self, words: Sequence[str]) -> Iterable[np.ndarray]:
        """Each word's `gap_features`."""

    def entropies(self, words: Sequence[str]) -> np.ndarray:
        """The next character's entropy after each character, for all words in one array."""


@dataclass(frozen=True)
class MorphSegmenter:
    """Cuts words by its head, or else by the lexicon's fixed scores (version 1) or grammar (2).

    Attributes:
        known_cuts: Words whose cuts are stored, and are not worked out again.
    """

    lexicon: Lexicon
    head: BoundaryHead | None = None
    version: int = VERSION
    known_cuts: Mapping[str, Sequence[int]] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return "supervised" if self.head else "lexicon"

    def cuts(self, word: str, features: np.ndarray) -> set[int]:
        """Cuts a word by the head, or else by the lexicon's fixed scores."""
        return (self.head or self.lexicon).cuts(word, features)

    def cuts_of(self, words: Sequence[str], characters: CharacterEvidence) -> list[set[int]]:
        others = [word for word in words if word not in self.known_cuts]
        found = (
            dict(zip(others, self._find_cuts(others, characters), strict=True)) if others else {}
        )
        return [set(found[word] if word in found else self.known_cuts[word]) for word in words]

    def _find_cuts(self, words: Sequence[str], characters: CharacterEvidence) -> list[set[int]]:
        if self.head or self.version == 1:
            return list(map(self.cuts, words, characters.features(words)))
        return list(map(Derivations(self.lexicon.grammar, words, characters.entropies).cuts, words))

    def stems_of(self, words: Sequence[str], characters: CharacterEvidence) -> Iterator[list[str]]:
        """Each word's roots and affixes. A head knows only cuts, so it has no say."""
        if self.version == 1:
            return map(self.lexicon.stems, words, characters.features(words))
        return map(Derivations(self.lexicon.grammar, words, characters.entropies).stems, words)

    def restricted_to(self, words: Sequence[str]) -> Self:
        """A splitter that holds no letters but those of `words`, for a file that is to be shared.

        A lexicon lists even what the text had only once, such as a password. What the grammar
        learned about common affixes is kept, but a word that was cut with the help of a dropped
        entry may be cut differently.
        """
        lexicon = self.lexicon.restricted_to(words)
        if self.version > 1:
            affixes = self.lexicon.grammar.affix_statistics(lexicon.counts)
            lexicon = Lexicon(lexicon.counts, lexicon.weights, affixes)
        head = self.head and BoundaryHead(lexicon, self.head.weights_within(words))
        return replace(self, lexicon=lexicon, head=head)

    def to_dict(self) -> dict[str, Any]:
        content = {
            "version": self.version,
            "counts": self.lexicon.counts,
            "weights": self.lexicon.weights._asdict(),
            "head": self.head and self.head.weights,
        }
        if self.lexicon.affixes:
            content["affixes"] = self.lexicon.affixes
        if self.known_cuts:
            # As text, since so many small lists would double the time to open a model file.
            content["known_cuts"] = {
                word: " ".join(map(str, cuts)) for word, cuts in self.known_cuts.items()
            }
        return content

    @classmethod
    def from_dict(cls, content: dict[str, Any]) -> Self:
        if (version := content["version"]) > VERSION:
            raise InputError(f"The model's splitter has version {version}. Upgrade cmw_keras.")
        lexicon = Lexicon(content["counts"], Weights(**content["weights"]), content.get("affixes"))
        head = None if content["head"] is None else BoundaryHead(lexicon, content["head"])
        stored = content.get("known_cuts", {})
        known_cuts = {word: list(map(int, cuts.split())) for word, cuts in stored.items()}
        return cls(lexicon, head, version, known_cuts)
