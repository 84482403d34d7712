"""What the trained character model and the splitter can say about any string."""

from collections.abc import Iterator, Sequence

import keras

from cmw_keras.models.archive import Assets
from cmw_keras.models.cmw import stems
from cmw_keras.models.cmw.alphabet import Alphabet
from cmw_keras.models.cmw_joint.character_model import part_of
from cmw_keras.morphology import MorphSegmenter


class Spelling:
    """A plain object, so that Keras does not save parts of the character model a second time."""

    def __init__(self, network: keras.Model, assets: Assets) -> None:
        self.alphabet = Alphabet(assets.extra["alphabet"])
        self.splitter = MorphSegmenter.from_dict(assets.extra["splitter"])
        self.reader = part_of(network, "forward", "backward", "logits", "backward_logits", "cuts")
        # Later splitters read forwards only, which takes half the time.
        self._for_stems = self.reader if self.splitter.version == 1 else part_of(network, "logits")

    def stems(self, words: Sequence[str]) -> Iterator[list[str]]:
        return self.splitter.stems_of(words, stems.Characters(self._for_stems, self.alphabet))
