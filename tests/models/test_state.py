"""What a model has learned or been told stays so, and nothing answers from an earlier state."""

import sys
from contextlib import suppress

import keras
import numpy as np
import pytest
from keras.callbacks import EarlyStopping, LambdaCallback

import cmw_keras as ck

SPELLER = {"spelling_units": 2, "spelling_epochs": 1}


@pytest.fixture(scope="module")
def saved(topic_corpus, tmp_path_factory):
    """The file of a trained `cmw_joint` without documents."""
    options = {"dimension": 8, "subsample": 0, "hierarchy": "plain", **SPELLER}
    model = ck.create_model("cmw_joint", topic_corpus, **options)
    model.fit(topic_corpus, epochs=2, verbose=0)
    model.save(path := tmp_path_factory.mktemp("state") / "m.keras")
    return path


def interrupted(model, corpus, path, *callbacks, at=1, epochs=4, **options):
    stop = LambdaCallback(on_epoch_begin=lambda epoch, _: epoch == at and sys.exit())
    callbacks = [stop, *callbacks, ck.callbacks.Checkpoint(path)]
    with suppress(SystemExit):
        return model.fit(corpus, epochs=epochs, callbacks=callbacks, verbose=0, **options)


@pytest.mark.both_backends
@pytest.mark.parametrize("table", ["word.table", "word.targets", "word.subwords"])
def test_rows_that_change_places_reach_every_query_and_file(saved, table, tmp_path):
    model = ck.load_model(saved)
    before, weight = model.word_vectors().matrix, model.word_tables()[table].embeddings
    weight.assign(weight.numpy()[::-1])
    keras.saving.save_model(model, tmp_path / "by_keras.keras")  # before any query has noticed
    after = model.word_vectors().matrix
    assert np.abs(after - before).max() > 1e-3
    model.save(tmp_path / "whole.keras")
    model.save_for_inference(tmp_path / "small.keras")
    model.save_for_inference(tmp_path / "compact.keras", dtype="float32")
    for path in tmp_path.iterdir():
        for opened in ck.TextEncoder.load(path), ck.load_model(path):
            np.testing.assert_allclose(opened.word_vectors().matrix, after, atol=1e-6)


def test_a_callback_sees_the_weights_of_its_own_batch(small_model, topic_corpus):
    model, seen = small_model(tokens_per_step=16), []

    def query(*_, **__):
        seen.append(model.word_vectors().matrix)
        np.testing.assert_array_equal(seen[-1], model.matrix("word"))

    model.fit(
        topic_corpus, epochs=2, callbacks=[LambdaCallback(on_train_batch_end=query)], verbose=0
    )
    assert len(np.unique(seen, axis=0)) == len(seen) > 2


def test_weights_bring_the_names_of_their_subwords(saved, topic_corpus, tmp_path):
    trained = ck.load_model(saved)
    trained.save_weights(tmp_path / "m.weights.h5")
    keras.saving.save_weights(trained, tmp_path / "nameless.weights.h5")
    loads = [lambda model: model.set_weights(trained.get_weights())]
    loads += [lambda model, path=path: model.load_weights(path) for path in tmp_path.iterdir()]
    for load in loads:
        load(model := ck.create_model("cmw_joint", topic_corpus, **trained.settings.to_dict()))
        assert model.assets.extra.pieces == trained.assets.extra.pieces != []
        np.testing.assert_array_equal(model.word_vectors().matrix, trained.word_vectors().matrix)
    other = trained.settings.to_dict() | {"stems": 5, "edges": (1,)}
    with pytest.raises(ck.InputError, match=r"stems=6, edges=\[\]"):
        ck.create_model("cmw_joint", topic_corpus, **other).load_weights(tmp_path / "m.weights.h5")


def test_weights_of_other_subwords_leave_the_model_its_names(saved, tmp_path):
    model, other = ck.load_model(saved), ck.load_model(saved)
    members = other.table("word").members
    members.assign(np.where(members.numpy() < 0, 0, -1))
    keras.saving.save_weights(other, tmp_path / "nameless.weights.h5")
    before = vars(model.assets.extra).copy()
    assert_refuses_and_stays(model, tmp_path / "nameless.weights.h5", "other subwords")
    assert vars(model.assets.extra) == before and before["pieces"]


