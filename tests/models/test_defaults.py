"""A call with no options does the recommended thing, and says when it cannot."""

import copy
import re
import warnings
import zipfile

import keras
import numpy as np
import pandas as pd
import pytest

import cmw_keras as ck

SECRETS = ["zanzibar", "quokka", "correcthorse", "label-of"]
SMALL = {
    "cmw_joint": {"dimension": 8, "subsample": 0, "spelling_units": 2, "spelling_epochs": 1},
    "cmw_text": {"dimension": 16, "learned_dimension": 8, "min_count": 5},
    "cmw_small": {"dimension": 4, "character_dimension": 2, "min_count": 5},
    "skipgram_joint": {"dimension": 8, "subsample": 0},
    "glove": {"dimension": 4},
    "levy_explicit": {"min_count": 5},
}
slow = pytest.mark.slow
FAMILIES = ["cmw_joint", "cmw_text", "skipgram_joint", "levy_explicit"]
FAMILIES += [pytest.param(preset, marks=slow) for preset in ("cmw_small", "glove")]


def test_fit_trains_for_the_recommended_epochs_and_says_so(small_model, topic_corpus, capsys):
    model = small_model()
    assert len(model.fit(topic_corpus, verbose=2).epoch) == model.recommended_epochs == 5
    assert "5 epochs" in capsys.readouterr().err


@pytest.mark.parametrize("container", [list, np.array, pd.Series, iter])
def test_strings_train_as_the_recommended_corpus_of_them(small_model, topic_texts, container):
    corpus = ck.Corpus.from_texts(topic_texts, lowercase=True, punctuation=False)
    models = []
    for given in lambda: corpus, lambda: container(topic_texts):
        models.append(model := small_model("skipgram_joint", given()))
        with warnings.catch_warnings(action="error", category=UserWarning):
            model.fit(given(), epochs=1, verbose=0)
    np.testing.assert_array_equal(*(model.matrix("document") for model in models))
    np.testing.assert_array_equal(*(model.predict(["X1, y2!"]) for model in models))


def test_token_lists_are_documents_with_a_columns_labels_and_their_own_case(small_model):
    column = pd.Series([["A", "b", "!"], None, [], ["b", "A"]] * 3, index=range(100, 112))
    with pytest.warns(UserWarning, match="6 of 12 documents have no words"):
        model = small_model("skipgram_joint", column)
        model.fit(column, epochs=1, verbose=0)
    assert model.word_vectors().words == ["A", "b", "!"]
    assert model.unit_vectors().labels[:3] == ["100", "103", "104"]


@pytest.mark.parametrize(
    ("texts", "message"),
    [
        ("wiki.txt", "Corpus.build"),
        ([__file__], "Corpus.build"),
        (iter([]), "generator"),
        ([None, ""], "no text"),
        (pd.DataFrame({"id": [1], "text": ["a"]}), "Give one"),
        ([{"text": "a b"}], "str or a list of tokens"),
        (["café".encode("cp1252")], "not UTF-8"),
    ],
)
def test_what_is_not_texts_is_refused(texts, message):
    with pytest.raises(ck.InputError, match=message):
        ck.create_model("cmw_text", texts)


@pytest.mark.filterwarnings("ignore:CMW needs trees")
@pytest.mark.parametrize("preset", FAMILIES)
def test_an_inference_file_holds_nothing_of_any_document(preset, topic_texts, tmp_path):
    texts = [*topic_texts, "X1 x2. Write to zanzibar@quokka.org. X3 x4 correcthorse9 x1."]
    column = pd.Series(texts, index=[f"label-of-{number}" for number in range(len(texts))])
    model = ck.create_model(preset, column, **SMALL[preset])
    if hasattr(model, "fit_splitter"):
        model.fit_splitter(ck.Corpus.from_texts(texts))
    model.fit(column, epochs=1, verbose=0)
    model.save_for_inference(path := tmp_path / "small.keras")
    with zipfile.ZipFile(path) as archive:
        names = archive.namelist()
        content = b"".join(map(archive.read, names)).lower()
    assert [secret for secret in SECRETS if secret.encode() in content] == []
    assert not re.search("bags|units", " ".join(names)) and b"document_table" not in content

    loaded, words = ck.load_model(path), model.vocabulary.words
    np.testing.assert_allclose(loaded.predict(texts[:3]), model.predict(texts[:3]), atol=1e-6)
    if hasattr(model, "segment"):
        assert loaded.segment(words) == model.segment(words)
    if hasattr(model, "nearest_documents"):
        with pytest.raises(ck.InputError, match="documents=True"):
            loaded.nearest_documents("x1")
        model.save_for_inference(path, documents=True)
        assert ck.load_model(path).nearest_documents("x1") == model.nearest_documents("x1")
        with pytest.raises(ck.InputError, match="no documents"):
            model.save_for_inference(path, documents=True, dtype="int8")


