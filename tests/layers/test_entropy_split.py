from itertools import groupby

import keras
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cmw_keras.errors import InputError
from cmw_keras.layers import EntropySplit

pytestmark = pytest.mark.both_backends


def random_inputs(random, length):
    return [random.normal(size=(3, length, size)).astype("float32") for size in (5, 2, 3)]


def split_row(logits, forward, backward, mask, threshold):
    probabilities = np.exp(logits) / np.exp(logits).sum(-1, keepdims=True)
    entropy = -(probabilities * np.log(probabilities)).sum(-1)
    stems, cuts = [], []
    for real, run in groupby(range(len(mask)), key=lambda t: mask[t]):
        word = list(run)
        if real:
            inner = [t for t in word[1:-1] if entropy[t] > entropy[t - 1] + threshold]
            edges = zip([word[0], *(t + 1 for t in inner)], [*inner, word[-1]], strict=True)
            stems += [np.r_[forward[last], backward[first]] for first, last in edges]
            cuts += inner
    return np.reshape(stems, (-1, 5)), cuts


@settings(max_examples=30, derandomize=True, deadline=None, database=None)
@given(
    seed=st.integers(0, 1000),
    length=st.sampled_from([1, 12]),
    filled=st.sampled_from([0.0, 0.8, 1.0]),
    threshold=st.sampled_from([0.0, 0.2]),
)
def test_each_row_equals_the_papers_rule(harness, seed, length, filled, threshold):
    random = np.random.default_rng(seed)
    inputs, mask = random_inputs(random, length), random.random((3, length)) < filled
    spoiled = [np.where(mask[..., None], x, np.float32("nan")) for x in inputs]
    layer = EntropySplit(threshold=threshold)
    stems, stem_mask, cuts = harness.numpy(layer(spoiled, mask=None if filled == 1 else mask))
    for row in range(3):
        expected, places = split_row(*(x[row] for x in inputs), mask[row], threshold)
        assert np.flatnonzero(cuts[row]).tolist() == places
        assert np.flatnonzero(stem_mask[row]).tolist() == list(range(len(expected)))
        np.testing.assert_array_equal(stems[row, : len(expected)], expected)
        assert not stems[row, len(expected) :].any()


def test_given_cuts_overrule_the_entropy_inside_words(harness):
    random = np.random.default_rng(0)
    inputs, given = random_inputs(random, 12), random.integers(-1, 2, (3, 12))
    free = harness.numpy(EntropySplit()(inputs))[2]
    expected = np.where(given == 0, free, given > 0)
    expected[:, -1] = False
    np.testing.assert_array_equal(harness.numpy(EntropySplit()([*inputs, given]))[2], expected)


def test_impossible_characters_add_no_entropy(harness):
    choices = np.array([3, 1, 2, 2, 1, 4])
    logits = np.where(np.arange(4) < choices[:, None], 0, -np.inf)[None].astype("float32")
    states = np.ones((1, 6, 2), "float32")
    cuts = harness.numpy(EntropySplit()([logits, states, states]))[2]
    assert np.flatnonzero(cuts).tolist() == [2]


def test_takes_an_embeddings_mask():
    ids = keras.Input((None,), dtype="int32")
    x = keras.layers.Embedding(9, 4, mask_zero=True)(ids)
    model = keras.Model(ids, EntropySplit()([x, x, x]))
    stem_mask = model.predict_on_batch(np.array([[3, 4, 0, 0], [0, 0, 0, 0]]))[1]
    assert stem_mask.sum(axis=1).tolist() == [1, 0]


@pytest.mark.filterwarnings("ignore:Gradients do not exist")  # Cuts are discrete in the logits.
def test_works_in_a_model(harness):
    random = np.random.default_rng(0)
    harness.check(
        EntropySplit(threshold=0.1), random_inputs(random, 8), random.random((3, 8)) < 0.8
    )


def test_wrong_inputs_are_explained():
    with pytest.raises(InputError, match="logits, forward, backward"):
        EntropySplit()(np.ones((2, 3, 4)))


def test_leading_axes_are_all_batch_axes(harness):
    random = np.random.default_rng(0)
    inputs = [*random_inputs(random, 8), random.integers(-1, 2, (3, 8))]
    mask = random.random((3, 8)) < 0.8
    expected = harness.numpy(EntropySplit()(inputs, mask=mask))
    stacked = [np.stack([x[::-1], x]) for x in (*inputs, mask)]
    outputs = harness.numpy(EntropySplit()(stacked[:-1], mask=stacked[-1]))
    for output, wanted in zip(outputs, expected, strict=True):
        np.testing.assert_array_equal(output[1], wanted)
