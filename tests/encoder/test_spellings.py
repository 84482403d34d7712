"""The spelling index against a comparison with every word."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from rapidfuzz.distance import OSA, Postfix, Prefix

from cmw_keras.embeddings.spellings import SpellingIndex, Strings

WORDS = st.lists(st.text("abç😀", min_size=1, max_size=6), min_size=1, max_size=40, unique=True)


def as_set(owners, rows):
    return set(zip(owners.tolist(), rows.tolist(), strict=True))


@settings(max_examples=100, derandomize=True, deadline=None, database=None)
@given(WORDS, WORDS)
def test_it_finds_every_word_one_edit_away_and_every_word_at_either_end(known, asked):
    index, strings = SpellingIndex(known), Strings(asked)
    pairs = [(i, j, a, k) for i, a in enumerate(asked) for j, k in enumerate(known)]
    owners, rows, edits = index.few_edits_away(strings)
    near = {(i, j) for i, j, a, k in pairs if len(a) > 2 and OSA.distance(a, k) == 1}
    assert as_set(owners[edits == 1], rows[edits == 1]) == near
    starts, ends = (as_set(*side) for side in index.at_either_end(strings, 2))
    assert starts == {(i, j) for i, j, a, k in pairs if len(a) > len(k) > 1 and a.startswith(k)}
    assert ends == {(i, j) for i, j, a, k in pairs if len(k) > 1 and a.endswith(k)}
    every = tuple(np.array([pair[:2] for pair in pairs]).T)
    near = {(i, j) for i, j, a, k in pairs if OSA.distance(a, k) <= (len(a) - 1) // 2}
    assert as_set(*index.few_edits_away(strings, every)[:2]) == near
    for backwards, metric in enumerate([Prefix, Postfix]):
        expected = [metric.similarity(a, k) for *_, a, k in pairs]
        assert index.shared(strings, every, backwards).tolist() == expected


def test_the_nearest_word_has_fewest_edits_and_then_comes_first():
    index = SpellingIndex(["streams", "Stream", "scream", "slipstream"])
    assert index.nearest(["sream", "slipstreem", "slepstreem", "xyz"]).tolist() == [1, 3, 3, -1]
