"""The frozen layer that takes strings."""

import keras
import numpy as np
import pytest

import cmw_keras as ck

TEXTS = ["Oil prices rose.", "Wheat fell.", "We’ll recieve oil", "IŞIK wheat"]

only_tensorflow = pytest.mark.skipif(
    keras.backend.backend() != "tensorflow", reason="JAX has no tensors of strings"
)


@pytest.mark.parametrize("sequence_length", [None, np.int64(3)])
def test_the_keras_layer_trains_saves_and_loads_in_a_users_model(
    encoder, tmp_path, sequence_length
):
    small = encoder.compact("int8")
    layer = small.to_keras_layer(sequence_length)
    if sequence_length:
        expected = [[*small.word_vectors().embed(["wheat", "fell"]), np.zeros(32)]]
    else:
        expected = small.encode(["wheat fell"])
    np.testing.assert_allclose(layer(["Wheat, fell!"]), expected, atol=1e-6)
    model = keras.Sequential(
        [keras.Input((), dtype="string"), layer, keras.layers.Flatten(), keras.layers.Dense(1)]
    )
    check_learns_and_reloads(model, [*TEXTS, ""], [1, 0, 1, 0, 0], tmp_path)


def check_learns_and_reloads(model, texts, labels, tmp_path):
    texts, labels = np.array(texts, object), np.array(labels)
    model.compile(keras.optimizers.SGD(0.01), "mse")
    losses = model.fit(texts, labels, epochs=3, verbose=0).history["loss"]
    assert losses[-1] < losses[0]
    model.save(tmp_path / "mine.keras")
    loaded = keras.saving.load_model(tmp_path / "mine.keras")
    np.testing.assert_array_equal(loaded.predict(texts, verbose=0), model.predict(texts, verbose=0))


@only_tensorflow
def test_the_layer_starts_a_sequential_that_has_no_input(encoder, tmp_path):
    layer = encoder.to_keras_layer()
    model = keras.Sequential([layer, keras.layers.Dense(1)])
    check_learns_and_reloads(model, [*TEXTS[:3], ""], [1, 0, 1, 0], tmp_path)


@only_tensorflow
def test_exporting_the_layer_is_refused_before_anything_is_written(encoder, tmp_path):
    import tensorflow as tf

    layer, texts = encoder.to_keras_layer(name="mine"), keras.Input((), dtype="string")
    inner = keras.Sequential([keras.Input((), dtype="string"), layer])
    outer = keras.Model(texts, keras.layers.Dense(1)(inner(texts)))
    for model in inner, outer:
        with pytest.raises(ck.InputError, match=r"'mine', from to_keras_layer.*to_backbone"):
            model.export(tmp_path / "exported", verbose=False)
    assert not list(tmp_path.iterdir())
    tf.train.Checkpoint(outer).save(tmp_path / "checkpoint")
