"""Keras's own callbacks and methods, on every trained family."""

import csv

import keras
import numpy as np
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import cmw_keras as ck
from tests.training.test_checkpoint import FAMILIES


@pytest.mark.parametrize("preset", FAMILIES)
def test_callbacks_summary_evaluate_and_initial_epoch(topic_texts, tmp_path, capsys, preset):
    corpus = ck.Corpus.from_texts(topic_texts[:12], lowercase=True, parser="chain")
    options = FAMILIES[preset] | {"min_count": 1, "falling_rate": False}
    model = ck.create_model(preset, corpus, **options)
    weights = {}
    callbacks = [
        keras.callbacks.LearningRateScheduler(lambda epoch: [0.01, 0.01, 0.0, 0.01][epoch - 2]),
        keras.callbacks.LambdaCallback(
            on_epoch_end=lambda n, _: weights.update({n: model.get_weights()})
        ),
        keras.callbacks.ModelCheckpoint(tmp_path / "{epoch}.keras"),
        keras.callbacks.EarlyStopping(min_delta=1e9, patience=2, restore_best_weights=True),
        keras.callbacks.CSVLogger(tmp_path / "log.csv"),
        keras.callbacks.TensorBoard(tmp_path / "board", histogram_freq=4),
    ]
    history = model.fit(
        corpus, initial_epoch=2, epochs=6, validation_data=corpus, callbacks=callbacks, verbose=0
    )
    assert history.epoch == [2, 3, 4]
    assert (weights[3][0] != weights[2][0]).any() and (weights[4][0] == weights[3][0]).all()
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
    assert f"{model.count_params():,}" in capsys.readouterr().out.replace("Total", "\n")
