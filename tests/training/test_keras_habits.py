"""Keras's own callbacks and methods, on every trained family."""

import csv

import keras
import numpy as np
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import cmw_keras as ck
from tests.training.test_checkpoint import FAMILIES


@pytest.mark.parametrize(
    "preset", [pytest.param(name, marks=[pytest.mark.slow] * ("cmw" in name)) for name in FAMILIES]
)
def test_callbacks_summary_evaluate_and_initial_epoch(topic_texts, tmp_path, capsys, preset):
    corpus = ck.Corpus.from_texts(topic_texts[:12], lowercase=True, parser="chain")
    options = FAMILIES[preset] | {"min_count": 1, "falling_rate": False}
    model = ck.create_model(preset, corpus, **options)
    weights, vectors = {}, {}

    def keep(epoch, logs):
        weights[epoch] = model.get_weights()
        vectors[epoch] = np.concatenate([np.ravel(one) for one in model.trainable_weights])

    callbacks = [
        keras.callbacks.LearningRateScheduler(lambda epoch: [0.01, 0.01, 0.0, 0.01][epoch - 2]),
        keras.callbacks.LambdaCallback(on_epoch_end=keep),
        keras.callbacks.ModelCheckpoint(tmp_path / "{epoch}.keras"),
        keras.callbacks.EarlyStopping(min_delta=1e9, patience=2, restore_best_weights=True),
        keras.callbacks.CSVLogger(tmp_path / "log.csv"),
        keras.callbacks.TensorBoard(tmp_path / "board", histogram_freq=4),
    ]
    history = model.fit(
        corpus, initial_epoch=2, epochs=6, validation_data=corpus, callbacks=callbacks, verbose=0
    )
    assert history.epoch == [2, 3, 4]
    assert (vectors[3] != vectors[2]).any() and (vectors[4] == vectors[3]).all()
    np.testing.assert_equal(model.get_weights(), weights[2])
    np.testing.assert_equal(ck.load_model(tmp_path / "4.keras").get_weights(), weights[3])

    with (tmp_path / "log.csv").open() as file:
        rows = list(csv.DictReader(file))
    for name, values in history.history.items():
        np.testing.assert_allclose([float(row[name]) for row in rows], values)
    for side in "train", "validation":
        events = EventAccumulator(str(tmp_path / "board" / side)).Reload()
        assert [event.step for event in events.Tensors("epoch_loss")] == [2, 3, 4]

    scores = model.evaluate(corpus, verbose=0, return_dict=True)
    listed = model.evaluate(corpus, verbose=0)
    assert dict(zip(model.metrics_names, listed, strict=True)) == pytest.approx(scores)
    assert scores["loss"] == pytest.approx(history.history["val_loss"][0], rel=1e-4)
    model.summary()
    assert f"Trainable params: {len(vectors[2]):,} " in capsys.readouterr().out
