"""An encoder as a scikit-learn transformer."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

import cmw_keras as ck

SAVED = Path(__file__).parents[1] / "models" / "released" / "skipgram_joint-1.keras"
TEXTS = ["Oil prices rose.", "Wheat fell.", "We’ll recieve oil", "IŞIK wheat"]


@pytest.mark.parametrize("n_jobs", [1, pytest.param(2, marks=pytest.mark.slow)])
def test_the_transformer_wraps_a_model_in_a_search_on_a_table(encoder, n_jobs):
    table = pd.DataFrame({"text": [*TEXTS, None, "oil"] * 2, "size": range(12)}, range(24, 0, -2))
    labels, embedder = [1, 0, 1, 0, 0, 1] * 2, ck.sklearn.TextEmbedder(model=encoder)
    pipeline = make_pipeline(make_column_transformer((embedder, "text")), LogisticRegression())
    search = GridSearchCV(pipeline, {"logisticregression__C": [1, 100]}, cv=2, n_jobs=n_jobs)
    with pytest.warns(UserWarning, match="zeros"):
        assert search.fit(table, labels).best_score_ == 1
        frame = clone(embedder).set_output(transform="pandas").fit_transform(table["text"])
    assert frame.shape == (12, 32) and frame.index.equals(table.index)
    assert ck.sklearn.TextEmbedder(model=SAVED).transform(["cat"]).shape == (1, 4)


def test_the_transformer_trains_on_its_texts(topic_texts):
    settings = {"subsample": 0, "output": "negative_sampling"}
    embedder = ck.sklearn.TextEmbedder("skipgram_plain", 5, dimension=8, settings=settings)
    with pytest.raises(NotFittedError):
        embedder.transform(["x1"])
    with pytest.warns(UserWarning, match="2 of 62 texts"):
        vectors = embedder.fit_transform(text for text in ["", *topic_texts, None])
    labels = [text[0] for text in topic_texts]
    assert LogisticRegression(C=1e4).fit(vectors[1:-1], labels).score(vectors[1:-1], labels) == 1
    copied = pickle.loads(pickle.dumps(embedder))
    np.testing.assert_array_equal(copied.transform(topic_texts), vectors[1:-1])
