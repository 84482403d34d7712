"""From a text's tokens to its weighted features. docs/models/text-classifier.md has the formulas.

Saved classifiers rely on the numbers here.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy import float32, ndarray, uint32, uint64

from cmw_keras.kernels.compiling import entry_point, inlined
from cmw_keras.kernels.intrinsics import prefetch
from cmw_keras.kernels.text.keys import KEY, ROW, fetch_slot, pair_key, slot_of

BIAS = 0  # Every text has this feature, with the value 1. An encoder's dimensions follow it.

# The length of each block: words, adjacent pairs, pairs with a word between them, and n-grams.
_LENGTHS = (1.0, 0.7, 0.5, 1.0)
_WORDS, _ADJACENT, _APART, _NGRAMS = (length / math.hypot(*_LENGTHS) for length in _LENGTHS)
_COUNT, _FIRST = 1, 2  # Beside its KEY, a tally has these columns.


class Bags(NamedTuple):
    """A sparse `[texts, features]` matrix by row. A text may list a feature more than once."""

    offsets: ndarray
    features: ndarray
    values: ndarray


class CutTexts(NamedTuple):
    """Texts whose distinct words have been cut into n-grams.

    Attributes:
        tokens, offsets: Text `i` has the words `tokens[offsets[i]:offsets[i + 1]]`.
        ngram_offsets, ngrams: Likewise, each word's n-grams, as features, or -1 if unknown.
    """

    tokens: ndarray
    offsets: ndarray
    word_keys: ndarray
    ngram_offsets: ndarray
    ngrams: ndarray


def make_bags(
    texts: CutTexts,
    chosen: ndarray,
    slots: ndarray,
    weights: ndarray,
    vectors: ndarray,
    dropout: float,
    seed: int,
) -> Bags:
    """The features of the chosen texts.

    Args:
        slots: The table from keys to features.
        weights: Each feature's, and last that of an unknown one.
        vectors: float32 `[chosen, dimension]`, from an encoder.
        dropout: The share of the words, pairs and n-grams to leave out. The others grow to make
            up for them.
    """
    size, longest = _measure(chosen, texts.tokens, texts.offsets, texts.ngram_offsets)
    size += vectors.size
    bags = Bags(np.empty(len(chosen) + 1, int), np.empty(size, np.int32), np.empty(size, float32))
    scratch = np.empty((4 * longest + 4, 2), np.int32), np.empty((longest + 1, 3), np.int32)
    _fill(*bags, *scratch, chosen, *texts, slots, weights, vectors, float(dropout), seed)
    return Bags(bags.offsets, bags.features[: bags.offsets[-1]], bags.values[: bags.offsets[-1]])


@entry_point
def _measure(
    chosen: ndarray, tokens: ndarray, offsets: ndarray, ngram_offsets: ndarray
) -> tuple[int, int]:
    """More entries than the texts can have, and the tokens in the longest."""
    size, longest = 1, 0
    for text in chosen:
        words = tokens[offsets[text] : offsets[text + 1]]
        size, longest = size + 3 * len(words) + 2, max(longest, len(words))
        for word in words:
            size += ngram_offsets[word + 1] - ngram_offsets[word]
    return size, longest


@entry_point
def _fill(
    bag_offsets: ndarray,
    features: ndarray,
    values: ndarray,
    seen: ndarray,
    tally: ndarray,
    chosen: ndarray,
    tokens: ndarray,
    offsets: ndarray,
    word_keys: ndarray,
    ngram_offsets: ndarray,
    ngrams: ndarray,
    slots: ndarray,
    weights: ndarray,
    vectors: ndarray,
    dropout: float,
    seed: int,
) -> None:
    end = bag_offsets[0] = 0
    for number in range(len(chosen)):
        words = tokens[offsets[chosen[number]] : offsets[chosen[number] + 1]]
        features[end], values[end] = BIAS, 1
        end += 1
        for column in range(vectors.shape[1]):
            features[end], values[end] = BIAS + 1 + column, vectors[number, column]
            end += vectors[number, column] != 0

        for word in words:
            prefetch(ngrams, ngram_offsets[word])
            prefetch(ngrams, ngram_offsets[word + 1] - 1)

        first = end
        for gap in range(2, -1, -1):  # The words come last, so that their tally is left.
            distinct, start = _count(tally, seen, words, word_keys, gap, slots), end
            for key, count, _ in tally[:distinct]:
                features[end], values[end] = slots[slot_of(slots, key), ROW], _damped(count)
                prefetch(weights, features[end])
                end += 1
            length = (_WORDS, _ADJACENT, _APART)[gap]
            end = start + _weigh(features[start:end], values[start:end], weights, length)

        start = end
        for _, count, place in tally[:distinct]:
            damped = _damped(count)
            for feature in ngrams[ngram_offsets[words[place]] : ngram_offsets[words[place] + 1]]:
                features[uint64(end)], values[uint64(end)] = feature, damped
                prefetch(weights, feature)
                end += 1
        end = start + _weigh(features[start:end], values[start:end], weights, _NGRAMS)

        if dropout:
            end = first + _drop(features[first:end], values[first:end], dropout, seed + number)
        bag_offsets[number + 1] = end


@inlined
def _count(
    tally: ndarray, seen: ndarray, words: ndarray, word_keys: ndarray, gap: int, slots: ndarray
) -> int:
    """Tallies a text's distinct pairs with this gap, or its words for 0. Returns their number."""
    size, distinct = 2, 0
    while size < 2 * len(words) + 2:
        size *= 2
    table = seen[:size]
    for slot in range(size):
        table[slot, ROW] = -1
    for first in range(-min(gap, 1), len(words) + min(gap, 1) - gap):
        key = pair_key(word_keys, words, first, gap) if gap else word_keys[words[first]]
        slot = slot_of(table, key)
        if table[slot, ROW] < 0:
            fetch_slot(slots, key)
            table[slot, KEY], table[slot, ROW] = key, distinct
            tally[distinct, KEY], tally[distinct, _COUNT], tally[distinct, _FIRST] = key, 0, first
            distinct += 1
        tally[table[slot, ROW], _COUNT] += 1
    return distinct


@inlined
def _damped(count: int) -> float32:
    return float32(1) if count == 1 else float32(1 + math.log(count))


@inlined
def _weigh(features: ndarray, values: ndarray, weights: ndarray, length: float) -> np.int64:
    """Weighs and scales a block, moves its known features to the front, and counts those."""
    squares, kept, unknown = float32(0), uint64(0), uint32(len(weights) - 1)
    for entry in range(len(features)):
        feature = features[entry]
        value = values[entry] * weights[min(uint32(feature), unknown)]
        features[kept], values[kept] = feature, value
        kept, squares = kept + uint64(feature >= 0), squares + value * value
    factor = float32(length / math.sqrt(squares + 1e-30))
    for entry in range(kept):
        values[entry] *= factor
    return np.int64(kept)


@inlined
def _drop(features: ndarray, values: ndarray, dropout: float, seed: int) -> np.int64:
    """Moves the entries that are kept to the front, and returns their number."""
    least, growth, kept = uint32(dropout * 2**32), float32(1 / (1 - dropout)), uint64(0)
    state = uint64(seed) * uint64(0x9E3779B97F4A7C15)
    state ^= state >> uint64(31)
    for entry in range(len(features)):
        state = state * uint64(6364136223846793005) + uint64(1442695040888963407)
        features[kept], values[kept] = features[entry], values[entry] * growth
        kept += uint64(uint32(state >> uint64(32)) >= least)
    return np.int64(kept)
