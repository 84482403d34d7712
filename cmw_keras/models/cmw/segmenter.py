"""Cutting words into stems with a character model, for CMW and `cmw_joint` alike."""

import dataclasses
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import keras
import numpy as np

from cmw_keras.models.cmw import reading, stems
from cmw_keras.models.cmw.alphabet import Alphabet
from cmw_keras.morphology import MorphSegmenter, pieces
from cmw_keras.text import TextSettings


@dataclass(frozen=True)
class Segmenter:
    """A character model, and the splitter that turns its predictions into cuts.

    Attributes:
        reader: From characters to each direction's `logits`, and the entropy rule's `cuts`.
        splitter: None is the paper's entropy rule.
    """

    reader: keras.Model
    alphabet: Alphabet
    splitter: MorphSegmenter | None
    text_settings: TextSettings

    def segment(self, words: Iterable[str], splitter: str | None = None) -> list[list[str]]:
        """Each of a user's words as stems, by the fitted splitter or the one named."""
        words = reading.checked_words(words, self.text_settings, whole=True)
        return list(map(pieces, words, self.cuts(words, splitter)))

    def cuts(self, words: Sequence[str], splitter: str | None = None) -> list[set[int]]:
        return stems.cuts(self.reader, self.alphabet, stems.choose(self.splitter, splitter), words)

    def for_shipping(self, words: Sequence[str]) -> dict[str, Any] | None:
        """The splitter's `to_dict`, without the words of its lexicon that are not among these.

        It also lists the cuts of these words, since a smaller lexicon would change some.
        """
        if self.splitter is None:
            return None
        words = [word for word in words if word.strip()]
        cuts = dict(zip(words, map(sorted, self.cuts(words)), strict=True))
        return dataclasses.replace(self.splitter.restricted_to(words), known_cuts=cuts).to_dict()

    def entropies(self, words: Iterable[str]) -> list[np.ndarray]:
        words = reading.checked_words(words, self.text_settings, whole=True)
        return reading.entropies(self.reader, self.alphabet, words)
