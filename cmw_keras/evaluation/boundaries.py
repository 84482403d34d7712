"""Counting the boundaries that a segmentation shares with the gold standard."""

import itertools
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Protocol

import numpy as np

from cmw_keras.errors import InputError, warn
from cmw_keras.evaluation.benchmark import Benchmark
from cmw_keras.evaluation.lookup import fold


class SegmentsWords(Protocol):
    def segment(self, words: list[str]) -> list[list[str]]: ...


def count_boundaries(source: object, benchmark: Benchmark) -> tuple[np.ndarray, np.ndarray]:
    """Right, predicted and gold boundaries, `[words, 3]`, and which words `source` covers.

    A word that it does not cover is counted as if it were left whole.
    """
    assert benchmark.segmentations is not None
    words = [word for (word,) in benchmark.items]
    predicted = _predictions(source, words, benchmark.name)
    counts = [
        _count(word, predicted.get(word, [word]), alternatives)
        for word, alternatives in zip(words, benchmark.segmentations, strict=True)
    ]
    return np.array(counts), np.array([word in predicted for word in words])


def _predictions(source: object, words: list[str], name: str) -> dict[str, Any]:
    if isinstance(source, Mapping):
        return _look_up(source, words, name)
    if not hasattr(source, "segment"):
        raise InputError(
            f"{name} holds segmentations, and a {type(source).__name__} cannot segment words. "
            "Give a model that reads characters, such as cmw_small (the model itself, not its "
            "vectors or its path), or a dict from each word to its morphs."
        )
    predicted = list(source.segment(list(words)))
    if len(predicted) != len(words):
        raise InputError(f"`segment` gave {len(predicted):,} results for {len(words):,} words.")
    return dict(zip(words, predicted, strict=True))


def _look_up(source: Mapping[Any, Any], words: list[str], name: str) -> dict[str, Any]:
    """Finds each word's morphs, or else those of its first case variant."""
    variants = {fold(key): key for key in reversed(list(source)) if isinstance(key, str)}
    keys = {word: word if word in source else variants.get(fold(word)) for word in words}
    if missing := [word for word, key in keys.items() if key is None]:
        warn(
            f"No morphs were given for {len(missing):,} of the {len(words):,} words of {name}, "
            f"such as {missing[0][:60]!r}."
        )
    return {word: source[key] for word, key in keys.items() if key is not None}


def _count(word: str, morphs: Any, alternatives: list[list[str]]) -> tuple[int, int, int]:
    """Counts against the alternative with the highest F1, and then the fewest boundaries."""
    normalize = _common_form(word, morphs)
    cuts = _cuts(morphs, normalize)
    golds = sorted((_cuts(alternative, normalize) for alternative in alternatives), key=len)
    best = max(golds, key=lambda gold: len(cuts & gold) / max(len(cuts) + len(gold), 1))
    return len(cuts & best), len(cuts), len(best)


def _common_form(word: str, morphs: Any) -> Callable[[str], str]:
    """The normalization under which the morphs join to the word, so that offsets compare."""
    is_list = isinstance(morphs, list | tuple)
    if not is_list or not all(isinstance(morph, str) for morph in morphs):
        raise InputError(
            f"The morphs of {word[:60]!r} must be one list of str, such as ['walk', 'ed']. "
            f"Received: {morphs!r:.60}."
        )
    for normalize in (_folded, _unaccented):
        if "".join(map(normalize, morphs)) == normalize(word):
            return normalize
    raise InputError(
        f"The morphs {morphs!r:.100} do not join to {word[:60]!r}, so they mark no boundaries in "
        "it. Give the word's own letters, without labels or marks such as ##."
    )


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKD", fold(text))


def _unaccented(text: str) -> str:
    return "".join(letter for letter in _folded(text) if not unicodedata.combining(letter))


def _cuts(morphs: Sequence[str], normalize: Callable[[str], str]) -> set[int]:
    ends = list(itertools.accumulate(len(normalize(morph)) for morph in morphs))
    return set(ends) - {0, ends[-1]}
