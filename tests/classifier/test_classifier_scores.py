"""Scoring a classifier with `ck.evaluate`."""

import dataclasses
import json

import numpy as np
import pytest

import cmw_keras as ck
from cmw_keras.errors import InputError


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
