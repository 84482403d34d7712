"""Matching a benchmark's words to vectors, without regard to case."""

import unicodedata
from dataclasses import dataclass

import numpy as np

from cmw_keras.evaluation.benchmark import Benchmark
from cmw_keras.vectors import WordVectors
from cmw_keras.vectors.algebra import Matrix, unit_rows


@dataclass(frozen=True)
class Lookup:
    """The benchmark's words that have vectors, each with all its case variants."""

    known: np.ndarray  # [items]: whether every word of the item has a vector.
    items: np.ndarray  # [known items, 2 or 4]: word numbers.
    variants: np.ndarray  # [words, most variants]: rows of `units`, padded by repeating.
    units: Matrix  # [variants, dimension]. Row i stands for word i; its other variants follow.
    others: np.ndarray  # The vocabulary's rows that are not in `units`.


def fold(word: str) -> str:
    return unicodedata.normalize("NFC", word.casefold()).replace("’", "'")


def look_up(vectors: WordVectors, benchmark: Benchmark) -> Lookup:
    """Finds each word's case variants in the vocabulary. The encoder reads one that has none."""
    keys = {word: fold(word) for word in dict.fromkeys(w for i in benchmark.items for w in i)}
    variants_of: dict[str, list[str]] = {key: [] for key in keys.values()}
    for word in vectors.words:
        if (variants := variants_of.get(fold(word))) is not None:
            variants.append(word)
    for word, key in keys.items():
        if not variants_of[key] and (vectors.encoder or word in vectors):
            variants_of[key].append(word)

    variants_of = {key: variants for key, variants in variants_of.items() if variants}
    numbers = {key: number for number, key in enumerate(variants_of)}
    words = [variants[0] for variants in variants_of.values()]
    width = max(map(len, variants_of.values()), default=1)
    table = np.arange(len(words))[:, None].repeat(width, axis=1)
    for number, (_, *rest) in enumerate(variants_of.values()):
        table[number, 1 : 1 + len(rest)] = range(len(words), len(words) + len(rest))
        words += rest
    others = np.ones(len(vectors), bool)
    others[[row for row in map(vectors.index, words) if row is not None]] = False
    items = np.array([[numbers.get(keys[word], -1) for word in item] for item in benchmark.items])
    known = items.min(axis=1) >= 0
    units = unit_rows(vectors.rows(words))
    return Lookup(known, items[known], table, units, np.flatnonzero(others))
