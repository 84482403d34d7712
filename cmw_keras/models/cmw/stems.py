"""Joins the character model to the splitters of `cmw_keras.morphology`."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import keras
import numpy as np
from scipy import special

from cmw_keras.errors import InputError
from cmw_keras.evaluation import Benchmark, read_segmentations
from cmw_keras.files import PathLike
from cmw_keras.models.cmw import reading
from cmw_keras.models.cmw.alphabet import BOUNDARY, Alphabet
from cmw_keras.morphology import BoundaryHead, Lexicon, MorphSegmenter, gap_features
from cmw_keras.text import TextSettings

SPLITTERS = ("entropy", "lexicon", "supervised")

Segmentations = PathLike | Benchmark | Mapping[str, Sequence[str] | Sequence[Sequence[str]]]


def check_name(name: str) -> None:
    if name not in SPLITTERS:
        raise InputError(f"`splitter` must be one of {', '.join(SPLITTERS)}. Received: {name!r}.")


def choose(fitted: MorphSegmenter | None, name: str | None) -> MorphSegmenter | None:
    """The splitter of that name, or the one fitted. None is the paper's entropy rule."""
    if name is None or (fitted and fitted.name == name):
        return fitted
    check_name(name)
    if name == "entropy":
        return None
    if fitted and name == "lexicon":
        return replace(fitted, head=None, known_cuts={})
    more = ", segmentations" if name == "supervised" else ""
    raise InputError(
        f"This model has no {name} splitter. Call model.fit_splitter(corpus{more}), "
        f"or give `cmw-keras segment` --corpus{more and ' and --segmentations'}."
    )


def cuts(
    reader: keras.Model, alphabet: Alphabet, splitter: MorphSegmenter | None, words: Sequence[str]
) -> list[set[int]]:
    if splitter is None:
        outputs = reading.read(reader, alphabet, words)
        return [set((np.flatnonzero(word["cuts"]) + 1).tolist()) for word in outputs]
    return splitter.cuts_of(words, Characters(reader, alphabet))


def features(reader: keras.Model, alphabet: Alphabet, words: Sequence[str]) -> Iterator[np.ndarray]:
    for word in reading.read(reader, alphabet, words):
        yield gap_features(word["logits"], word["backward_logits"], BOUNDARY)


@dataclass(frozen=True)
class Characters:
    """What the splitters ask of a character model."""

    reader: keras.Model
    alphabet: Alphabet

    def features(self, words: Sequence[str]) -> Iterator[np.ndarray]:
        return features(self.reader, self.alphabet, words)

    def entropies(self, words: Sequence[str]) -> np.ndarray:
        chunks = []
        for first in range(0, len(words), reading.WORDS_A_CHUNK):
            chunk = words[first : first + reading.WORDS_A_CHUNK]
            logits = [word["logits"] for word in reading.read(self.reader, self.alphabet, chunk)]
            chunks.append(special.entr(special.softmax(np.concatenate(logits), -1)).sum(axis=-1))
        return np.concatenate(chunks)


def fit_head(
    reader: keras.Model,
    alphabet: Alphabet,
    lexicon: Lexicon,
    segmentations: Mapping[str, Sequence[Sequence[str]]],
) -> BoundaryHead:
    words = list(segmentations)
    return BoundaryHead.fit(lexicon, segmentations, list(features(reader, alphabet, words)))


def checked_segmentations(
    given: Segmentations, text_settings: TextSettings, encoding: str
) -> dict[str, list[list[str]]]:
    """Each word's alternatives, normalised as the corpus was."""
    table = _as_mapping(given, encoding)
    reading.checked_words(table, text_settings, whole=True)
    checked: dict[str, list[list[str]]] = {}
    for word, entry in table.items():
        for morphs in _alternatives(word, entry):
            morphs = [text_settings.normalize(morph) for morph in morphs]
            checked.setdefault("".join(morphs), []).append(morphs)
    if all(len(morphs) == 1 for alternatives in checked.values() for morphs in alternatives):
        raise InputError("No word of `segmentations` has two morphs, so there is no cut to learn.")
    return checked


def _as_mapping(given: object, encoding: str) -> Mapping[str, Any]:
    if isinstance(given, Mapping):
        return given
    if isinstance(given, str | os.PathLike):
        return read_segmentations(given, encoding=encoding)
    if isinstance(given, Benchmark) and given.segmentations is not None:
        return {
            word: morphs for (word,), morphs in zip(given.items, given.segmentations, strict=True)
        }
    raise InputError(
        "`segmentations` must be a segmentation file, its Benchmark, or a dict from words to "
        f"morphs. Received: {given!r:.60}."
    )


def _alternatives(word: str, entry: object) -> list[list[str]]:
    listed = list(entry) if isinstance(entry, list | tuple) else []
    alternatives = [listed] if all(isinstance(morph, str) for morph in listed) else listed
    for morphs in alternatives:
        if (
            not isinstance(morphs, list | tuple)
            or not all(isinstance(morph, str) and morph for morph in morphs)
            or "".join(morphs) != word
        ):
            raise InputError(
                f"The segmentation of {word!r} must be a list of morphs that join to it, or a "
                f"list of such lists. Received: {entry!r:.80}."
            )
    return alternatives
