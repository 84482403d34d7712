"""The fused kernel behind `fit`: when it serves, and that all of `fit` still holds."""

import signal

import joblib
import keras
import numpy as np
import pytest

import cmw_keras as ck
from cmw_keras import backend
from cmw_keras.models.joint import kernel as trainer
from cmw_keras.models.joint import steps

pytestmark = pytest.mark.both_backends
SAMPLED = {"output": "negative_sampling"}


@pytest.fixture
def three_workers(monkeypatch):
    monkeypatch.setattr(joblib, "cpu_count", lambda: 3)
    monkeypatch.setattr(trainer, "WORKER_TOKENS", 100)
    monkeypatch.setattr(steps, "STEPS_PER_BATCH", 4)


def state(model):
    return [np.array(variable) for variable in model.weights + model.optimizer.variables]


def assert_same(model, expected):
    for found, wanted in zip(state(model), state(expected), strict=True):
        np.testing.assert_array_equal(found, wanted)


def after_batch(number, action):
    def listen(batch, logs):
        if batch == number:
            action()

    return keras.callbacks.LambdaCallback(on_train_batch_end=listen)


@pytest.mark.parametrize(
    ("preset", "overrides", "options", "reason"),
    [
        ("concat_plain", {}, {}, "not concat"),
        ("skipgram_plain", {"output": "nce"}, {}, "with nce"),
        ("skipgram_plain", {"optimizer": "adadelta"}, {}, "not this Adadelta"),
        ("cbow_plain", {}, {"optimizer": ck.optimizers.SGD(momentum=0.5)}, "`momentum`"),
        ("cbow_plain", {}, {"optimizer": keras.optimizers.SGD(clipnorm=1)}, "`clipnorm`"),
        ("cbow_plain", {}, {"run_eagerly": True}, "eagerly"),
        ("cmw_joint", {"positions": 1}, {}, "position weights"),
    ],
)
def test_it_gives_way_to_the_graph_or_says_why(small_model, preset, overrides, options, reason):
    model = small_model(preset, **overrides)
    model.compile(**options)
    assert not model.fused
    with pytest.raises(ck.InputError, match=reason):
        model.compile(fused=True)


def test_it_serves_by_default_until_a_table_is_frozen(small_model, topic_corpus, capsys):
    assert small_model("cmw_joint").fused
    model = small_model("cbow_joint")
    optimizer = model.optimizer
    model.compile(fused=False)
    assert not model.fused
    model.compile(fused=True, threads=1)
    model.fit(topic_corpus, epochs=1, verbose=2)
    assert model.optimizer is optimizer and "kernel on 1 CPU thread" in capsys.readouterr().err
    model.table("word").trainable = False
    with pytest.raises(ck.InputError, match="frozen"):
        model.fit(topic_corpus, epochs=1, verbose=0)


@pytest.mark.parametrize("options", [{"fused": "yes"}, {"repeatable": 0}, {"threads": 0}])
def test_bad_ways_to_run_are_refused(small_model, options):
    with pytest.raises(ck.InputError, match=next(iter(options))):
        small_model().compile(**options)


@pytest.mark.parametrize(
    ("preset", "overrides"), [("skipgram_joint", SAMPLED), ("cbow_paragraph_vector", {})]
)
def test_its_losses_are_the_graphs_and_either_continues_the_other(
    small_model, topic_corpus, preset, overrides
):
    model = small_model(preset, learning_rate=0.01, **overrides)
    losses = []
    for fused in True, False, True:
        model.compile(fused=fused)
        losses += model.fit(topic_corpus, epochs=3, verbose=0).history["word_loss"]
    assert losses[-1] < losses[0] - 0.2 and np.diff(losses).max() < 0.05
    model.optimizer.learning_rate = 0.0
    before = model.get_weights()
    on_kernel = model.fit(topic_corpus, epochs=1, verbose=0).history
    for old, new in zip(before, model.get_weights(), strict=True):
        np.testing.assert_array_equal(old, new)
    # They differ by the negatives drawn, and by the windows that the graph cuts at a block's end.
    for name, value in model.evaluate(topic_corpus, return_dict=True, verbose=0).items():
        np.testing.assert_allclose(on_kernel[name], value, rtol=0.03)


