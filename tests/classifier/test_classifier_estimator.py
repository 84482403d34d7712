"""`TextClassifier`, the scikit-learn estimator."""

import pickle

import numpy as np
import pytest

import cmw_keras as ck
from cmw_keras.errors import InputError

QUERIES = ["A ROBIN sang.", ["the", "trout"], "birches"]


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
