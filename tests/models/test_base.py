"""What every trained family gets from the base, shown on the joint models."""

import json
import subprocess
import sys
import zipfile

import keras
import numpy as np
import pytest

import cmw_keras as ck


@pytest.mark.slow
def test_the_seed_alone_decides_the_weights(small_model, topic_corpus):
    def train(seed):
        model = small_model("concat_joint", seed=seed, subsample=0.01)
        model.fit(topic_corpus, epochs=2, verbose=0)
        return model.matrix("word")

    first = train(1)
    np.testing.assert_array_equal(train(1), first)
    assert np.abs(train(2) - first).max() > 0.01


@pytest.mark.both_backends
@pytest.mark.slow
def test_saved_halfway_then_resumed_equals_uninterrupted(small_model, topic_corpus, tmp_path):
    model = small_model("skipgram_joint", optimizer="adadelta", subsample=0.01)
    checkpoint = keras.callbacks.ModelCheckpoint(str(tmp_path / "{epoch}.keras"))
    model.fit(topic_corpus, epochs=3, callbacks=[checkpoint], verbose=0)
    resumed = ck.load_model(tmp_path / "1.keras")
    resumed.fit(topic_corpus, epochs=3, initial_epoch=1, verbose=0)
    for expected, weight in zip(model.get_weights(), resumed.get_weights(), strict=True):
        np.testing.assert_array_equal(weight, expected)


def test_a_fresh_process_loads_quietly_and_trains_on(small_model, topic_corpus, tmp_path):
    model = small_model("skipgram_joint")
    model.fit(topic_corpus, epochs=1, verbose=0)
    model.save(tmp_path / "m.keras")
    script = (
        "import sys, cmw_keras, keras, numpy\n"
        "model = keras.saving.load_model('m.keras')\n"
        "numpy.save('loaded', model.word_vectors().matrix)\n"
        "model.fit(cmw_keras.Corpus.open(sys.argv[1]), epochs=1, verbose=0)\n"
        "numpy.save('trained', model.word_vectors().matrix)\n"
    )
    command = [sys.executable, "-c", script, topic_corpus.path]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (run.returncode, run.stderr) == (0, "")
    np.testing.assert_array_equal(np.load(tmp_path / "loaded.npy"), model.matrix("word"))
    model.fit(topic_corpus, epochs=1, verbose=0)
    np.testing.assert_array_equal(np.load(tmp_path / "trained.npy"), model.matrix("word"))


class RateMeter(ck.optimizers.SGD):
    """Adds up the rates that its steps are given."""

    def build(self, variables):
        super().build(variables)
        self.total = self.add_variable((), name="total")

    def update_step(self, gradient, variable, learning_rate):
        if self._get_variable_index(variable) == 0:
            self.assign_add(self.total, keras.ops.cast(learning_rate, "float32"))


@pytest.mark.both_backends
def test_the_rate_falls_at_every_step_and_multiplies_keras_callbacks(small_model, topic_corpus):
    model, totals = small_model(optimizer=RateMeter(1.0)), [0.0]
    callbacks = [
        keras.callbacks.LearningRateScheduler(lambda epoch, rate: rate * 0.5),
        keras.callbacks.LambdaCallback(
            on_epoch_end=lambda *_: totals.append(float(model.optimizer.total.numpy()))
        ),
    ]
    model.fit(topic_corpus, epochs=4, initial_epoch=2, callbacks=callbacks, verbose=0)
    steps = int(model.optimizer.iterations.numpy()) // 2
    factors = (1 - np.arange(4 * steps) / (4 * steps)).reshape(4, steps).sum(axis=1)
    np.testing.assert_allclose(np.diff(totals), factors[2:] * [0.5, 0.25], rtol=1e-4)
    assert float(model.optimizer.learning_rate.numpy()) == 0.25


def test_stock_optimizers_get_merged_gradients(small_model, topic_corpus):
    stock = keras.optimizers.Adagrad(0.05, initial_accumulator_value=0.0, epsilon=1e-6)
    matrices = []
    for optimizer in [stock, ck.optimizers.Adagrad(0.05)]:
        model = small_model()
        model.compile(optimizer)
        model.fit(topic_corpus, epochs=1, steps_per_epoch=1, verbose=0)
        matrices.append(model.matrix("word"))
    np.testing.assert_allclose(*matrices, atol=1e-4)


@pytest.mark.parametrize("options", [{"jit_compile": False}, {"optimizer": "adam"}])
def test_other_ways_to_compile_train_too(small_model, topic_corpus, options):
    model = small_model(tokens_per_step=256)
    model.compile(**options)
    losses = model.fit(topic_corpus, epochs=3, verbose=0).history["loss"]
    assert losses[-1] < losses[0]


def test_history_has_means_and_progress_has_speed(small_model, topic_corpus, capsys):
    model = small_model("skipgram_joint", output="softmax", upper_weight=0.5, learning_rate=1e-9)
    logs = model.fit(topic_corpus, epochs=1, validation_split=0.2).history
    for prefix in ["", "val_"]:
        [word], [sentence], [paragraph] = (logs[f"{prefix}{p}_loss"] for p in model.settings.levels)
        np.testing.assert_allclose(word, np.log(24), rtol=1e-4)
        np.testing.assert_allclose(
            logs[f"{prefix}loss"], word + (sentence + paragraph) / 2, rtol=1e-5
        )
    printed = capsys.readouterr()
    assert printed.out == "" and "words/s" in printed.err and "left" in printed.err
    scores = model.evaluate(topic_corpus, return_dict=True, verbose=0)
    np.testing.assert_allclose(scores["word_loss"], np.log(24), rtol=1e-4)


