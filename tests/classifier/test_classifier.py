"""Training `text_classifier`, and using it as a `Classifier`."""

import copy
import dataclasses
import json
import pickle
import subprocess
import sys
import zipfile
from pathlib import Path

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


@pytest.mark.parametrize("several", [False, True])
def test_scores_are_scikit_learns(model, tagged, make_texts, several):
    from sklearn.metrics import precision_recall_fscore_support
    from sklearn.preprocessing import MultiLabelBinarizer

    classifier = (tagged if several else model).classifier()
    classes = [["bird"], ["fish"], ["tree", "fish"] if several else ["tree"]] * 100
    texts = make_texts(classes, seed=2, noise=0.4)
    result = ck.evaluate(classifier, ck.Corpus.from_texts(texts, classes=classes))
    predicted = [one if several else [one] for one in classifier.predict(texts)]
    matrices = map(MultiLabelBinarizer().fit(classes).transform, (classes, predicted))
    precision, recall, f1, counts = precision_recall_fscore_support(*matrices)
    found = [one[:4] for one in result.by_class.values()]
    np.testing.assert_allclose(found, np.transpose([counts, precision, recall, f1]))
    right = [best[0] in own for best, own in zip(predicted, classes, strict=True)]
    assert (result.score, result.macro_f1) == pytest.approx((np.mean(right), f1.mean()))
    assert result.method == ("precision_at_1" if several else "accuracy")
    error = 1.96 * np.std(right) / np.sqrt(len(right))
    assert np.ptp(result.interval) == pytest.approx(2 * error, 0.15)
    low, high = result.macro_f1_interval
    assert low < result.macro_f1 < high and 0.05 < high - low < 0.15
    assert json.loads(json.dumps(result.to_dict(), allow_nan=False))["kind"] == "classification"
    assert "Macro-F1" in str(result) and "tree" in result._repr_html_()


def test_a_file_is_scored_with_its_new_classes_and_without_its_unlabelled_texts(model, tmp_path):
    lines = ["__label__bird a robin", "__label__cat a trout", "__label__fish a trout"]
    (path := tmp_path / "test.txt").write_text("\n".join(lines))
    with pytest.warns(match="lacks 1 of the corpus's classes"):
        result, same = ck.evaluate(model, path), ck.compare(model, model.classifier(), path)
    assert result.score == pytest.approx(2 / 3) and result.by_class["cat"].recall == 0
    assert same.difference == 0
    partly = ck.evaluate(model, ck.Corpus.from_texts(["robin", "robin"], classes=["bird", None]))
    assert (partly.covered, partly.score, partly.macro_f1) == (1, 1, 1)
    with pytest.raises(InputError, match="none of the corpus's classes"):
        ck.evaluate(model, ck.Corpus.from_texts(["a"], classes=[1]))


def test_a_mean_of_classifiers_results_keeps_nothing_that_is_only_the_firsts(model, corpus):
    result = ck.evaluate(model, corpus)
    all_wrong = dataclasses.replace(result, outcomes=0 * result.outcomes)
    mean = ck.evaluation.mean_result([result, all_wrong])
    assert mean.to_dict()["score"] == pytest.approx(result.score / 2) and "accuracy" in str(mean)
    assert not any(hasattr(mean, name) for name in ("calibration_error", "macro_f1", "by_class"))


def test_numbers_match_their_text(train):
    model = train(ck.Corpus.from_texts(["robin", "trout"], classes=[2, 10]))
    assert (
        ck.evaluate(model, ck.Corpus.from_texts(["robin", "trout"], classes=["2", "10"])).score == 1
    )


# scikit-learn and the command line


def test_the_estimator_keeps_scikit_learns_conventions(make_texts):
    from sklearn.base import clone
    from sklearn.exceptions import NotFittedError
    from sklearn.model_selection import cross_val_score

    classes = np.array(["tree", "bird", "fish"] * 20)
    texts, estimator = make_texts(classes), ck.sklearn.TextClassifier(class_weight={"tree": 2})
    with pytest.raises(NotFittedError):
        estimator.predict(texts)
    assert cross_val_score(estimator, texts, classes, cv=2, scoring="roc_auc_ovr").min() > 0.95
    fitted = pickle.loads(pickle.dumps(clone(estimator).fit([*texts, ""], [*classes, "cat"])))
    assert fitted.classes_.tolist() == ["bird", "cat", "fish", "tree"]
    assert fitted.predict(QUERIES).tolist() == ["bird", "fish", "tree"]
    np.testing.assert_allclose(fitted.predict_proba([None]), [[0.25, 0, 0.25, 0.5]])
    with pytest.raises(ValueError, match="classes"):
        estimator.fit(texts, classes[1:])

    matrix = np.array([[1, 0], [0, 1], [1, 1], [0, 0]] * 30)
    texts = make_texts([["bird"], ["fish"], ["bird", "fish"], []] * 30)
    assert ck.sklearn.TextClassifier().fit(texts, matrix).score(texts, matrix) > 0.95


