"""What can be checked of GPUs without one."""

import warnings

import keras
import numpy as np
import pytest

import cmw_keras as ck
from cmw_keras import backend
from cmw_keras.layers import tree_sweep
from cmw_keras.models.cmw_joint import stages
from cmw_keras.training import execution


@pytest.mark.skipif(not backend.TENSORFLOW, reason="Only TensorFlow keeps int32 on the host")
@pytest.mark.filterwarnings("ignore:Subsampling")
def test_no_variable_is_int32(topic_texts):
    corpus = ck.Corpus.from_texts(topic_texts, lowercase=True, parser="chain")
    presets = ["skipgram_joint", "concat_plain", "cmw_joint", "cmw_text", "cmw_small", "glove"]
    for preset in presets:
        model = ck.create_model(preset, corpus, dimension=16, min_count=1)
        variables = model.variables + model.optimizer.variables
        for kind in ck.optimizers.SGD, ck.optimizers.Adagrad, ck.optimizers.Adadelta:
            (optimizer := kind()).build(model.trainable_variables[:1])
            variables += optimizer.variables
        assert not [one.path for one in variables if one.value.dtype.name == "int32"], preset


@pytest.mark.skipif(backend.has_accelerator(), reason="The GPU is in use")
@pytest.mark.parametrize(
    ("device", "visible", "warns"),
    [("nvidia0", None, 1), ("nvidia3", "0", 1), ("nvidia0", "-1", 0), ("nvidiactl", None, 0)],
)
def test_fit_warns_of_a_card_that_it_cannot_use(
    small_model, topic_corpus, tmp_path, monkeypatch, device, visible, warns
):
    (tmp_path / device).touch()
    monkeypatch.setattr(execution, "_SIGNS", {tmp_path: next(iter(execution._SIGNS.values()))})
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    if visible:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        small_model().fit(topic_corpus, epochs=1, verbose=0)
    found = [one for one in caught if "NVIDIA GPU" in str(one.message)]
    assert len(found) == warns
    assert all("pip install" in str(one.message) and one.filename == __file__ for one in found)


def test_a_gpu_sweeps_a_tree_in_one_turn_a_level(monkeypatch):
    """XLA waits for the host at each turn."""

    def swept(accelerator):
        monkeypatch.setattr(backend, "has_accelerator", lambda: accelerator)
        turns = []

        def loop(condition, body, state):
            while condition(*state):
                turns.append(state := body(*state))
            return state

        monkeypatch.setattr(tree_sweep.ops, "while_loop", loop)
        arguments = map(keras.ops.convert_to_tensor, (inputs, kernel, parents, depth, 0 * depth))
        return np.asarray(tree_sweep.add_children(*arguments)), len(turns)

    random, nodes = np.random.default_rng(0), np.arange(3000, dtype="int32")  # 1,000 chains of 3
    inputs, kernel = (random.normal(size=(rows, 4)).astype("float32") for rows in (3000, 4))
    parents, depth = np.maximum(nodes - 1000, -1), nodes // 1000
    (on_cpu, cpu_turns), (on_gpu, gpu_turns) = swept(False), swept(True)
    np.testing.assert_allclose(on_gpu, on_cpu, atol=1e-5)
    assert (cpu_turns, gpu_turns) == (16, 2)


@pytest.mark.parametrize("accelerator", [False, True])
def test_weight_decay_reads_no_table_from_a_gpu(monkeypatch, accelerator):
    weight, read = keras.Variable(np.ones((3, 4), "float32")), []
    monkeypatch.setattr(backend, "has_accelerator", lambda: accelerator)
    monkeypatch.setattr(backend, "view", lambda one: read.append(one) or one.numpy())
    stages._scale(weight, 0.5)
    assert (weight.numpy() == 0.5).all() and bool(read) != accelerator
