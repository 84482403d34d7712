"""Finding phrases by normalized pointwise mutual information (Bouma, 2009).

Every pair of neighbouring words is counted exactly, in bounded memory: the pairs are dealt into
files by a hash, and each file is summed alone.
"""

import numbers
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from cmw_keras.corpus.stored import StoredCorpus
from cmw_keras.errors import InputError
from cmw_keras.text.phrases import JOINER, Phrases
from cmw_keras.text.tokens import MAX_WORD_CHARACTERS, is_punctuation

DEFAULT_THRESHOLD = 0.5
MIN_COUNT = 5
MAX_PHRASES = 500_000  # The commonest are kept.
PAIRS_IN_MEMORY = 1 << 20


def checked_threshold(phrases: bool | float) -> float | None:
    """The least score of a phrase, or None if the user wants none."""
    if phrases is None or isinstance(phrases, bool | np.bool_):
        return DEFAULT_THRESHOLD if phrases else None
    if not isinstance(phrases, numbers.Real) or not 0 < phrases < 1:
        raise InputError(
            "`phrases` must be True, False, or the least score of a phrase, between 0 and 1. "
            f"Received: {phrases!r:.60}."
        )
    return float(phrases)


def find_phrases(corpus: StoredCorpus, threshold: float, folder: Path) -> Phrases:
    """The pairs with `log(p(a, b) / (p(a) p(b))) / -log p(a, b)` of at least `threshold`.

    No phrase holds or crosses punctuation, or a sentence's end. `folder` is for scratch files.
    """
    words = corpus.words
    is_word = ~np.fromiter(map(is_punctuation, words), bool, len(words))
    total = max(1, corpus.counts[is_word].sum())
    log_probabilities = np.log(corpus.counts / total)
    found = np.zeros((0, 2), np.int64)  # keys and counts
    batches = _pair_keys(corpus, is_word & (corpus.counts >= MIN_COUNT))
    for counted in _count(batches, 1 + corpus.num_tokens // PAIRS_IN_MEMORY, folder):
        counted = counted[counted[:, 1] >= MIN_COUNT]
        first, second = np.divmod(counted[:, 0], len(words))
        log_joint = np.log(counted[:, 1] / total)
        score = (log_joint - log_probabilities[first] - log_probabilities[second]) / -log_joint
        found = np.concatenate([found, counted[score >= threshold]])
        if len(found) > MAX_PHRASES:
            found = found[np.lexsort([found[:, 0], -found[:, 1]])[:MAX_PHRASES]]
    pairs = ((words[key // len(words)], words[key % len(words)]) for key in found[:, 0].tolist())
    return Phrases.from_list(p for p in pairs if len(JOINER.join(p)) <= MAX_WORD_CHARACTERS)


def _pair_keys(corpus: StoredCorpus, eligible: np.ndarray) -> Iterator[np.ndarray]:
    """`first * len(words) + second` for eligible neighbours within a sentence."""
    for span in corpus.spans(PAIRS_IN_MEMORY):
        passage = corpus.read(span)
        tokens = passage.tokens.astype(np.int64)
        together = eligible[tokens[:-1]] & eligible[tokens[1:]]
        together[passage.offsets[1:-1] - 1] = False
        yield (tokens[:-1] * len(eligible) + tokens[1:])[together]


def _count(batches: Iterable[np.ndarray], parts: int, folder: Path) -> Iterator[np.ndarray]:
    """Rows of a key and its count, a part at a time."""
    paths = [folder / f"pairs-{part}" for part in range(parts)]
    for batch in batches:
        counted = np.column_stack(np.unique(batch, return_counts=True))
        part_of = (counted[:, 0].astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15) >> 32) % parts
        order = np.argsort(part_of)
        cuts = np.searchsorted(part_of[order], np.arange(1, parts))
        for path, rows in zip(paths, np.split(counted[order], cuts), strict=True):
            with path.open("ab") as file:
                file.write(rows.tobytes())
    for path in paths:
        rows = np.fromfile(path, np.int64).reshape(-1, 2)
        path.unlink()
        keys, places = np.unique(rows[:, 0], return_inverse=True)
        yield np.column_stack([keys, np.bincount(places, rows[:, 1]).astype(np.int64)])
