"""Turns triples into batches of a few fixed shapes."""

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice

import numpy as np

from cmw_keras.backend import Shape
from cmw_keras.corpus import Vocabulary
from cmw_keras.errors import InputError
from cmw_keras.models.cmw.alphabet import PADDING, Alphabet
from cmw_keras.models.cmw.packs import Cuts, Pack, Spellings, numbered, stack
from cmw_keras.models.cmw.settings import CMWSettings
from cmw_keras.models.cmw.taught_words import WordSampler
from cmw_keras.models.cmw.triples import Triple, Triples
from cmw_keras.ragged import gather, offsets_of
from cmw_keras.text import TextSettings

WORD_ROW_WIDTH = 32
TEXT_ROW_WIDTH = 64
BATCHES_BALANCED_TOGETHER = 64
GROWTH = 1.5
REHEARSED_WORDS = 256


class TripleBatches:
    """Batches of `settings.packs` packs of `settings.pack_size` triples; the last may be short.

    Beside a pack's sentences (see `packs`) are `text`, rows of running text; `targets`, the known
    words of the neighbouring sentences; and `owners`, the sentence that predicts each target.
    With a `sampler`, each pack also has some `taught` words, and their `taught_rows`.

    Array sizes are those of the largest of the first few packs. A batch that does not fit gets
    all its sizes multiplied by a power of `GROWTH`, so few shapes are ever compiled.
    """

    def __init__(
        self,
        triples: Triples,
        settings: CMWSettings,
        vocabulary: Vocabulary,
        alphabet: Alphabet,
        text_settings: TextSettings,
        cuts: Cuts | None = None,
        sampler: WordSampler | None = None,
    ) -> None:
        self._sampler = sampler
        self.triples, self.settings, self.alphabet = triples, settings, alphabet
        # The corpus's ids mean nothing to the model, so go through the words themselves.
        words, self._numbers = numbered(map(text_settings.normalize, triples.corpus.words))
        self._targets = vocabulary.ids(words)[self._numbers]
        self._spellings = Spellings(words, alphabet, WORD_ROW_WIDTH, cuts)
        self._text = alphabet.encode(" ".join(words) + " ")
        self._text_offsets = offsets_of([len(word) + 1 for word in words])
        if (self._targets < 0).all():
            raise InputError(
                "No word of this corpus is in the model's vocabulary, so there is nothing to "
                "predict. Create a model from this corpus."
            )
        weights = vocabulary.counts**0.75
        self._noise = weights / weights.sum()

        self.count = math.ceil(len(triples) / (settings.packs * settings.pack_size))
        self.words = triples.tokens
        self._text_rows = math.ceil(settings.text_share * settings.pack_size)
        self._sizes = self._calibrate()
        self.signature: Mapping[str, tuple[Shape, str]] = {
            name: ((settings.packs, None, *array.shape[2:]), str(array.dtype))
            for name, array in self._batch([[]], np.random.default_rng(0)).items()
        }

    def epoch(self, index: int) -> Iterator[Pack]:
        return (batch for _, batch in self.with_triples(index))

    def with_triples(self, index: int) -> Iterator[tuple[list[list[Triple]], Pack]]:
        """Each batch, after the triples in each of its packs."""
        random = np.random.default_rng([self.settings.seed, index])
        for groups in self._groups(random):
            yield groups, self._batch(groups, random)

    def _groups(self, random: np.random.Generator) -> Iterator[list[list[Triple]]]:
        """Deals triples into packs by length, back and forth, so that packs are equally full."""
        size, packs = self.settings.pack_size, self.settings.packs
        triples = self.triples.shuffled(random)
        while pool := list(islice(triples, BATCHES_BALANCED_TOGETHER * packs * size)):
            whole = len(pool) - len(pool) % (packs * size)
            lengths = [len(triple.heads) for triple in pool[:whole]]
            hands = np.argsort(lengths, kind="stable").reshape(size, -1)
            hands[1::2] = hands[1::2, ::-1].copy()
            for batch in random.permutation(hands.T).reshape(-1, packs, size):
                yield [[pool[index] for index in pack] for pack in batch]
            if rest := pool[whole:]:
                yield [rest[pack::packs] for pack in range(packs)]

    def _calibrate(self) -> dict[str, int]:
        random = np.random.default_rng(self.settings.seed)
        first = islice(self._groups(random), BATCHES_BALANCED_TOGETHER)
        packs = [self._pack(group, random) for groups in first for group in groups]
        largest = {name: max(1, *(len(pack[name]) for pack in packs)) for name in packs[0]}
        # Spare rows of characters cost real time. Spare tokens and targets cost little.
        return {
            name: size + 1 if name in ("characters", "cuts") else math.ceil(1.2 * size)
            for name, size in largest.items()
            if name not in ("roots", "text")
        }

    def _batch(self, groups: list[list[Triple]], random: np.random.Generator) -> Pack:
        packs = [self._pack(group, random) for group in groups]
        need = max(len(pack[name]) / size for pack in packs for name, size in self._sizes.items())
        scale = 1.0
        while scale < need:
            scale *= GROWTH
        sizes = {name: math.ceil(scale * size) for name, size in self._sizes.items()}
        batch = stack(packs, {**sizes, "roots": self.settings.pack_size, "text": self._text_rows})
        if self.settings.sampled:
            negatives = self.settings.negatives
            samples = random.choice(len(self._noise), (len(packs), negatives), p=self._noise)
            expected = negatives * self._noise[np.hstack([batch["targets"], samples])]
            batch["samples"] = samples.astype(np.int32)
            batch["log_expected"] = np.log(expected).astype(np.float32)
        if self._sampler:
            drawn = [self._sampler.draw(REHEARSED_WORDS, random) for _ in packs]
            batch["taught"], batch["taught_rows"] = map(np.stack, zip(*drawn, strict=True))
        return batch

    def _pack(self, triples: list[Triple], random: np.random.Generator) -> Pack:
        middles = _joined([one.tokens[one.start : one.stop] for one in triples])
        pack = self._spellings.pack(self._numbers[middles], [one.heads for one in triples])
        sides = [side for one in triples for side in one.neighbors()]
        targets = self._targets[_joined(sides)]
        owners = np.repeat(np.arange(len(sides)) // 2, np.array(list(map(len, sides)), int))
        pack["targets"], pack["owners"] = targets[targets >= 0], owners[targets >= 0]
        chosen = random.permutation(len(triples))[: self._text_rows].tolist()
        pack["text"] = self._running_text([triples[index].tokens for index in chosen], random)
        return pack

    def _running_text(self, texts: list[np.ndarray], random: np.random.Generator) -> np.ndarray:
        """A row of each text's characters, from the start of a word at a random place."""
        characters, offsets = gather(self._text, self._text_offsets, self._numbers[_joined(texts)])
        bounds = offsets[offsets_of(list(map(len, texts)))]
        firsts, stops = bounds[:-1], bounds[1:] - 1  # without the last word's space
        places = firsts + random.integers((stops - firsts - TEXT_ROW_WIDTH).clip(0) + 1)
        starts = offsets[offsets.searchsorted(places, "right") - 1]
        rows = starts[:, None] + np.arange(TEXT_ROW_WIDTH)
        return np.where(rows < stops[:, None], characters.take(rows, mode="clip"), PADDING)


def _joined(parts: Sequence[np.ndarray]) -> np.ndarray:
    return np.concatenate([np.zeros(0, np.int32), *parts])
