"""Training `text_classifier`, and using it as a `Classifier`."""

import copy
import dataclasses
import pickle
import subprocess
import sys
import zipfile

import keras
import numpy as np
import pytest

import cmw_keras as ck
from cmw_keras.errors import InputError

QUERIES = ["A ROBIN sang.", ["the", "trout"], "birches"]


def test_it_predicts_strings_tokens_and_unseen_forms(model):
    classifier = model.classifier()
    assert classifier.classes == model.classes == ("bird", "fish", "tree")
    assert classifier.predict(iter(QUERIES)) == ["bird", "fish", "tree"]
    found = model.predict(QUERIES, verbose=0)
    np.testing.assert_allclose(found.sum(axis=1), 1, rtol=1e-5)
    np.testing.assert_array_equal(found[1:2], classifier.predict_proba(["the trout"]))
    assert classifier.predict([]) == [] and classifier.predict_proba([]).shape == (0, 3)


def test_the_top_classes_come_best_first(model):
    classifier = model.classifier()
    [row], [top] = classifier.predict_proba(["trout"]), classifier.predict_top(["trout"], k=9)
    assert top == sorted(zip(classifier.classes, row, strict=True), key=lambda pair: -pair[1])
    assert classifier.predict_top(["trout", ""], k=2, threshold=0.6) == [top[:1], []]
    for bad in {"k": 0}, {"k": 1.5}, {"threshold": 2}:
        with pytest.raises(InputError, match="`k`"):
            classifier.predict_top(["trout"], **bad)


def test_an_empty_or_unknown_text_gets_the_prior(model):
    found = model.predict(["", None, " ", [], "xyzzy plugh", "竹子", "\ud800"])
    np.testing.assert_allclose(found, np.tile([0.5, 0.3, 0.2], (7, 1)))


def test_a_corpus_is_classified_as_its_texts(model, make_texts):
    texts = [text.title() + "!" for text in make_texts(["bird", "tree"] * 200, seed=1)]
    for options in {}, {"lowercase": True}:
        corpus = ck.Corpus.from_texts(texts, **options)
        np.testing.assert_allclose(model.predict(corpus), model.predict(texts), atol=1e-6)


def test_a_few_texts_without_spaces_are_enough(train):
    texts, classes = (
        ["我想退款", "请给我退款", "快递到哪里了", "快递太慢", "忘记密码"],
        [1, 1, 2, 2, 3],
    )
    classifier = train(ck.Corpus.from_texts(texts, classes=classes)).classifier()
    assert classifier.predict([*texts, "怎么退款", "快递呢"]) == [*classes, 1, 2]


def test_the_data_decides_on_several_classes_a_text(tagged, model):
    assert tagged.settings.multilabel and not model.settings.multilabel
    texts = ["we saw the old robin near birch", "we saw some small trout", ""]
    assert list(map(sorted, tagged.classifier().predict(texts))) == [
        ["bird", "tree"],
        ["fish"],
        ["bird"],
    ]
    np.testing.assert_allclose(tagged.predict([""]), [[0.6, 0.4, 0.4]])


def test_a_text_without_a_class_is_unlabelled_or_else_a_negative(train, make_corpus):
    corpus = make_corpus([["bird"], ["fish"], []] * 40)
    with pytest.warns(match="40 of 120 texts have no class"):
        np.testing.assert_allclose(train(corpus).predict([""]), [[0.5, 0.5]])
    classifier = train(corpus, multilabel=True).classifier()
    assert classifier.predict(["we saw the old", "we saw the old robin"]) == [[], ["bird"]]


@pytest.mark.parametrize("epochs", [1, None])
def test_probabilities_are_calibrated_however_long_it_trains(train, make_corpus, epochs):
    classes = ["bird", "fish", "tree"] * 400
    model = train(make_corpus(classes, noise=0.4), epochs=epochs)
    result = ck.evaluate(model, make_corpus(classes * 2, noise=0.4, seed=1))
    assert 0.65 < result.score < 0.8 and abs(result.confidences.mean() - result.score) < 0.07
    assert result.calibration_error < 0.1  # The two samples alone differ by 0.025.


def test_class_weights_favour_a_class(train, make_corpus):
    corpus = make_corpus(["bird"] * 380 + ["fish"] * 20, noise=0.5)
    test = make_corpus(["bird", "fish"] * 100, noise=0.5, seed=1)
    models = [train(corpus, weight) for weight in (None, "balanced", {"fish": 19})]
    plain, balanced, given = (ck.evaluate(one, test).by_class["fish"].recall for one in models)
    assert balanced == pytest.approx(given, abs=0.02) and balanced > plain + 0.4
    np.testing.assert_allclose(models[1].predict([""]), [[0.5, 0.5]], rtol=1e-5)


