"""A lexicon with or without a boundary head, as a model keeps and saves it."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from cmw_keras.morphology.head import BoundaryHead
from cmw_keras.morphology.lexicon import Lexicon, Weights


@dataclass(frozen=True)
class Splitter:
    lexicon: Lexicon
    head: BoundaryHead | None = None

    @property
    def name(self) -> str:
        return "supervised" if self.head else "lexicon"

    def cuts(self, word: str, features: np.ndarray) -> set[int]:
        return (self.head or self.lexicon).cuts(word, features)

    def to_dict(self) -> dict[str, Any]:
        return {
            "counts": self.lexicon.counts,
            "weights": self.lexicon.weights._asdict(),
            "head": self.head and self.head.weights,
        }

    @classmethod
    def from_dict(cls, content: dict[str, Any]) -> Self:
        lexicon = Lexicon(content["counts"], Weights(**content["weights"]))
        head = None if content["head"] is None else BoundaryHead(lexicon, content["head"])
        return cls(lexicon, head)