def test_the_rows_of_words_that_another_text_lacks_stay(saved, topic_texts):
    model = ck.load_model(saved)
    absent = [row for row, word in enumerate(model.vocabulary) if word[0] != "x"]
    tables = [model.word_tables()[key].embeddings for key in ("word.table", "word.targets")]
    before = [table.numpy() for table in tables]
    model.fit(topic_texts[::3], epochs=3, verbose=0)
    for table, old in zip(tables, before, strict=True):
        np.testing.assert_array_equal(table.numpy()[absent], old[absent])
        assert (table.numpy() != old).any()


def test_compile_keeps_what_it_is_not_given(small_model, topic_corpus):
    model = small_model(optimizer=ck.optimizers.Adagrad(0.1, rowwise=True))
    model.fit(topic_corpus, epochs=1, verbose=0)
    optimizer = model.optimizer
    for options in (
        {"threads": 4},
        {"repeatable": False},
        {"fused": False},
        {"jit_compile": False},
        {},
    ):
        model.compile(**options)
    assert model.optimizer is optimizer and int(optimizer.iterations)
    model.compile(ck.optimizers.SGD())
    assert (model.execution.threads, model.execution.repeatable) == (4, False)
    assert not (model.fused or model.jit_compile or int(model.optimizer.iterations))


@pytest.mark.both_backends
def test_a_frozen_table_stays_and_is_saved_frozen_with_the_optimizers_state(
    saved, topic_corpus, tmp_path
):
    model = ck.load_model(saved)
    outputs = model.word_tables()["word.targets"].embeddings
    sums, before = model.optimizer.sums_of(outputs).numpy(), model.matrix("word")
    model.get_layer("word_table").trainable = False
    model.compile()
    np.testing.assert_array_equal(model.optimizer.sums_of(outputs), sums)
    model.fit(topic_corpus, epochs=2, verbose=0)
    np.testing.assert_array_equal(model.matrix("word"), before)
    model.save(tmp_path / "m.keras")
    loaded = ck.load_model(tmp_path / "m.keras")
    assert [w.path for w in loaded.trainable_weights] == [w.path for w in model.trainable_weights]
    for found, expected in zip(loaded.optimizer.variables, model.optimizer.variables, strict=True):
        np.testing.assert_array_equal(found, expected)


def test_an_optimizer_serves_one_model(topic_corpus):
    optimizer = ck.optimizers.Adagrad(rowwise=True)
    ck.create_model("cmw_text", topic_corpus, dimension=8, optimizer=optimizer)
    with pytest.raises(ck.InputError, match="Make a new one"):
        ck.create_model("cmw_text", topic_corpus, dimension=8, optimizer=optimizer)


def test_resuming_from_other_vectors_is_refused_and_at_another_rate_is_obeyed(
    small_model, topic_corpus, tmp_path
):
    def start(seed=0, rate=0.02):
        model = small_model(optimizer=ck.optimizers.SGD(rate))
        model.set_word_vectors(np.random.default_rng(seed).normal(0, 0.1, (24, 12)))
        return model

    interrupted(start(), topic_corpus, tmp_path)
    with pytest.raises(ck.InputError, match="given vectors"):
        interrupted(start(seed=1), topic_corpus, tmp_path)
    interrupted(model := start(rate=0.01), topic_corpus, tmp_path, at=2)
    assert float(model.optimizer.learning_rate) == pytest.approx(0.01)


