"""The subwords of `cmw_joint`: a word's stems, and its prefix and suffix n-grams.

Saved models call them pieces, and the n-grams edges.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from scipy import sparse


def subword_names(word: str, stems: Sequence[str], settings: Mapping[str, Any]) -> list[str]:
    """Saved models go by these names: `walk`, `-ed`, `<walk` and `>ked` for "walked"."""
    from cmw_keras.morphology.gaps import fold  # slow to import, and most queries do without

    word = fold(word)
    ngrams = [
        f"<{word[:length]}" if length > 0 else f">{word[length:]}"
        for length in settings["edges"]
        if abs(length) <= len(word)
    ]
    return list(dict.fromkeys(stems))[: settings["stems"]] + ngrams


def subword_weights(names: Sequence[str], settings: Mapping[str, Any]) -> np.ndarray:
    """How much each subword counts in a word's final vector."""
    stem = settings["stem_weight"]
    return np.array([1 if name[0] in "<>" else stem for name in names], np.float32)


def membership(members: np.ndarray, subwords: int) -> sparse.csr_array:
    """From each word's subword rows, padded with -1, to `[words, subwords]` ones and zeros."""
    words, places = np.nonzero(members >= 0)
    entries = (np.ones(len(words), np.float32), (words, members[words, places].astype(int)))
    return sparse.csr_array(entries, shape=(len(members), subwords))