def test_the_estimator_takes_integer_tokens_and_names_what_is_wrong():
    estimator = ck.sklearn.TextClassifier
    assert estimator().fit([[1, 2], [3, 4]], ["x", "y"]).predict([[3]]).tolist() == ["y"]
    for y, settings, message in [
        (["x", None, "y"], {}, "no class for text 1"),
        ([1, 2, np.nan], {}, "no class for text 2"),
        (["x", "x", "x"], {}, r"only \['x'\]"),
        (["x", "y", "y"], {"multilabel": True}, "indicator matrix"),
        ([[1, 0], [0, 1], [1, 1]], {"multilabel": False}, "indicator matrix"),
    ]:
        with pytest.raises(InputError, match=message):
            estimator(settings=settings).fit(["a", "b", "c"], y)


def test_the_command_line_trains_and_prints_a_line_for_each_text(tmp_path, monkeypatch, capsys):
    from cmw_keras.cli.app import run

    def lines(*arguments):
        capsys.readouterr()
        assert run(arguments) == 0
        return capsys.readouterr().out.splitlines()

    monkeypatch.chdir(tmp_path)
    rows = ["text,kind", *["a robin,bird"] * 20, *['a trout,"fi\tsh\x1b"'] * 10]
    (tmp_path / "train.csv").write_text("\n".join(rows))
    (tmp_path / "new.txt").write_text("the trout\n\nrobins\n")
    (tmp_path / "test.txt").write_text("__label__bird the robin\n")
    lines("prepare", "train.csv", "--class-field", "kind", "-o", "train.h5")
    lines("train", "text_classifier", "train.h5", "-o", "model.keras")
    command = "classify", "model.keras", "new.txt"
    assert lines(*command) == [r"fi\tsh\x1b", "bird", "bird"]
    assert lines(*command, "-n", "2")[1] == "bird\t0.6667\tfi\\tsh\\x1b\t0.3333"
    assert lines(*command, "--threshold", "0.7")[1] == ""
    assert json.loads("".join(lines(*command, "--json"))) == ["fi\tsh\x1b", "bird", "bird"]
    assert lines("classify", "model.keras", "test.txt") == ["bird"]
    assert "Accuracy 100.0" in "".join(lines("evaluate", "model.keras", "test.txt"))
    (tmp_path / "old.txt").write_text("__label__bird the café robin\n", "cp1252")
    (tmp_path / "test.csv").write_text("kind,body\nbird,a robin\nbird,a trout\n")
    for scoring, score in (["evaluate"], "score"), (["compare", "model.keras"], "b"):
        printed = lines(*scoring, "model.keras", "old.txt", "--encoding", "cp1252", "--json")
        assert json.loads("".join(printed))[0][score] == 1
        fields = "--text-field", "body", "--class-field", "kind"
        printed = lines(*scoring, "model.keras", "test.csv", *fields, "--json")
        assert json.loads("".join(printed))[0][score] == 0.5
    assert "text_classifier" in "".join(lines("info", "model.keras"))


def test_the_command_line_takes_an_encoder_and_class_weights(tmp_path, capsys):
    from cmw_keras.cli.app import run
    from cmw_keras.cli.train import parse_weights

    ck.Corpus.from_texts(["a cat", "a dog", "dogs"], tmp_path / "train.h5", classes=[1, 2, 2])
    encoder = Path(__file__).parents[1] / "formats/released/format-5/cmw_text.keras"
    files = [str(tmp_path / "train.h5"), "-o", str(path := tmp_path / "model.keras")]
    for weight, prior in ("balanced", [0.5, 0.5]), ("1=6", [0.75, 0.25]):
        options = ["--encoder", str(encoder), "--class-weight", weight, "--epochs", "1"]
        assert run(["train", "text_classifier", *files, *options]) == 0
        classifier = ck.Classifier.load(path)
        np.testing.assert_allclose(classifier.predict_proba([""]), [prior], rtol=1e-6)
        assert classifier.export.options["encoder"]
    assert parse_weights(["a=b=2", "True=.5"], ["a=b", True]) == {"a=b": 2, True: 0.5}
    for preset, options, message in [
        ("text_classifier", ["--class-weight=3=2"], "not a class"),
        ("text_classifier", ["--class-weight=1=many"], "CLASS=WEIGHT"),
        ("text_classifier", ["--class-weight=1=2", "--class-weight=1=3"], "two weights"),
        ("cmw_text", ["--class-weight=balanced"], "Only text_classifier"),
        ("cmw_text", ["--encoder", str(encoder)], "takes no `encoder`"),
    ]:
        assert run(["train", preset, *files, *options]) == 1
        assert message in " ".join(capsys.readouterr().err.split())