def test_resuming_with_another_teacher_or_splitter_is_refused(topic_texts, tmp_path):
    corpus = ck.Corpus.from_texts(topic_texts, lowercase=True, parser="chain")

    def start(seed):
        teacher = ck.WordVectors(
            corpus.words, np.random.default_rng(seed).normal(size=(len(corpus.words), 3))
        )
        options = {"dimension": 4, "character_dimension": 2, "teacher_epochs": 1}
        return ck.create_model("cmw_small", corpus, teacher=teacher, **options)

    interrupted(start(0), corpus, tmp_path, at=0)
    with pytest.raises(ck.InputError, match="teacher"):
        interrupted(start(1), corpus, tmp_path, at=0)
    (model := start(0)).fit_splitter(corpus)
    with pytest.raises(ck.InputError, match="splitter"):
        interrupted(model, corpus, tmp_path, at=0)
    interrupted(start(0), corpus, tmp_path, at=0)


def test_the_best_weights_are_those_of_the_whole_run_after_resuming(
    small_model, topic_corpus, tmp_path
):
    def train(path, at):
        model = small_model("skipgram_joint")
        score = LambdaCallback(
            on_epoch_end=lambda epoch, logs: logs.update(score=[2, 1, 3, 4][epoch])
        )
        best = EarlyStopping("score", mode="min", patience=9, restore_best_weights=True)
        interrupted(model, topic_corpus, tmp_path / path, score, best, at=at)
        return model

    expected = train("whole", None).get_weights()
    train("parts", 3)
    for model in train("parts", None), ck.load_model(tmp_path / "parts" / "checkpoint.keras"):
        for found, weight in zip(model.get_weights(), expected, strict=True):
            np.testing.assert_array_equal(found, weight)


def test_best_weights_that_could_not_be_restored_are_refused_before_training(
    small_model, topic_corpus, tmp_path
):
    best = EarlyStopping("loss", restore_best_weights=True)
    with pytest.raises(ck.InputError, match="unit_memory=None"):
        small_model("skipgram_joint", unit_memory=0.005).fit(
            topic_corpus, epochs=1, callbacks=[best]
        )
    interrupted(small_model(), topic_corpus, tmp_path, EarlyStopping("loss"))
    with pytest.raises(ck.InputError, match="lacks the weights of its best epoch"):
        interrupted(small_model(), topic_corpus, tmp_path, best, at=None)


@pytest.mark.parametrize(
    ("preset", "options"),
    [
        ("cmw_text", {"dimension": 16}),
        ("skipgram_joint", {"dimension": 12, "subsample": 0}),
        pytest.param(
            "skipgram_joint",
            {"dimension": 12, "subsample": 0, "unit_memory": 0.01},
            marks=pytest.mark.slow,
        ),
        pytest.param("concat_joint", {"dimension": 12, "subsample": 0}, marks=pytest.mark.slow),
        pytest.param(
            "cmw_joint", {"dimension": 12, "subsample": 0, **SPELLER}, marks=pytest.mark.slow
        ),
    ],
)
def test_nothing_is_learned_from_held_out_text_and_it_gets_vectors(topic_texts, preset, options):
    # The last 12 documents are held out. In one corpus, their words have changed places.
    words = [word for text in topic_texts[48:] for word in text.split(" ")]
    shuffled = iter(np.random.default_rng(0).permutation([word[:2].lower() for word in words]))
    mixed = [
        " ".join(
            (next(shuffled).title() if word[0].isupper() else next(shuffled)) + word[2:]
            for word in text.split(" ")
        )
        for text in topic_texts[48:]
    ]
    models = []
    for texts in topic_texts, topic_texts[:48] + mixed:
        models.append(model := ck.create_model(preset, texts, **options))
        model.fit(texts, epochs=8, validation_split=0.2, validation_freq=8, verbose=0)
    np.testing.assert_array_equal(*(model.predict(topic_texts[:9]) for model in models))
    if preset != "cmw_text":
        np.testing.assert_array_equal(*(model.matrix("document")[:48] for model in models))
        assert models[0].matrix(models[0].settings.unit_levels[0]).any(axis=1).all()
        documents = models[0].unit_vectors("document")
        nearest = [
            int(documents.most_similar(row, topn=1, restrict_vocab=48)[0][0])
            for row in range(48, 60)
        ]
        assert np.mean(np.array(nearest) % 3 == np.arange(48, 60) % 3) > 0.8


TINY = {"dimension": 8, "min_count": 1}


