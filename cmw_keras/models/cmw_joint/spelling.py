"""What the trained speller and the splitter can say about any string."""

from collections.abc import Iterator, Sequence

import keras
import numpy as np

from cmw_keras.models.archive import Assets
from cmw_keras.models.cmw import reading, stems
from cmw_keras.models.cmw.alphabet import Alphabet
from cmw_keras.models.cmw_joint.speller import part_of
from cmw_keras.morphology import Splitter
from cmw_keras.vectors.algebra import unit_rows

MAX_LOOKALIKES = 200_000  # The vocabulary's first words, among which look-alikes are sought.
_WORDS_A_SEARCH = 256


class Spelling:
    """A plain object, so that Keras does not save parts of the speller a second time."""

    def __init__(self, speller: keras.Model, assets: Assets) -> None:
        self.alphabet = Alphabet(assets.extra["alphabet"])
        self.splitter = Splitter.from_dict(assets.extra["splitter"])
        self.reader = part_of(speller, "forward", "backward", "logits", "backward_logits", "cuts")
        self.words = assets.vocabulary.words
        self._indexes: dict[int, tuple[np.ndarray, ...]] = {}

    def stems(self, words: Sequence[str]) -> Iterator[list[str]]:
        features = stems.features(self.reader, self.alphabet, words)
        return map(self.splitter.lexicon.stems, words, features)

    def lookalikes(self, words: Sequence[str], count: int, among: int) -> Iterator[np.ndarray]:
        """For each word, the rows of the `count` that read most alike `among` the first words."""
        if among not in self._indexes:
            self._indexes = {among: self._index(self.words[: min(among, MAX_LOOKALIKES)])}
        mean, whitening, known = self._indexes[among]
        codes = (self._codes(words) - mean) @ whitening
        count = min(count, len(known))
        for first in range(0, len(codes), _WORDS_A_SEARCH):
            for scores in codes[first : first + _WORDS_A_SEARCH] @ known.T:
                yield np.sort(np.argpartition(scores, -count)[-count:])

    def _codes(self, words: Sequence[str]) -> np.ndarray:
        """The mean of each direction's states, in which one wrong letter changes only a few."""
        codes = np.empty((len(words), 2 * self.reader.output["forward"].shape[-1]), np.float32)
        for code, word in zip(codes, reading.read(self.reader, self.alphabet, words), strict=True):
            code[:] = np.concatenate([word["forward"], word["backward"]], axis=1).mean(axis=0)
        return codes

    def _index(self, words: Sequence[str]) -> tuple[np.ndarray, ...]:
        """The codes' mean, a map that evens out their variance, and their unit rows after it."""
        codes = self._codes(words)
        mean = codes.mean(axis=0)
        codes -= mean
        variances, axes = np.linalg.eigh(codes.T @ codes)
        whitening = axes / np.sqrt(variances + 1e-4 * variances.max() + 1e-12)
        return mean, whitening, unit_rows(codes @ whitening)
