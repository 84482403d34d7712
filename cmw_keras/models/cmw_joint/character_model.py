"""The first stage: CMW's character level, trained on a list of words."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import keras
import numpy as np

from cmw_keras.backend import Shape
from cmw_keras.corpus import Corpus
from cmw_keras.layers import EntropySplit
from cmw_keras.layers.part import part
from cmw_keras.layers.precision import full_precision
from cmw_keras.models.archive import Assets
from cmw_keras.models.base import CorpusModel
from cmw_keras.models.cmw.alphabet import PADDING, Alphabet
from cmw_keras.models.cmw.characters import CharacterLevel
from cmw_keras.models.cmw.packs import pack_words
from cmw_keras.models.cmw_joint.settings import CMWJointSettings
from cmw_keras.training.feed import Batch
from cmw_keras.training.replicas import Split

MAX_CHARACTERS = 2000
COVERAGE = 0.999  # of the vocabulary's characters. A rare one costs as much time as a common one.
MAX_WORDS = 100_000  # More would teach little, and the commonest are the likeliest to be words.
STEPS, ROWS, WIDTH = 8, 32, 32  # A batch's shape.
LEAST_BATCHES = 4  # in an epoch, so that a small vocabulary is learned too
LEARNING_RATE = 0.02


def common_characters(words: Sequence[str]) -> str:
    """The character model's alphabet."""
    ranked = Counter("".join(words)).most_common(MAX_CHARACTERS)
    totals = np.cumsum([count for _, count in ranked])
    return "".join(one for one, _ in ranked[: totals.searchsorted(COVERAGE * totals[-1]) + 1])


def build_character_model(settings: CMWJointSettings, characters: int) -> keras.Model:
    """From `characters` to what `CharacterLevel.spell` makes of them."""
    level = CharacterLevel(
        characters,
        units=settings.spelling_units,
        character_dimension=32,
        peepholes="diagonal",
        seeds=iter(np.random.default_rng(settings.seed).integers(2**31, size=16).tolist()),
    )
    inputs = {"characters": keras.Input((None, None), dtype="int32", name="characters")}
    spelling, letters, losses = level.spell(inputs["characters"])
    read = [spelling[name] for name in ("logits", "forward", "backward")]
    cuts = EntropySplit(name="split")(read, mask=letters)[2]
    return keras.Model(inputs, spelling | losses | {"cuts": cuts}, name="speller")


def part_of(network: keras.Model, *names: str) -> keras.Model:
    return part(network.input, {name: network.output[name] for name in names})


class SpellingStage(CorpusModel):
    """Trains a character model's own layers on a model's vocabulary, each word once an epoch."""

    epoch_name = "Spelling"

    @full_precision()
    def __init__(self, network: keras.Model, settings: CMWJointSettings, assets: Assets) -> None:
        losses = part_of(network, "character_loss", "character_count")
        super().__init__(
            inputs=losses.input,
            outputs=losses.output,
            settings=settings.override({"falling_rate": True}),
            sizes={},
            part_weights={"character": 1.0},
            minibatches_per_step=1,
        )
        self.assets = Assets(assets.vocabulary, assets.text_settings, assets.extra)
        self.compile(keras.optimizers.Adam(LEARNING_RATE, global_clipnorm=5.0))

    def split_of(self, name: str) -> Split:
        return Split(1, PADDING)

    def make_batches(self, corpus: Corpus, validation_split: float, *, training: bool) -> Any:
        alphabet = Alphabet(self.assets.extra.alphabet)
        return _Words(self.vocabulary.words[:MAX_WORDS], alphabet, self.settings.seed), None


class _Words:
    """Words packed into rows, whose order is drawn for each epoch."""

    def __init__(self, words: Sequence[str], alphabet: Alphabet, seed: int) -> None:
        shuffled = [words[row] for row in np.random.default_rng(seed).permutation(len(words))]
        # Packing sorts by length, so a few at a time keeps the rows mixed.
        chunks = [shuffled[first : first + 256] for first in range(0, len(words), 256)]
        packed = (pack_words([w[: WIDTH - 2] for w in chunk], alphabet, WIDTH) for chunk in chunks)
        self._rows, self._seed = np.concatenate([rows for rows, _ in packed]), seed
        self.words = len(words)
        self.count = max(math.ceil(len(self._rows) / (STEPS * ROWS)), LEAST_BATCHES)
        self.signature: Mapping[str, tuple[Shape, str]] = {
            "characters": ((STEPS, ROWS, WIDTH), "int32")
        }

    def epoch(self, index: int) -> Iterator[Batch]:
        order = np.random.default_rng([self._seed, index]).permutation(len(self._rows))
        for rows in np.resize(order, (self.count, STEPS, ROWS)):
            yield {"characters": self._rows[rows]}
