"""Opening saved models without Keras, and using an encoder in Keras and scikit-learn."""

import json
import pickle
import subprocess
import sys
import zipfile
from pathlib import Path

import keras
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

RELEASED = Path(__file__).parents[1] / "models" / "released"
FILES = sorted(path for path in RELEASED.glob("*.keras") if "cmw_small" not in path.name)
TEXTS = ["Oil prices rose.", "Wheat fell.", "We’ll recieve oil", "IŞIK wheat"]


def python(code):
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_a_released_file_gives_the_known_words_that_it_gave(path):
    encoder = ck.TextEncoder.load(path)
    expected = json.loads(path.with_suffix(".json").read_text())["words"][:2]
    np.testing.assert_allclose(encoder.word_vectors().embed(["cat", "café"]), expected, atol=1e-5)
    assert pickle.loads(pickle.dumps(encoder)).encode(["cat"]).any()


def test_a_model_without_a_table_or_a_damaged_one_is_refused(tmp_path):
    with pytest.raises(ck.InputError, match="no table of words"):
        ck.TextEncoder.load(RELEASED / "cmw_small-1.keras")
    compact = RELEASED / "compact" / "cmw_joint-3.keras"
    for path, member in (compact, "assets/tables/words.npy"), (FILES[0], "model.weights.h5"):
        content, info = bytearray(path.read_bytes()), zipfile.ZipFile(path).getinfo(member)
        content[info.header_offset + info.file_size] ^= 1
        (tmp_path / "damaged.keras").write_bytes(content)
        with pytest.raises(ck.InputError, match="damaged"):
            ck.TextEncoder.load(tmp_path / "damaged.keras")


def test_queries_import_neither_keras_nor_tensorflow():
    python(f"""
import sys
import cmw_keras as ck
for path in {list(map(str, FILES))}:
    ck.TextEncoder.load(path).index(["The catz walked."]).search(["cat"])
assert not {{"keras", "tensorflow", "jax", "numba"}} & set(sys.modules)
""")


@pytest.mark.slow
@pytest.mark.parametrize(
    "imports", ["cmw_keras, keras", "keras, cmw_keras", "cmw_keras, tensorflow, keras"]
)
def test_keras_opens_our_files_whichever_is_imported_first(imports):
    python(f"import {imports}; keras.saving.load_model({str(FILES[0])!r}).word_vectors()")


@pytest.mark.parametrize("sequence_length", [None, 3])
def test_the_keras_layer_trains_saves_and_loads_in_a_users_model(
    encoder, tmp_path, sequence_length
):
    small = encoder.compact("int8")
    layer = small.to_keras_layer(sequence_length)
    if sequence_length:
        expected = [[*small.word_vectors().embed(["wheat", "fell"]), np.zeros(32)]]
    else:
        expected = small.encode(["wheat fell"])
    np.testing.assert_allclose(layer(["Wheat, fell!"]), expected, atol=1e-6)
    model = keras.Sequential(
        [keras.Input((), dtype="string"), layer, keras.layers.Flatten(), keras.layers.Dense(1)]
    )
    texts, labels = np.array([*TEXTS, ""], object), np.array([1, 0, 1, 0, 0])
    model.compile(keras.optimizers.SGD(0.01), "mse")
    losses = model.fit(texts, labels, epochs=3, verbose=0).history["loss"]
    assert losses[-1] < losses[0]
    model.save(tmp_path / "mine.keras")
    loaded = keras.saving.load_model(tmp_path / "mine.keras")
    np.testing.assert_array_equal(loaded.predict(texts, verbose=0), model.predict(texts, verbose=0))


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
    assert ck.sklearn.TextEmbedder(model=FILES[0]).transform(["cat"]).shape == (1, 4)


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