def test_a_class_of_weight_zero_is_not_learned(train, corpus):
    found = train(corpus, {"tree": 0}).predict(corpus)
    assert np.isfinite(found).all() and set(found.argmax(axis=1)) == {0, 1}


@pytest.mark.parametrize("weight", ["even", [1, 2], {"cat": 1}, {"bird": -1}, {"bird": np.nan}])
def test_bad_class_weights_are_refused(model, corpus, weight):
    with pytest.raises(InputError, match="weight"):
        model.fit(corpus, class_weight=weight)


def test_validation_holds_out_random_texts_and_learns_nothing_from_them(corpus):
    model = ck.create_model("text_classifier", corpus)
    stop = keras.callbacks.EarlyStopping(
        "val_accuracy", mode="max", patience=2, restore_best_weights=True
    )
    history = model.fit(corpus, validation_split=0.3, callbacks=[stop], verbose=0).history
    assert max(history["val_accuracy"]) > 0.9 and len(history["loss"]) < 15
    _, accuracy = model.evaluate(corpus, verbose=0)
    assert accuracy == pytest.approx(ck.evaluate(model, corpus).score)

    words = ck.Corpus.from_texts([f"w{n}" for n in range(20)], classes=[0, 1] * 10)
    model = ck.create_model("text_classifier", words, ngrams=())
    model.fit(words, validation_split=0.5, validation_freq=99, verbose=0)
    weights, rows = model.scores.feature_weights.numpy(), model.scores.common.numpy()
    assert (weights[:-1] == weights[-1]).sum() >= (~rows.any(axis=1)).sum() == 30


def test_an_interrupted_run_resumes_exactly(corpus, train, tmp_path, monkeypatch):
    monkeypatch.setattr("cmw_keras.models.text_classifier.batches.BATCH_ENTRIES", 5000)

    def interrupt(epoch, logs):
        if epoch == 2:
            raise KeyboardInterrupt

    def fit(*callbacks, **options):
        model = ck.create_model("text_classifier", corpus)
        callbacks = [ck.callbacks.Checkpoint(tmp_path / "run.keras"), *callbacks]
        model.fit(corpus, epochs=4, callbacks=callbacks, verbose=0, **options)
        return model

    with pytest.raises(KeyboardInterrupt):
        fit(keras.callbacks.LambdaCallback(on_epoch_begin=interrupt))
    assert ck.Classifier.load(tmp_path / "run.keras").predict(["the old robin"]) == ["bird"]
    with pytest.raises(InputError, match="class_weight"):
        fit(class_weight="balanced")
    np.testing.assert_array_equal(fit().predict(QUERIES), train(corpus, epochs=4).predict(QUERIES))


@pytest.mark.both_backends
def test_files_and_copies_answer_alike(model, corpus, tmp_path):
    model.save(tmp_path / "full.keras")
    model.save_for_inference(tmp_path / "small.keras")
    model.save_weights(tmp_path / "own.weights.h5")
    (fresh := ck.create_model("text_classifier", corpus)).load_weights(tmp_path / "own.weights.h5")
    others = [fresh, copy.deepcopy(model), *map(ck.load_model, tmp_path.glob("*.keras"))]
    classifiers = [one.classifier() for one in others]
    classifiers += [*map(ck.Classifier.load, tmp_path.glob("*.keras"))]
    for one in [*classifiers, pickle.loads(pickle.dumps(classifiers[0]))]:
        np.testing.assert_array_equal(one.predict_proba(QUERIES), model.predict(QUERIES))
    assert b"sparrow" not in (tmp_path / "full.keras").read_bytes()
    before = (loaded := ck.load_model(tmp_path / "full.keras")).classifier()
    loaded.fit(corpus, epochs=1, verbose=0)
    assert not np.array_equal(loaded.predict(QUERIES), model.predict(QUERIES))
    np.testing.assert_array_equal(before.predict_proba(QUERIES), model.predict(QUERIES))


def test_a_file_lists_no_word_that_the_sentence_splitter_learned(train, tmp_path):
    texts = [f"Bartholomew saw a {cue}. Bartholomew left." for cue in ["robin", "trout"] * 9]
    corpus = ck.Corpus.from_texts(texts, classes=[0, 1] * 9)
    assert "Bartholomew" in corpus.text_settings.splitter.starters
    (model := train(corpus, epochs=1)).save(tmp_path / "model.keras")
    with zipfile.ZipFile(tmp_path / "model.keras") as archive:
        for content in *map(archive.read, archive.namelist()), pickle.dumps(model.classifier()):
            assert b"artholomew" not in content


