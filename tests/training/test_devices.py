"""Two devices, and two processes, give the result of one device."""

import os
import socket
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import cmw_keras as ck
from cmw_keras.training.replicas import Share, Split
from tests.training import on_devices

# Between them: accumulation, clipping, running means, shards, and blocks that need padding.
MODELS = {
    "cmw_small": {
        **{"dimension": 4, "character_dimension": 2, "cut_threshold": -9},
        **{"batch_size": 8, "packs": 2, "max_pack_size": 2, "clipnorm": 0.1},
    },
    "skipgram_joint": {
        **{"dimension": 4, "subsample": 0, "optimizer": "adagrad", "output": "negative_sampling"},
        **{"tokens_per_step": 96, "unit_memory": 0.004},
    },
}


def launch(backend, *arguments):
    command = [sys.executable, on_devices.__file__, *map(str, arguments)]
    environment = os.environ | {"KERAS_BACKEND": backend, "JAX_PLATFORMS": "cpu"}
    return subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True)


def state(model):
    levels = getattr(model.settings, "unit_levels", [])
    return model.get_weights() + [model.matrix(level) for level in levels]


@pytest.mark.slow
def test_files_from_tensorflow_train_alike_on_two_devices_and_in_two_jax_processes(
    topic_texts, tmp_path
):
    corpus = ck.Corpus.from_texts(
        topic_texts, tmp_path / "corpus.h5", lowercase=True, parser="chain"
    )
    models = {name: ck.create_model(name, corpus, min_count=1, **MODELS[name]) for name in MODELS}
    for name, model in models.items():
        model.save(tmp_path / f"{name}.start.keras")
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    runs = [launch("tensorflow", tmp_path, "mirrored")]
    runs += [launch("jax", tmp_path, "jax", address, process) for process in (0, 1)]
    try:
        expected = {
            name: on_devices.train(model, corpus, tmp_path / f"{name}.single.keras")
            for name, model in models.items()
        }
        for run in runs:
            errors = run.communicate(timeout=600)[1]
            assert run.returncode == 0, errors[-3000:]
    finally:
        for run in runs:
            run.kill()

    close = {"rtol": 1e-3, "atol": 1e-4}
    for name, model in models.items():
        start = state(ck.load_model(tmp_path / f"{name}.start.keras", compile=False))
        assert np.abs(state(model)[0] - start[0]).max() > 0.005
        for mode in "mirrored", "jax":
            loaded = ck.load_model(tmp_path / f"{name}.{mode}.keras", compile=False)
            for found, wanted in zip(state(loaded), state(model), strict=True):
                np.testing.assert_allclose(found, wanted, **close, err_msg=f"{name}, {mode}")
        for run in "mirrored", "jax0", "jax1":
            answers = np.load(tmp_path / f"{name}.{run}.npz")
            for key, wanted in expected[name].items():
                np.testing.assert_allclose(answers[key], wanted, **close, err_msg=f"{run}, {key}")


@settings(max_examples=50, derandomize=True, deadline=None, database=None)
@given(st.tuples(*[st.integers(1, 5)] * 3), st.sampled_from([None, 0, 1, 2]), st.integers(1, 4))
def test_the_replicas_shares_make_up_the_batch(shape, axis, replicas):
    array, split = np.arange(np.prod(shape)).reshape(shape), Split(axis)
    share = Share(replicas, range(replicas))
    laid = split.apply(array, share)
    assert laid.shape == split.shape(shape, share)
    alone = [split.apply(array, Share(replicas, range(own, own + 1))) for own in share.local]
    assert (np.concatenate(alone) == laid).all()
    shares = np.split(laid, replicas)
    whole = shares[-1] if axis is None else np.concatenate(shares, axis)
    assert (whole[tuple(map(slice, shape))] == array).all() and (whole >= 0).sum() == array.size


@pytest.mark.parametrize("replicas", [1, 2, 3, 16])
def test_accelerators_take_the_papers_step_in_fewer_passes(replicas):
    paper = ck.models.PRESETS["cmw_wikipedia"].settings
    larger = paper.for_accelerators(replicas)
    assert larger.packs >= 8 and larger.pack_size == paper.pack_size
    assert larger.packs * larger.pack_size * larger.accumulation_steps == 51_200
