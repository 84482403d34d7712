"""Suffix pairs and retrofitting, against plain loops."""

from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cmw_keras.embeddings import retrofitting
from cmw_keras.embeddings import suffix_pairs as module
from cmw_keras.embeddings.suffix_pairs import suffix_pairs


def pairs_by_rule(words):
    rules = {}
    for base, one in enumerate(words):
        for derived, other in enumerate(words):
            stem = max(at for at in range(len(one) + 1) if other.startswith(one[:at]))
            old, new = one[stem:], other[stem:]
            fits = len(old) <= 2 and len(new) <= 6 and stem >= 2 + bool(old)
            if fits and (len(old), old) < (len(new), new) and "1" not in one + other:
                rules.setdefault((old, new), set()).add((base, derived))
    return [pairs for pairs in rules.values() if len(pairs) >= 8]


def families(roots=40, seed=0):
    """Real forms in -s and -ing, and unrelated words in -er. Returns clean vectors too."""
    random = np.random.default_rng(seed)
    names = sorted({"".join(random.choice(list("bdfklmnpt"), 6)) for _ in range(roots)})
    meanings, offsets = random.normal(size=(len(names), 64)), random.normal(size=(2, 64)) / 2
    strangers = random.normal(size=meanings.shape)
    clean = np.vstack([meanings, meanings + offsets[0], meanings + offsets[1], strangers])
    words = [name + suffix for suffix in ("", "s", "ing", "er") for name in names]
    return words, clean, (clean + random.normal(size=clean.shape) / 2).astype("f4")


def cosines(a, b):
    return (a * b).sum(-1) / np.linalg.norm(a, axis=-1) / np.linalg.norm(b, axis=-1)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    st.sets(st.text("abç1", max_size=4), max_size=30),
    st.sets(st.text("aş字", max_size=7), max_size=4),
)
def test_the_pairs_are_those_of_a_search_through_all(stems, endings):
    words = sorted({stem + ending for stem in stems for ending in {"", *endings}})
    bases, derived, rules = suffix_pairs(words)
    found = [sorted(zip(bases[rules == r], derived[rules == r], strict=True)) for r in set(rules)]
    assert sorted(found) == sorted(map(sorted, pairs_by_rule(words)))


def test_a_stem_with_very_many_endings_makes_few_pairs():
    endings = [chr(0x4E00 + number) for number in range(300)]
    words = [f"ab{stem}{ending}" for stem in "cdefghij" for ending in endings]
    assert 0 < max(Counter(suffix_pairs(words).derived).values()) <= module.MOST_BASES


def test_each_word_moves_to_the_weighted_mean_of_its_estimates():
    words, _, vectors = families()
    counts = np.random.default_rng(1).integers(5, 500, len(words))
    units = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    steps = np.arange(20_000)
    unrelated = cosines(units[steps * 7919 % len(words)], units[(steps * 104729 + 1) % len(words)])
    sums = units * (counts / counts.mean())[:, None] ** 0.3
    for pairs in pairs_by_rule(words):
        bases, derived = np.array(sorted(pairs)).T
        above = cosines(units[bases], units[derived]) - np.percentile(unrelated, 90)
        close = np.interp(above, [-0.05, 0.05], [0, 1])
        weights = 0.4 * close * close.mean() ** 2 / (1 + (10 / max(close.sum(), 1e-9)) ** 2)
        offset = weights @ (units[derived] - units[bases]) / (weights.sum() + 0.6)
        sums[derived] += weights[:, None] * (units[bases] + offset)
        sums[bases] += weights[:, None] * (units[derived] - offset)
    found = retrofitting.retrofitted(vectors, words, counts, 0.4)
    lengths = np.linalg.norm(vectors, axis=1) / np.linalg.norm(sums, axis=1)
    np.testing.assert_allclose(found, sums * lengths[:, None], atol=1e-4)


def test_real_forms_lose_noise_and_lookalikes_stay():
    words, clean, noisy = families()
    found = retrofitting.retrofitted(noisy, words, np.ones(len(words)), 0.5)
    real = np.array([not word.endswith("er") for word in words])
    assert (1 - cosines(found, clean))[real].mean() < 0.6 * (1 - cosines(noisy, clean))[real].mean()
    assert cosines(found, noisy)[~real].min() > 0.999


@pytest.mark.parametrize("words", [["a"], ["1", "12"], families()[0]])
def test_zero_vectors_stay_zero(words):
    zeros = np.zeros((len(words), 4), "f4")
    assert not retrofitting.retrofitted(zeros, words, np.ones(len(words)), 0.15).any()