def test_a_later_corpus_may_have_other_text_settings(train):
    texts, classes, options = ["A Robin!", "The Trout?"], ["bird", "fish"], {"lowercase": True}
    models = [train(ck.Corpus.from_texts(texts, classes=classes, **options)) for _ in "ab"]
    for model, later in zip(models, [options, {}], strict=True):
        model.fit(ck.Corpus.from_texts(texts[::-1], classes=classes[::-1], **later), verbose=0)
    np.testing.assert_allclose(*(model.predict([*texts, ""]) for model in models), atol=1e-6)


def test_a_later_fit_adds_to_the_prior(corpus, train, make_corpus):
    (model := train(corpus, epochs=1)).fit(make_corpus(["tree"] * 25), epochs=1, verbose=0)
    np.testing.assert_allclose(model.predict([""]), [[0.4, 0.24, 0.36]], rtol=1e-6)
    model = train(make_corpus([["bird"], ["fish"], []] * 10), epochs=1, multilabel=True)
    model.fit(make_corpus(["bird", "fish"]), epochs=1, verbose=0)
    np.testing.assert_allclose(model.predict([""]), [[11 / 32, 11 / 32]])
    assert model.classifier().predict([""]) == [[]]  # "None of them" is still an answer.


def test_a_classifier_needs_no_keras(model, tmp_path):
    model.save(path := tmp_path / "model.keras")
    code = f"import cmw_keras, sys; c = cmw_keras.Classifier.load({str(path)!r}); "
    code += "print(c.predict(['trout']), 'keras' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "['fish'] False\n"


@pytest.mark.parametrize("name", ["starts", "classes", "keys", "common"])
def test_tables_that_do_not_fit_are_refused(model, name):
    export = model.classifier().export
    table = export.tables[name]
    tables = {**export.tables, name: table + 99 if name in ("starts", "classes") else table[:-1]}
    with pytest.raises(ValueError, match="do not fit"):
        ck.Classifier(dataclasses.replace(export, tables=tables))


def test_an_encoder_brings_unlabelled_words_and_is_saved_too(train, topic_corpus, model, tmp_path):
    texts = ck.create_model("cmw_text", topic_corpus, dimension=16, learned_dimension=8)
    texts.fit(topic_corpus, epochs=1, verbose=0)
    few = ck.Corpus.from_texts(
        ["x0 x1", "x2", "y0 y1", "y2", "z0 z1", "z2"], classes=list("xxyyzz")
    )
    taught = train(few, encoder=texts.text_encoder().compact("int8"), ngrams=())
    taught.save_for_inference(path := tmp_path / "model.keras")
    queries = ["X5 x6", "y7", "z4 z5", "qqq"]
    found = taught.predict(queries)
    assert found.argmax(axis=1).tolist()[:3] == [0, 1, 2] and found[3] == pytest.approx(1 / 3)
    for one in ck.Classifier.load(path), ck.load_model(path).classifier():
        np.testing.assert_array_equal(one.predict_proba(queries), found)

    other = ck.create_model("text_classifier", few, encoder=texts.text_encoder(), ngrams=())
    with pytest.raises(InputError, match="other encoder"):
        other.load_weights(path)
    with pytest.raises(InputError, match=r"model\.text_encoder\(\)"):
        ck.create_model("text_classifier", few, encoder=texts)
    texts.save(tmp_path / "texts.keras")
    with pytest.raises(InputError, match="has no classes"):
        ck.Classifier.load(tmp_path / "texts.keras")


def test_max_weights_bounds_the_model(corpus, train):
    model = train(corpus, max_weights=600)
    assert sum(np.prod(one.shape) for one in model.trainable_weights) <= 604
    assert ck.evaluate(model, corpus).score > 0.9


def test_mistakes_name_their_remedy(model, corpus, topic_corpus, tmp_path):
    model.save(path := tmp_path / "model.keras")
    one_class, more = (
        ck.Corpus.from_texts(["a", "b"], classes=c) for c in ([1, 1], ["bird", "cat"])
    )
    for call, message in [
        (lambda: ck.create_model("text_classifier", topic_corpus), "class_field"),
        (lambda: ck.create_model("text_classifier", ["a b", "c"]), "classes="),
        (lambda: ck.create_model("text_classifier", one_class), "from 2 to"),
        (lambda: ck.create_model("text_classifier", corpus, min_count=9999), "min_count"),
        (lambda: ck.create_model("cmw_text", corpus, encoder=1), "These do: text_classifier"),
        (lambda: model.fit(["a b"]), "classes="),
        (lambda: model.fit(more), "lacks, such as 'cat'"),
        (lambda: model.classifier().predict("one text"), "not one text"),
        (lambda: model.save_for_inference(path, dtype="int8"), "max_weights"),
        (model.word_vectors, "classes, not vectors"),
        (lambda: ck.TextEncoder.load(path), "Classifier.load"),
    ]:
        with pytest.raises(InputError, match=message):
            call()


# Scores
