import keras
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from keras import ops

from cmw_keras.errors import InputError
from cmw_keras.layers import EntropySplit, PeepholeLSTM, StemGraft, TreeRecursive

pytestmark = pytest.mark.both_backends


def random_texts(random, tokens, characters):
    """Three texts. Tokens without stems stand anywhere, and their heads are nonsense."""
    counts = random.integers(0, characters + 1, (3, tokens))
    heads = random.integers(-5, 2 * tokens, counts.shape).astype("int32")
    for row in range(3):
        order = random.permutation(np.flatnonzero(counts[row]))
        for place, token in enumerate(order):
            heads[row, token] = order[random.integers(place)] if place else -1
    stems = random.normal(size=(*counts.shape, characters, 3)).astype("float32")
    return stems, np.arange(characters) < counts[..., None], heads


def word_states(stems, counts, heads, weights):
    """The state at each word's root stem, by a recursion over words that numbers no nodes."""
    kernel, recurrent, bias = weights
    left, right = recurrent[: len(bias)], recurrent[-len(bias) :]

    def arm(vectors, matrix):
        """What a chain of stems, from the outermost in, adds to the word's root."""
        below = 0
        for vector in vectors:
            below = np.tanh(vector @ kernel + bias + below) @ matrix
        return below

    def state(token):
        word = stems[token, : counts[token]]
        middle = (len(word) - 1) // 2
        total = word[middle] @ kernel + bias
        total = total + arm(word[:middle], left) + arm(word[:middle:-1], right)
        for child in np.flatnonzero((heads == token) & (counts > 0)):
            total = total + state(child) @ (left if child < token else right)
        return np.tanh(total)

    return np.array([state(t) if count else 0 * bias for t, count in enumerate(counts)])


@settings(max_examples=20, derandomize=True, deadline=None, database=None)
@given(
    seed=st.integers(0, 1000),
    shape=st.sampled_from([(1, 1), (6, 5)]),
    by_side=st.booleans(),
)
def test_with_a_tree_it_equals_a_recursion_over_words(harness, seed, shape, by_side):
    stems, stem_mask, heads = random_texts(np.random.default_rng(seed), *shape)
    stems[~stem_mask] = np.nan
    nodes, parents, word_roots = StemGraft()([stems, stem_mask, heads])
    tree = TreeRecursive(4, by_side=by_side)
    tree.build([tuple(nodes.shape), tuple(parents.shape)])
    weights = harness.randomize(tree, seed)
    (states, roots), word_roots = harness.numpy((tree([nodes, parents]), word_roots))
    for row, counts in enumerate(stem_mask.sum(axis=-1)):
        expected = word_states(stems[row], counts, heads[row], weights)
        np.testing.assert_allclose(states[row, word_roots[row]], expected, atol=1e-5)
        np.testing.assert_allclose(roots[row], expected[heads[row] == -1].sum(axis=0), atol=1e-5)


def test_the_v_hangs_from_the_left_of_two_middle_stems(harness):
    stem_mask = np.arange(4) < np.array([[4, 0, 3]])[..., None]
    inputs = [np.ones((1, 3, 4, 2), "float32"), stem_mask, np.array([[2, 7, -1]])]
    _, parents, word_roots = harness.numpy(StemGraft()(inputs))
    assert parents.reshape(3, 4).tolist() == [[1, 9, 1, 2], [-2] * 4, [9, -1, 9, -2]]
    assert word_roots.tolist() == [[1, 4, 9]]


@pytest.mark.parametrize("heads", [[1, 0, 0], [-1, 1, 0], [-1, 2, 0], [-1, 3, 0], [-1, -2, 0]])
def test_heads_that_are_no_tree_give_nan_and_spoil_no_other_text(harness, heads):
    stem_mask = np.arange(2) < np.array([[2, 1, 0]] * 2)[..., None]
    inputs = [np.ones((2, 3, 2, 2), "float32"), stem_mask, np.array([heads, [-1, 0, 0]])]
    root = harness.numpy(TreeRecursive(4)(list(StemGraft()(inputs)[:2])))[1]
    assert np.isnan(root[0]).all() and np.isfinite(root[1]).all()


@pytest.fixture(scope="module")
def figure_9(harness):
    characters, heads = (
        keras.Input((None, None), dtype="int32"),
        keras.Input((None,), dtype="int32"),
    )
    embedded = keras.layers.Embedding(9, 4, mask_zero=True)(characters)
    forward = PeepholeLSTM(3, return_sequences=True)(embedded)
    backward = ops.flip(PeepholeLSTM(3, return_sequences=True, go_backwards=True)(embedded), 2)
    logits = keras.layers.Dense(9)(forward)
    stems, stem_mask, _ = EntropySplit()([logits, forward, backward])
    nodes, parents, _ = StemGraft()([stems, stem_mask, heads])
    model = keras.Model([characters, heads], TreeRecursive(5, by_side=True)([nodes, parents])[1])
    harness.randomize(model)
    return model


@settings(max_examples=5, derandomize=True, deadline=None, database=None)
@given(seed=st.integers(0, 1000))
def test_figure_9_gives_a_padded_text_the_vector_that_it_has_alone(figure_9, harness, seed):
    random = np.random.default_rng(seed)
    _, letters, heads = random_texts(random, 4, 5)
    characters = letters * random.integers(1, 9, letters.shape, "int32")
    padded = np.pad(characters, [(0, 0), (0, 2), (0, 3)]), np.pad(heads, [(0, 0), (0, 2)])
    alone = harness.numpy(figure_9([characters[1:2], heads[1:2]]))
    np.testing.assert_allclose(harness.numpy(figure_9(list(padded)))[1:2], alone, atol=1e-6)
    assert np.isfinite(alone).all()


@pytest.mark.parametrize(
    "shapes", [[(2, 3, 4), (2, 3), (2, 3)], [(2, 3, 4, 5), (2, 3, 4), (2, 4)], [(2, 3, 4, 5)]]
)
def test_wrong_inputs_are_explained(shapes):
    with pytest.raises(InputError, match="stems, stem_mask, heads"):
        StemGraft()([np.ones(shape) for shape in shapes])