def test_the_seed_decides_the_weights_on_several_threads(
    small_model, topic_corpus, three_workers, capsys
):
    models = [small_model("skipgram_joint", seed=seed, **SAMPLED) for seed in (1, 1, 2, 1)]
    models[3].compile(repeatable=False)
    losses = [one.fit(topic_corpus, epochs=3, verbose=2).history["loss"][-1] for one in models]
    assert "3 CPU threads, lock-free" in capsys.readouterr().err
    assert_same(models[1], models[0])
    assert np.abs(models[2].matrix("word") - models[0].matrix("word")).max() > 0.01
    np.testing.assert_allclose(losses, losses[0], rtol=0.03)


@pytest.mark.parametrize("rowwise", [False, True], ids=["sgd", "adagrad"])
def test_ctrl_c_saves_and_resuming_is_exact(
    small_model, topic_corpus, three_workers, tmp_path, rowwise
):
    def run(name, *callbacks):
        model = small_model("cbow_joint", unit_memory=0.02, **SAMPLED)
        model.compile(ck.optimizers.Adagrad(0.1, rowwise=True) if rowwise else None, fused=True)
        callbacks = [*callbacks, ck.callbacks.Checkpoint(tmp_path / name)]
        return model, model.fit(topic_corpus, epochs=2, callbacks=callbacks, verbose=0).history

    whole, expected = run("whole.keras")
    with pytest.raises(KeyboardInterrupt):
        run("cut.keras", after_batch(3, lambda: signal.raise_signal(signal.SIGINT)))
    resumed, history = run("cut.keras")
    assert whole.is_sharded and history == expected
    for level in "word", "sentence", "document":
        np.testing.assert_array_equal(resumed.matrix(level), whole.matrix(level))


def test_weights_that_a_callback_reads_or_writes_are_its_own(
    small_model, topic_corpus, three_workers
):
    model, kept = small_model(**SAMPLED), []
    table = model.table("word").embeddings

    def read():
        tensor = backend.view(table)  # which holds the backend's tensor, and not a copy
        kept.extend([tensor, np.array(tensor), model.get_weights()[0], model.matrix("word")])

    model.fit(topic_corpus, epochs=1, callbacks=[after_batch(1, read)], verbose=0)
    assert np.abs(table.numpy() - kept[1]).max() > 1e-3
    for snapshot in kept:
        np.testing.assert_array_equal(snapshot, kept[1])
    undisturbed = small_model(**SAMPLED)
    undisturbed.fit(topic_corpus, epochs=1, verbose=0)
    assert_same(model, undisturbed)

    model.optimizer.learning_rate = 1e-9
    write = after_batch(1, lambda: table.assign(np.full(table.shape, 0.01)))
    model.fit(topic_corpus, epochs=1, callbacks=[write], verbose=0)
    np.testing.assert_allclose(table.numpy(), 0.01, atol=1e-5)


def test_a_schedule_sets_the_rate(small_model, topic_corpus, three_workers):
    model, seen = small_model(**SAMPLED), []
    model.compile(ck.optimizers.SGD(keras.optimizers.schedules.PolynomialDecay(0.05, 50, 0.0)))
    watch = keras.callbacks.LambdaCallback(
        on_epoch_end=lambda *_: seen.append(model.matrix("word"))
    )
    start = model.matrix("word")
    model.fit(topic_corpus, epochs=2, callbacks=[watch], verbose=0)
    assert model.fused and np.abs(seen[0] - start).max() > 0.01
    np.testing.assert_array_equal(*seen)


def test_damaged_subwords_are_refused(small_model, topic_corpus):
    model = small_model("cmw_joint")
    model.character_loss.assign(1.0)
    model.assign_stems([word] for word in model.vocabulary.words)
    members = model.table("word").members
    members.assign(np.full(members.shape, model.sizes.pieces))
    with pytest.raises(ck.InputError, match="damaged"):
        model.fit(topic_corpus, epochs=1, verbose=0)


def test_a_run_that_began_on_the_graph_ends_there(small_model, topic_corpus, tmp_path, capsys):
    def run(*callbacks, **options):
        (model := small_model(**SAMPLED)).compile(**options)
        callbacks = [*callbacks, ck.callbacks.Checkpoint(tmp_path / "run.keras", batches=1)]
        model.fit(topic_corpus, epochs=1, callbacks=callbacks, verbose=2)

    with pytest.raises(ZeroDivisionError):
        run(after_batch(1, lambda: 1 / 0), fused=False)
    run()
    assert "Keras graph" in capsys.readouterr().err.splitlines()[-1]