def assert_refuses_and_stays(model, path, match):
    before = model.get_weights()
    with pytest.raises(ck.InputError, match=match):
        model.load_weights(path)
    np.testing.assert_equal(model.get_weights(), before)


@pytest.mark.parametrize("name", ["m.keras", "m.weights.h5"])
def test_weights_of_other_prefixes_or_documents_are_refused(name, tmp_path):
    def saved(model):
        (model.save if name == "m.keras" else model.save_weights)(tmp_path / name)
        return tmp_path / name

    first, second = (
        ck.create_model("cmw_text", [f"a a a b b b {rare}ing {rare}ed"], dimension=8, max_words=2)
        for rare in ("zebr", "okap")
    )
    assert_refuses_and_stays(second, saved(first), "other prefixes")
    texts = ["a a a b", "a b b a a"]
    first, second = (
        ck.create_model("skipgram_joint", order, subsample=0, **TINY)
        for order in (texts, texts[::-1])
    )
    assert_refuses_and_stays(second, saved(first), "other documents")


def test_weights_that_fit_only_in_part_change_nothing(small_model, topic_corpus, tmp_path):
    source = small_model(seed=1)
    source.fit(topic_corpus, epochs=1, steps_per_epoch=1, verbose=0)
    source.save_for_inference(tmp_path / "small.keras")
    assert_refuses_and_stays(small_model(), tmp_path / "small.keras", "load_model")


def test_a_counted_model_has_no_weights_file(topic_corpus, tmp_path):
    model = ck.create_model("levy_explicit", topic_corpus, min_count=1)
    for call in model.save_weights, model.load_weights:
        with pytest.raises(ck.InputError, match="load_model"):
            call(tmp_path / "m.weights.h5")


def test_a_model_that_was_saved_frozen_unfreezes(small_model, tmp_path):
    model = small_model()
    count, model.trainable = len(model.trainable_weights), False
    model.save(tmp_path / "m.keras")
    loaded = ck.load_model(tmp_path / "m.keras")
    assert not loaded.trainable and not loaded.trainable_weights
    loaded.trainable = True
    assert len(loaded.trainable_weights) == count


def test_freezing_loses_no_state_of_the_optimizer(small_model, topic_corpus, tmp_path):
    def state(model):
        return {one.name: one.numpy() for one in model.optimizer.variables}

    model = small_model(output="negative_sampling", optimizer="adagrad")
    model.fit(topic_corpus, epochs=1, steps_per_epoch=1, verbose=0)
    before, table = state(model), model.get_layer("word_table")
    table.trainable = False
    model.save(tmp_path / "m.keras")  # with no `compile`
    loaded = state(ck.load_model(tmp_path / "m.keras"))
    assert len(loaded) == len(before) - 1
    np.testing.assert_equal(loaded, {name: before[name] for name in loaded})
    model.compile()
    table.trainable = True
    model.compile()
    np.testing.assert_equal(state(model), before)


def test_compile_keeps_each_of_kerass_own_options(small_model):
    model = small_model()
    model.compile(jit_compile=False)
    model.compile(run_eagerly=False)
    assert not model.jit_compile
    model.compile(run_eagerly=True)
    model.compile(jit_compile=True)
    assert model.jit_compile and not model.run_eagerly


def test_an_inference_file_keeps_its_settings(topic_corpus, tmp_path):
    with pytest.warns(UserWarning, match="not trained"):
        ck.create_model("glove", topic_corpus, **TINY).save_for_inference(tmp_path / "m.keras")
    assert ck.load_model(tmp_path / "m.keras").settings.dimension == 8


@pytest.mark.filterwarnings("ignore:This model is not trained")
def test_predict_takes_a_tensor_of_strings_and_names_a_dataset(small_model):
    tf, model = pytest.importorskip("tensorflow"), small_model()
    np.testing.assert_array_equal(model.predict(tf.constant(["x1 y1"])), model.predict(["x1 y1"]))
    with pytest.raises(ck.InputError, match="dataset"):
        model.predict(tf.data.Dataset.from_tensor_slices(["x1"]))
