import math
from collections import Counter

import keras
import numpy as np
import pytest
from scipy import sparse

from cmw_keras.corpus import Corpus, Vocabulary
from cmw_keras.corpus.cooccurrence import count_by_position
from cmw_keras.errors import InputError
from cmw_keras.models import create_model, describe_file
from cmw_keras.models.explicit.batches import ppmi


def random_sentences(seed):
    random = np.random.default_rng(seed)
    return [[f"w{w}" for w in random.zipf(1.4, random.integers(1, 9)) % 20] for _ in range(30)]


def plain_ppmi(sentences, words, window=2):
    pairs = []
    for sentence in sentences:
        known = [word for word in sentence if word in words]
        pairs += [
            (word, (there - here, other))
            for here, word in enumerate(known)
            for there, other in enumerate(known)
            if 0 < abs(there - here) <= window
        ]
    rows, columns = Counter(word for word, _ in pairs), Counter(context for _, context in pairs)
    contexts = [(offset, word) for offset in range(-window, window + 1) if offset for word in words]
    matrix = np.zeros((len(words), len(contexts)))
    for (word, context), count in Counter(pairs).items():
        information = math.log(count * len(pairs) / (rows[word] * columns[context]))
        matrix[words.index(word), contexts.index(context)] = max(0, information)
    return matrix


def values(model):
    return model.word_vectors().matrix.toarray()


@pytest.fixture(scope="module")
def corpus():
    return Corpus.from_sentences(random_sentences(0))


@pytest.fixture
def model(corpus):
    return create_model("levy_explicit", corpus, min_count=2)


@pytest.mark.parametrize("seed", range(6))
def test_ppmi_equals_a_plain_count(seed):
    sentences, window = random_sentences(seed), 1 + seed % 3
    corpus = Corpus.from_sentences(sentences)
    vocabulary = Vocabulary.from_corpus(corpus, min_count=3)
    matrix = ppmi(count_by_position(corpus, vocabulary, window, max_cells=[50, 10**6][seed % 2]))
    expected = plain_ppmi(sentences, vocabulary.words, window)
    np.testing.assert_allclose(matrix.toarray(), expected, atol=1e-6)
    assert matrix.nnz == np.count_nonzero(expected)


def test_fit_counts_once_and_more_epochs_change_nothing(model, corpus):
    seen = []
    watch = keras.callbacks.LambdaCallback(on_epoch_end=lambda *_: seen.append(values(model)))
    history = model.fit(corpus, epochs=1, callbacks=[watch])
    model.fit(corpus, epochs=3, validation_split=0.0, callbacks=[watch])
    expected = plain_ppmi(random_sentences(0), model.vocabulary.words)
    np.testing.assert_allclose(seen, [expected, expected], atol=1e-6)
    assert sparse.issparse(model.word_vectors().matrix)
    assert history.history == {"cells": [np.count_nonzero(expected)]}


def test_another_corpus_is_mapped_by_word(model, corpus):
    sentences = [["new", *sentence] for sentence in random_sentences(1)[:6]]
    model.fit(corpus, epochs=1)
    model.fit(Corpus.from_sentences(sentences))
    expected = plain_ppmi(sentences, model.vocabulary.words)
    np.testing.assert_allclose(values(model), expected, atol=1e-6)


def test_words_in_the_same_place_are_alike_and_order_matters():
    sentences = [["the", noun, "sleeps"] for noun in ("cat", "dog")] + [["sleeps", "odd", "the"]]
    corpus = Corpus.from_sentences(sentences * 100)
    model = create_model("levy_explicit", corpus)
    model.fit(corpus, epochs=1)
    assert model.word_vectors().similarity("cat", "dog") == pytest.approx(1)
    assert model.word_vectors().similarity("cat", "odd") == 0


def test_it_saves_and_loads_before_and_after_counting(model, corpus, tmp_path):
    path = tmp_path / "model.keras"
    model.save(path)
    model = keras.saving.load_model(path)
    with pytest.raises(InputError, match="Nothing is counted"):
        model.word_vectors()
    model.fit(corpus, epochs=1)
    model.save(path)
    loaded = keras.saving.load_model(path)
    assert loaded.word_vectors().words == model.vocabulary.words
    np.testing.assert_array_equal(values(loaded), values(model))
    assert describe_file(path)["epochs_trained"] == 1


def test_what_only_training_has_is_refused(model, corpus):
    for call in (
        lambda: model.fit(corpus, epochs=1, validation_split=0.1),
        lambda: model.fit(corpus, epochs=1, validation_data=corpus),
        lambda: model.evaluate(corpus),
        lambda: create_model("levy_explicit", corpus, learning_rate=0.1),
    ):
        with pytest.raises(InputError, match="counted, not trained"):
            call()
    with pytest.raises(InputError, match="must be a Corpus"):
        model.fit("corpus.h5", epochs=1)
