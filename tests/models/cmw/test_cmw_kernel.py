"""The fused kernel takes the graph's steps."""

from itertools import pairwise

import keras
import numba
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cmw_keras.errors import InputError
from cmw_keras.kernels.cmw import gates, trees
from cmw_keras.kernels.cmw.arrays import Scratch
from cmw_keras.kernels.cmw.tries import build_trie
from cmw_keras.models.cmw import kernel
from cmw_keras.training.checkpoint import Checkpoint


def state(model):
    return [one.numpy() for one in [*model.weights, *model.optimizer.variables]]


@pytest.mark.parametrize(
    ("options", "taught", "splitter"),
    [
        ({"clipnorm": 0.5}, True, False),
        # The published presets, one with a step of several passes.
        ({"preset": "cmw_shakespeare"}, False, False),
        pytest.param(
            {
                "preset": "cmw_wikipedia",
                "min_count": 1,
                "optimizer": "adadelta",
                "max_pack_size": 4,
            },
            False,
            False,
            marks=pytest.mark.both_backends,
        ),
        pytest.param(
            {"preset": "cmw_shakespeare", "optimizer": "adagrad"},
            False,
            False,
            marks=pytest.mark.slow,
        ),
        pytest.param(
            {"by_side": True, "peepholes": "diagonal", "standardized": False, "clipnorm": None},
            False,
            True,
            marks=pytest.mark.slow,
        ),
        # Few sentences have a target, and some steps have none.
        pytest.param(
            {"max_words": 2, "batch_size": 1, "cut_threshold": 0.02},
            False,
            False,
            marks=[pytest.mark.slow, pytest.mark.both_backends],
        ),
    ],
)
def test_an_epoch_ends_with_the_graphs_weights_optimizer_and_losses(
    make_model, corpus, teacher, options, taught, splitter
):
    states, histories = [], []
    for is_fused in True, False:
        model = make_model(randomize=True, teacher=teacher if taught else None, **options)
        if taught:
            model.network.teacher.steps.assign(model.settings.teacher_epochs)
        if splitter:
            model.fit_splitter(corpus)
        model.compile(fused=is_fused)
        histories.append(model.fit(corpus, epochs=1, verbose=0).history)
        states.append(state(model))
    for ours, theirs in zip(*states, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-3 * np.abs(theirs).max() + 1e-7)
    assert histories[0] == {k: pytest.approx(v, rel=1e-4) for k, v in histories[1].items()}


def test_threads_the_size_of_a_batch_and_resuming_change_nothing(
    make_model, corpus, tmp_path, monkeypatch
):
    def crash(batch, logs):
        if batch == 2:
            raise ZeroDivisionError

    def trained(threads, *callbacks):
        model = make_model(batch_size=4)
        model.compile(fused=True, threads=threads)
        model.fit(corpus, epochs=2, verbose=0, callbacks=list(callbacks))
        return state(model)

    expected = trained(1)
    monkeypatch.setattr(kernel, "LEAST_BATCHES", 4)  # 13 steps, in batches of 3
    checkpoint = Checkpoint(tmp_path / "run.keras", batches=1)
    with pytest.raises(ZeroDivisionError):
        trained(2, checkpoint, keras.callbacks.LambdaCallback(on_train_batch_end=crash))
    np.testing.assert_equal(trained(2, checkpoint), expected)


def test_what_the_kernel_lacks_is_named_and_runs_on_the_graph(make_model, model):
    def refused(model, cause, *optimizer):
        with pytest.raises(InputError, match=cause):
            model.compile(*optimizer, fused=True)
        assert not model.fused

    assert "full softmax" in model.why_not_fused()
    frozen = make_model()
    frozen.network.tree.trainable = False
    refused(frozen, "frozen", keras.optimizers.Adam())


@pytest.mark.parametrize("preset", ["cmw_small", "cmw_shakespeare", "cmw_wikipedia"])
def test_every_preset_is_on_the_kernel_by_default(make_model, preset):
    assert make_model(preset=preset, min_count=1).fused


@pytest.mark.slow
def test_any_keras_optimizer_takes_the_graphs_steps(make_model, corpus):
    states = []
    for is_fused in True, False:
        model, schedule = make_model(randomize=True), keras.optimizers.schedules.CosineDecay(0.1, 9)
        model.compile(
            keras.optimizers.SGD(schedule, momentum=0.9, weight_decay=0.1), fused=is_fused
        )
        model.fit(corpus, epochs=1, verbose=0)
        states.append(state(model))
    for ours, theirs in zip(*states, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-3 * np.abs(theirs).max() + 1e-7)


@settings(max_examples=50, derandomize=True, deadline=None, database=None)
@given(st.lists(st.lists(st.integers(1, 3), max_size=5), min_size=1, max_size=12).filter(any))
def test_a_trie_has_one_node_for_each_prefix(sequences):
    trie = build_trie(np.array([own + [0] * (6 - len(own)) for own in sequences]))
    prefixes, spelled = {0: ()}, []
    for nodes, parents in zip(pairwise(trie.node_ends), pairwise(trie.branch_ends), strict=True):
        assert set(trie.parents[slice(*nodes)]) == set(range(*parents))
        for node in range(*nodes):
            spelled.append((*prefixes[trie.parents[node]], trie.ids[node]))
            if trie.branches[node]:
                prefixes[trie.branches[node]] = spelled[-1]
    assert len(set(spelled)) == len(spelled) == len(trie.ids)
    for own, nodes in zip(sequences, trie.nodes, strict=True):
        for length in range(1, len(own) + 1):
            assert spelled[nodes[length - 1]] == tuple(own[:length])


def test_tanh_is_exact_to_rounding_and_keeps_a_nan():
    x = np.float32([*np.linspace(-30, 30, 6001), np.inf, -np.inf, np.nan])
    np.testing.assert_allclose(
        numba.vectorize(lambda one: gates.tanh(one))(x), np.tanh(x), atol=2e-6
    )


@pytest.mark.parametrize("sizes", [(1, 1, 1), (5, 0, 3), (0, 4, 16), (7, 129, 107), (140, 300, 64)])
def test_products_of_any_shape_and_order(sizes):
    random, scratch = np.random.default_rng(0), Scratch()
    left, right = (random.normal(size=size).astype("float32") for size in pairwise(sizes))
    for order in np.ascontiguousarray, np.asfortranarray:
        scratch.empty("out", sizes[0], sizes[2]).fill(np.nan)
        found = scratch.product("out", order(left), order(right))
        np.testing.assert_allclose(found, left @ right, atol=1e-4)


def test_depths_of_a_long_chain_and_of_a_cycle():
    np.testing.assert_array_equal(trees.depths(np.arange(1000) - 1), np.arange(1000))
    with pytest.raises(ValueError, match="cycle"):
        trees.depths(np.array([-1, 2, 3, 1]))