def test_divergence_stops_training_and_names_the_rate(small_model, topic_corpus):
    with pytest.raises(ck.DivergedError, match=r"learning rate 1e\+04"):
        small_model(learning_rate=1e4).fit(topic_corpus, epochs=5, verbose=0)


def test_any_token_survives_saving(small_model, tmp_path):
    words = ["a\nb", "a\rb", "a\u2028b", "a\xa0b", "a b", "😀", '"']
    model = small_model(corpus=ck.Corpus.from_sentences([words]))
    model.save(tmp_path / "m.keras")
    assert ck.load_model(tmp_path / "m.keras").word_vectors().words == words


def test_a_failed_save_leaves_the_old_file(small_model, tmp_path, monkeypatch):
    model, path = small_model(), tmp_path / "m.keras"
    model.save(path)
    before = path.read_bytes()

    def fail(*_):
        raise OSError("No space left on device")

    monkeypatch.setattr(type(model), "save_assets", fail)
    with pytest.raises(OSError, match="No space"):
        model.save(path)
    assert path.read_bytes() == before and list(tmp_path.iterdir()) == [path]


def test_truncated_foreign_and_newer_files_give_three_errors(small_model, tmp_path):
    small_model().save(good := tmp_path / "good.keras")
    (tmp_path / "cut.keras").write_bytes(good.read_bytes()[:-300])
    keras.Sequential([keras.Input((2,)), keras.layers.Dense(1)]).save(tmp_path / "foreign.keras")
    with zipfile.ZipFile(good) as old, zipfile.ZipFile(tmp_path / "newer.keras", "w") as new:
        config = json.loads(old.read("config.json"))
        config["config"]["format_version"] += 1
        for name in old.namelist():
            new.writestr(name, json.dumps(config) if name == "config.json" else old.read(name))
    causes = {
        "cut": "truncated",
        "foreign": "not a cmw_keras",
        "newer": "Upgrade",
        "no": "No model",
    }
    for name, cause in causes.items():
        with pytest.raises(ck.InputError, match=cause):
            ck.load_model(tmp_path / f"{name}.keras")


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"preset": "skipgram"}, "Did you mean 'skipgram_"),
        ({"dimensions": 5}, "Did you mean 'dimension'"),
        ({"output": "hs"}, "Valid: hierarchical_softmax"),
        ({"optimizer": 3}, "Valid: sgd"),
        ({"dimension": 0}, "at least 1"),
        ({"dimension": 2.5}, "an integer"),
        ({"window": True}, "an integer"),
        ({"learning_rate": float("nan")}, "a number"),
        ({"block_length": 3}, "above the window"),
        ({"min_count": 10**6}, "Lower min_count"),
        ({"corpus": "wiki.h5"}, "must be a Corpus"),
    ],
)
def test_bad_options_say_what_is_valid(small_model, overrides, message):
    with pytest.raises(ValueError, match=message):
        small_model(**overrides)


def test_bad_calls_are_refused(small_model, topic_corpus):
    model = small_model()
    with pytest.raises(ck.InputError, match="must be a Corpus"):
        model.fit("corpus.h5", epochs=1)
    with pytest.raises(ck.InputError, match="batch_size"):
        model.fit(topic_corpus, epochs=1, batch_size=32)
    with pytest.raises(ck.InputError, match="own losses"):
        model.compile(loss="mse")
    with pytest.raises(ck.InputError, match="Did you mean 'epochs'"):
        model.fit(topic_corpus, epochs=1, epoch=5)
    with pytest.raises(ck.InputError, match="must be a Corpus"):
        model.evaluate("corpus.h5")


@pytest.mark.parametrize("preset", ["skipgram_plain", "glove", "levy_explicit"])
@pytest.mark.both_backends
def test_a_lower_cased_model_reads_a_cased_corpus_alike(topic_corpus, topic_texts, preset):
    cased = ck.Corpus.from_texts(topic_texts, punctuation=False)
    matrices = []
    for corpus in topic_corpus, cased:
        options = {"skipgram_plain": {"subsample": 0}}.get(preset, {})
        model = ck.create_model(preset, topic_corpus, min_count=1, **options)
        model.fit(corpus, epochs=1, verbose=0)
        matrices.append(model.word_vectors().embed(model.vocabulary.words))
    np.testing.assert_array_equal(*matrices)


@pytest.mark.parametrize("name", ["epochs", "initial_epoch", "steps_per_epoch", "validation_steps"])
@pytest.mark.parametrize("value", [-1, 1.5, "2"])
def test_counts_that_are_not_counts_are_refused(small_model, topic_corpus, name, value):
    with pytest.raises(ck.InputError, match=name):
        small_model().fit(topic_corpus, **{name: value})


def test_options_that_do_nothing_are_warned_of(small_model):
    with pytest.warns(UserWarning, match="`parent_weight` needs .* `negatives` needs"):
        small_model(parent_weight=0.5, negatives=9)