@pytest.mark.parametrize("preset", ["skipgram_plain", "cmw_text", "glove"])
def test_fit_says_how_much_of_another_corpus_it_passes_over(preset, topic_corpus, topic_texts):
    options = {"dimension": 8} | ({"subsample": 0} if preset == "skipgram_plain" else {})
    model = ck.create_model(preset, topic_corpus, **options)
    remedy = "Create a model" if preset == "glove" else "extended"
    with pytest.warns(UserWarning, match=f"lacks 2 of .* 50% of its tokens.*{remedy}"):
        model.fit(["x1 yak x2 gnu"] * 9, epochs=0, verbose=0)
    with warnings.catch_warnings(action="error", category=UserWarning):
        model.fit(topic_texts[:9], epochs=0, verbose=0)


@pytest.mark.parametrize("preset", ["skipgram_plain", "cbow_joint", "cmw_joint", "glove"])
@pytest.mark.parametrize("rare", ["", " rare{}"])
def test_a_corpus_without_two_words_together_is_refused(preset, rare):
    texts = [word + rare.format(number) for number, word in enumerate(["cat", "dog"] * 9)]
    with pytest.raises(ck.InputError, match=r"two (of the model's )?words"):
        ck.create_model(preset, texts).fit(texts, verbose=0)


def test_a_query_warns_until_the_model_has_vectors(small_model, topic_corpus, tmp_path):
    trained = small_model(seed=1)
    trained.fit(topic_corpus, epochs=1, verbose=0)
    trained.save_weights(tmp_path / "m.weights.h5")
    changes = [
        lambda model: model.fit(topic_corpus, epochs=1, verbose=0),
        lambda model: model.load_weights(tmp_path / "m.weights.h5"),
        lambda model: model.set_weights(trained.get_weights()),
        lambda model: model.set_word_vectors(trained.word_vectors()),
    ]
    for change in changes:
        model = small_model()
        for query in model.word_vectors, model.text_encoder, lambda: model.predict(["x1"]):  # noqa: B023
            with pytest.warns(UserWarning, match="not trained"):
                query()
        change(model)
        with warnings.catch_warnings(action="error", category=UserWarning):
            model.word_vectors()


def test_the_transformer_follows_its_model_and_shows_itself_without_opening_it(small_model):
    first, second = (small_model(seed=seed).result().encoder() for seed in (1, 2))
    embedder = ck.sklearn.TextEmbedder(model=first)
    for fit in lambda: None, embedder.fit:
        for encoder in first, second:
            embedder.set_params(model=encoder)
            np.testing.assert_array_equal(embedder.transform(["x1"]), encoder.encode(["x1"]))
            fit()
    unopened = copy.copy(embedder.set_params(model=first))
    assert "TextEmbedder" in unopened._repr_html_() and not hasattr(unopened, "encoder_")


def test_a_checkpoint_in_a_users_own_fit_names_those_of_keras(tmp_path):
    model = keras.Sequential([keras.Input((1,)), keras.layers.Dense(1)])
    model.compile("sgd", "mse")
    with pytest.raises(ck.InputError, match="BackupAndRestore"):
        model.fit(
            np.ones((2, 1)), np.ones(2), callbacks=[ck.callbacks.Checkpoint(tmp_path)], verbose=0
        )


@pytest.mark.parametrize(
    ("option", "hint"), [("epochs", "`fit`"), ("workers", "threads"), ("vector_size", "dimension")]
)
def test_an_option_of_gensims_is_told_where_it_goes(option, hint):
    with pytest.raises(ck.InputError, match=f"'{option}'.*{hint}"):
        ck.create_model("word2vec_cbow", ["a b"], **{option: 2})
