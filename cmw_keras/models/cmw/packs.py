"""Lays words and sentences out as the arrays that the network reads.

A pack is self-contained: its indices point only into its own arrays.

| Array | Shape | Holds |
|---|---|---|
| `characters` | `[rows, width]` | Each distinct word once, between boundary symbols |
| `cuts` | `[rows, width]` | After each character: 1 cuts, -1 does not, 0 asks the entropy |
| `spellings` | `[tokens]` | Where each token's word starts in `characters`, flattened |
| `heads` | `[tokens]` | Each token's head among the pack's tokens; -1 at a root |
| `roots` | `[sentences]` | Each sentence's root token |
"""

from collections import deque
from collections.abc import Mapping, Sequence

import numpy as np

from cmw_keras.models.cmw.alphabet import BOUNDARY, PADDING, Alphabet
from cmw_keras.ragged import ranges

Pack = dict[str, np.ndarray]
Cuts = Mapping[str, set[int]]


def pack_words(words: Sequence[str], alphabet: Alphabet, width: int) -> tuple[np.ndarray, ...]:
    """Returns `characters`, and where each word starts. No word is longer than `width - 2`."""
    lengths = [len(word) for word in words]
    waiting = deque(sorted(range(len(words)), key=lengths.__getitem__))
    places, rows = [0] * len(words), 0
    while waiting:
        column = 1
        for end, take in (-1, waiting.pop), (0, waiting.popleft):  # Short words fill the gaps.
            while waiting and column + lengths[waiting[end]] < width:
                word = take()
                places[word] = rows * width + column
                column += lengths[word] + 1
        if column == 1:
            raise ValueError(f"A word of {lengths[waiting[0]]} does not fit a row of {width}.")
        rows += 1

    starts, sizes = np.array(places, np.int32), np.array(lengths, np.int32)
    characters = np.full(rows * width, PADDING, np.int32)
    characters[starts - 1] = characters[starts + sizes] = BOUNDARY
    characters[ranges(starts, sizes)] = alphabet.encode("".join(words))
    return characters.reshape(rows, width), starts


def pack_sentences(
    sentences: Sequence[Sequence[str]],
    heads: Sequence[Sequence[int] | np.ndarray],
    alphabet: Alphabet,
    width: int,
    cuts: Cuts | None = None,
) -> Pack:
    """Packs trees of one root each. A word too long for a row keeps its two ends."""
    numbers: dict[str, int] = {}
    tokens = [numbers.setdefault(word, len(numbers)) for words in sentences for word in words]
    limit = width - 2
    words = [shortened(word, limit) for word in numbers]
    characters, starts = pack_words(words, alphabet, width)
    given = np.full(characters.shape, 0 if cuts is None else -1, np.int32)
    if cuts is not None:
        for word, start in zip(numbers, starts.tolist(), strict=True):
            for cut in shortened_cuts(word, cuts[word], limit):
                given.flat[start + cut - 1] = 1

    lengths = np.array([len(words) for words in sentences], int)
    local = np.concatenate([np.zeros(0, int), *heads])
    moved = np.where(local < 0, -1, local + np.repeat(np.cumsum(lengths) - lengths, lengths))
    return {
        "characters": characters,
        "cuts": given,
        "spellings": starts[tokens],
        "heads": moved,
        "roots": np.flatnonzero(local < 0),
    }


def shortened(word: str, limit: int) -> str:
    """Drops the middle of a word that has more than `limit` characters."""
    excess, start = max(len(word) - limit, 0), (limit + 1) // 2
    return word[:start] + word[start + excess :]


def shortened_cuts(word: str, cuts: set[int], limit: int) -> set[int]:
    """Moves a word's cuts to their places in `shortened`, and drops those in the lost middle."""
    excess, start = max(len(word) - limit, 0), (limit + 1) // 2
    before = {cut for cut in cuts if cut <= start}
    return before | {cut - excess for cut in cuts if cut >= start + excess}


def stack(packs: Sequence[Pack], sizes: dict[str, int]) -> Pack:
    """Pads each array's first axis to its size, and adds the leading axis of packs."""
    batch = {}
    for name, first in packs[0].items():
        fill = PADDING if first.ndim == 2 else -1
        batch[name] = np.full((len(packs), sizes[name], *first.shape[1:]), fill, np.int32)
        for row, pack in zip(batch[name], packs, strict=True):
            row[: len(pack[name])] = pack[name]
    return batch
