import numpy as np
import pytest

from cmw_keras.morphology import gap_features, pieces
from cmw_keras.morphology.gaps import written_cuts


@pytest.mark.parametrize("length", [1, 2, 3, 9])
def test_features_equal_their_definitions(length):
    logits = np.random.default_rng(length).normal(size=(2, length, 6))
    forward, backward = np.exp(logits) / np.exp(logits).sum(axis=-1, keepdims=True)
    ahead, behind = (-(p * np.log(p)).sum(axis=-1) for p in (forward, backward))
    expected = [[0] * 6] + [
        [
            ahead[gap - 1],
            behind[gap],
            ahead[gap - 1] - ahead[gap - 2] if gap > 1 else 0,
            behind[gap] - behind[gap + 1] if gap < length - 1 else 0,
            np.log(forward[gap - 1, 4]),
            np.log(backward[gap, 4]),
        ]
        for gap in range(1, length)
    ]
    np.testing.assert_allclose(gap_features(*logits, boundary=4), expected, atol=1e-12)


@pytest.mark.parametrize(
    "expected",
    ["ice|-|cold", "cat|'s", "cats|’", "l'|eau", "1,000.5|km", "wait|...", "हिन्दी", "a|👩‍🚀", "x"],
)
def test_writing_marks_some_cuts(expected):
    word = expected.replace("|", "")
    assert "|".join(pieces(word, written_cuts(word))) == expected
