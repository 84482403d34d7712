"""A model treats queries and later corpora as its first corpus was treated."""

from pathlib import Path

import pytest

import cmw_keras as ck

SMALL = {"dimension": 8, "min_count": 1, "output": "negative_sampling"}


def test_language_and_phrases_are_saved_and_applied_to_new_text(tmp_path):
    texts = [f"New York {n} IŞIK {n}a" for n in range(6)]
    corpus = ck.Corpus.from_texts(texts, lowercase=True, language="tr", phrases=True)
    ck.create_model("skipgram_plain", corpus, **SMALL).save(tmp_path / "m.keras")
    model = ck.load_model(tmp_path / "m.keras")
    assert model.assets.text_settings == corpus.text_settings
    vectors = model.word_vectors()
    assert (vectors["IŞIK"] == vectors["ışık"]).all() and "New York" in vectors
    later = ck.Corpus.from_texts(["ILIK New York"])
    larger = model.extended(later)
    assert larger.vocabulary.words[len(model.vocabulary) :] == ["ılık"]
    assert larger.fit(later, epochs=1, verbose=0).history["loss"]


@pytest.mark.filterwarnings("ignore:Adagrad has no state")
def test_a_released_model_is_extended_in_its_own_tokens():
    model = ck.load_model(Path(__file__).parents[1] / "released" / "cmw_joint-2.keras")
    assert model.assets.text_settings.rules_version == 1
    larger = model.extended(ck.Corpus.from_texts(["qq++ zz@yy.org"]), min_count=1)
    added = [word for word in larger.vocabulary.words[len(model.vocabulary) :] if word.isalpha()]
    assert added == ["qq", "zz", "yy", "org"]
    assert set(larger.assets.text_settings.tokens("qq++ zz@yy.org")) <= set(larger.vocabulary)
