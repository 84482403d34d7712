import keras
import numpy as np
import pytest

import cmw_keras as ck

TINY = {"dimension": 8, "character_dimension": 2, "batch_size": 8, "cut_threshold": -9}


@pytest.fixture
def policy():
    yield keras.config.set_dtype_policy
    keras.config.set_dtype_policy("float32")


@pytest.mark.parametrize(
    ("name", "output"),
    [
        ("mixed_float16", "sampled_softmax"),
        pytest.param(
            "mixed_bfloat16", "softmax", marks=[pytest.mark.both_backends, pytest.mark.slow]
        ),
    ],
)
def test_mixed_precision_learns_and_loads_in_full(topic_texts, tmp_path, policy, name, output):
    corpus = ck.Corpus.from_texts(topic_texts, parser="chain")
    policy(name)
    model = ck.create_model("cmw_small", corpus, output=output, negatives=8, **TINY)
    assert model.network.forward.compute_dtype == name.removeprefix("mixed_")
    losses = model.fit(corpus, epochs=3, verbose=0).history["character_loss"]
    assert losses[-1] < losses[0] - 0.1
    vectors = model.word_vectors().matrix
    model.save(tmp_path / "m.keras")
    policy("float32")
    loaded = ck.load_model(tmp_path / "m.keras", compile=False)
    np.testing.assert_allclose(loaded.word_vectors().matrix, vectors, atol=0.03)


@pytest.mark.filterwarnings("ignore:Subsampling")
@pytest.mark.parametrize("preset", ["concat_joint", "glove", "cmw_joint"])
def test_tables_stay_in_full_precision(topic_corpus, policy, preset):
    policy("mixed_float16")
    model = ck.create_model(preset, topic_corpus, dimension=4, min_count=1)
    assert {layer.compute_dtype for layer in [model, *model.layers]} == {"float32"}
    assert not isinstance(model.optimizer, keras.optimizers.LossScaleOptimizer)
    assert keras.config.dtype_policy().name == "mixed_float16"
