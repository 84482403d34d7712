import keras
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cmw_keras.errors import InputError
from cmw_keras.layers import TreeRecursive
from cmw_keras.layers.tree_sweep import CHUNK

pytestmark = pytest.mark.both_backends


def random_trees(random, batch, length, shape="random"):
    """Trees over random subsets of the positions. Masked positions hold nonsense."""
    parents = random.integers(-5, 2 * length, (batch, length)).astype("int32")
    mask = np.zeros((batch, length), bool)
    for row in range(batch):
        nodes = random.permutation(length)[: length if row == 0 else random.integers(1, length + 1)]
        mask[row, nodes] = True
        parents[row, nodes[0]] = -1
        for k in range(1, len(nodes)):
            above = {"random": random.integers(k), "chain": k - 1, "star": 0}[shape]
            parents[row, nodes[k]] = nodes[above]
    return random.normal(size=(batch, length, 3)).astype("float32"), parents, mask


def recursion(x, parents, mask, weights, by_side=False, relations=None):
    kernel, recurrent, bias = weights
    matrices = recurrent.reshape(-1, len(bias), len(bias))
    nodes = np.zeros((*parents.shape, len(bias)))

    def visit(row, node):
        total = x[row, node] @ kernel + bias
        for child in np.flatnonzero(mask[row] & (parents[row] == node)):
            kind = 0 if relations is None else relations[row, child]
            kind = 2 * kind + (child > node) if by_side else kind
            total = total + visit(row, child) @ matrices[kind]
        nodes[row, node] = np.tanh(total)
        return nodes[row, node]

    return nodes, np.array([visit(*root) for root in np.argwhere(mask & (parents == -1))])


@settings(max_examples=15, derandomize=True, deadline=None, database=None)
@given(
    seed=st.integers(0, 1000),
    length=st.sampled_from([1, 9]),
    by_side=st.booleans(),
    labelled=st.booleans(),
)
def test_equals_a_plain_recursion(harness, seed, length, by_side, labelled):
    random = np.random.default_rng(seed)
    x, parents, mask = random_trees(random, 3, length)
    x[~mask] = np.nan
    relations = random.integers(3, size=parents.shape) if labelled else None
    inputs = [x, parents, relations] if labelled else [x, parents]
    layer = TreeRecursive(4, by_side=by_side, relations=3 if labelled else None)
    layer.build([one.shape for one in inputs])
    weights = harness.randomize(layer, seed)
    expected = recursion(x, parents, mask, weights, by_side, relations)
    for actual, wanted in zip(harness.numpy(layer(inputs, mask=mask)), expected, strict=True):
        np.testing.assert_allclose(actual, wanted, atol=1e-5)


@pytest.mark.parametrize(
    ("shape", "by_side", "jit_compile"),
    [
        ("random", True, True),
        ("chain", False, True),
        ("star", False, True),
        ("random", False, False),
    ],
)
def test_deep_and_wide_trees_have_the_right_values_and_gradients(
    harness, shape, by_side, jit_compile
):
    random = np.random.default_rng(1)
    x, parents, mask = arrays = random_trees(random, 2, CHUNK + 30, shape)
    symbols = [keras.Input(a.shape[1:], dtype=str(a.dtype)) for a in arrays]
    layer = TreeRecursive(4, by_side=by_side)
    model = keras.Model(symbols, layer(symbols[:2], mask=symbols[2])[0])
    kernel, recurrent, bias = harness.randomize(layer)
    weights = [kernel, recurrent * (0.05 if shape == "star" else 0.5), bias]  # short of saturation
    layer.set_weights(weights)
    expected = recursion(x, parents, mask, weights, by_side)[0]
    upstream = random.normal(size=expected.shape)
    gradients = harness.gradients(model, list(arrays), upstream, jit_compile)
    np.testing.assert_allclose(model.predict_on_batch(list(arrays)), expected, atol=1e-4)

    for index, gradient in enumerate(gradients):
        direction = random.normal(size=gradient.shape)
        moved = [w + 1e-7 * direction if i == index else w for i, w in enumerate(weights)]
        change = recursion(x, parents, mask, moved, by_side)[0] - expected
        slope = (upstream * change).sum() / 1e-7
        assert (gradient * direction).sum() == pytest.approx(slope, rel=2e-3)


@pytest.mark.parametrize("parents", [[1, 0, -1, 0], [-1, 1, 0, 0], [-1, 9, 0, 0], [-1, 3, 0, 0]])
def test_a_row_that_is_no_tree_is_nan_and_spoils_no_other(harness, parents):
    mask = np.array([[1, 1, 1, 0]] * 2, bool)
    inputs = [np.ones((2, 4, 3), "float32"), np.array([parents, [-1, 0, 1, 0]])]
    root = harness.numpy(TreeRecursive(4)(inputs, mask=mask))[1]
    assert np.isnan(root[0]).all() and np.isfinite(root[1]).all()


def test_takes_an_embeddings_mask_and_averages_several_roots():
    ids, parents = keras.Input((None,), dtype="int32"), keras.Input((None,), dtype="int32")
    x = keras.layers.Embedding(9, 4, mask_zero=True)(ids)
    model = keras.Model([ids, parents], TreeRecursive(4)([x, parents]))
    nodes, root = model.predict_on_batch([np.array([[3, 4, 0], [0, 0, 0]]), np.full((2, 3), -1)])
    np.testing.assert_allclose(root, [nodes[0, :2].mean(axis=0), np.zeros(4)], atol=1e-6)


def test_works_in_a_model(harness):
    x, parents, mask = random_trees(np.random.default_rng(0), 3, 7)
    harness.check(TreeRecursive(4, by_side=True), [x, parents], mask)


def test_wrong_arguments_are_explained():
    with pytest.raises(InputError, match="units"):
        TreeRecursive(0)
    with pytest.raises(InputError, match="x, parents, relations"):
        TreeRecursive(4, relations=2)([np.ones((2, 3, 4)), np.ones((2, 3), int)])
