"""An invented language, whose every morph is known."""

from itertools import product

import numpy as np
import pytest

from cmw_keras.morphology import GAP_FEATURES, Lexicon

ENDINGS = [[], ["lar"], ["ik"], ["ik", "lar"]]


@pytest.fixture(scope="session")
def language():
    """Each word's morphs, and its count. A word is rarer than those that it comes from."""
    random = np.random.default_rng(0)
    morphs, counts = {}, {}
    for _ in range(600):
        stem = "".join(random.choice(list("bcdefgmnopstuv"), random.integers(5, 10)))
        for prefix, ending in product([[], ["zy"]], ENDINGS):
            parts = [*prefix, stem, *ending]
            morphs["".join(parts)], counts["".join(parts)] = parts, 4 ** (5 - len(parts))
    return morphs, counts


@pytest.fixture(scope="session")
def lexicon(language):
    return Lexicon(language[1])


@pytest.fixture(scope="session")
def silent():
    """The features of a character model that prefers no gap."""
    return lambda word: np.zeros((len(word), len(GAP_FEATURES)))
