"""`PieceTable` and `PositionalContext` against NumPy."""

import keras
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import cmw_keras as ck
from cmw_keras.layers.contexts import PositionalContext, SkipGramContext
from cmw_keras.layers.piece_table import PieceTable


def random_table(seed, max_subwords):
    random, table = (
        np.random.default_rng(seed),
        PieceTable(7, 5, pieces=6, max_subwords=max_subwords),
    )
    own, pieces = random.normal(size=(7, 5)), random.normal(size=(6, 5))
    members = np.array(
        [random.permutation([-1] * 4 + [*range(6)])[:max_subwords] for _ in range(7)]
    )
    table.embeddings.assign(own)
    table.pieces.embeddings.assign(pieces)
    table.members.assign(members)
    return table, own, pieces, [row[row >= 0] for row in members]


@settings(max_examples=10, deadline=None, derandomize=True)
@given(st.integers(0, 1000), st.integers(0, 4))
def test_a_word_is_the_mean_of_its_rows(seed, max_subwords):
    table, own, pieces, members = random_table(seed, max_subwords)
    means = np.array([np.vstack([own[i], pieces[m]]).mean(axis=0) for i, m in enumerate(members)])
    ids = np.random.default_rng(seed).integers(0, 7, (2, 3))
    np.testing.assert_allclose(table(ids), means[ids], atol=1e-5)


@pytest.mark.both_backends
def test_each_row_takes_the_whole_gradient_up_to_its_limit():
    table, own, pieces, members = random_table(0, 3)
    expected_updates = np.linspace(0.1, 1.3, 7)
    table.set_gradient_scales(expected_updates)
    ids, errors = np.array([0, 3, 3, 6]), np.random.default_rng(1).normal(size=(4, 5))
    model = keras.Sequential([keras.Input((), dtype="int32"), table])
    model.compile(ck.optimizers.SGD(1.0), lambda y, x: keras.ops.sum(y * x), jit_compile=True)
    model.train_on_batch(ids, errors)
    for word, error in zip(ids, errors, strict=True):
        own[word] -= error / max(expected_updates[word], 1)
        for piece in members[word]:
            shared = sum(
                load for load, m in zip(expected_updates, members, strict=True) if piece in m
            )
            pieces[piece] -= error / max(shared, 1)
    np.testing.assert_allclose(table.embeddings.numpy(), own, atol=1e-5)
    np.testing.assert_allclose(table.pieces.embeddings.numpy(), pieces, atol=1e-5)


def test_position_weights_multiply_only_the_nearest_siblings():
    random = np.random.default_rng(0)
    rows, groups = random.normal(size=(1, 8, 4)), np.array([[0, 0, 0, 0, 0, 1, 1, -1]])
    draws, factors = random.integers(1, 4, (1, 8), np.int32), random.normal(size=(2, 4))
    context = PositionalContext(3, positions=1)
    context(rows, groups, draws)
    context.position_weights.assign(factors)
    queries, weights = (np.array(x[0]) for x in context(rows, groups, draws))
    links = np.array(SkipGramContext(3)(rows, groups, draws)[1][0])
    for node in range(8):
        near = {node - 1: factors[0], node + 1: factors[1]}
        expected = [rows[0, i] * near.get(i, 1) for i in np.flatnonzero(links[:, node])]
        found = queries[weights[:, node] > 0]
        np.testing.assert_allclose(sorted(map(list, found)), sorted(map(list, expected)), atol=1e-5)
