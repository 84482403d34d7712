from collections import Counter

import keras
import numpy as np
import pytest

import cmw_keras as ck
from cmw_keras.models.joint import model as joint
from cmw_keras.models.joint.settings import OUTPUTS

CONTEXTS = ["skipgram", "cbow", "concat"]
HIERARCHIES = ["plain", "paragraph_vector", "joint"]
OPTIMIZERS = ["sgd", "adagrad", "adadelta"]


def same_topic(vectors):
    """The share of labels whose nearest neighbour starts with the same letter."""
    return np.mean([vectors.most_similar(w, topn=1)[0][0][0] == w[0] for w in vectors.words])


# Twelve slow runs cover every output with every optimizer.
@pytest.mark.parametrize(
    ("preset", "output", "optimizer"),
    [(f"{one}_{other}", OUTPUTS[0], "sgd") for one in CONTEXTS for other in HIERARCHIES]
    + [("skipgram_joint", "negative_sampling", rule) for rule in OPTIMIZERS[1:]]
    + [
        pytest.param(
            f"{CONTEXTS[(i + j) % 3]}_{HIERARCHIES[i % 3]}", output, rule, marks=pytest.mark.slow
        )
        for i, output in enumerate(OUTPUTS)
        for j, rule in enumerate(OPTIMIZERS)
        if i or j
    ],
)
def test_default_rates_recover_planted_topics(small_model, topic_corpus, preset, output, optimizer):
    model = small_model(preset, output=output, optimizer=optimizer)
    history = model.fit(topic_corpus, epochs=8, verbose=0).history
    assert set(history) == {"loss", *(f"{level}_loss" for level in model.settings.levels)}
    assert history["word_loss"][-1] < history["word_loss"][0] - 0.1
    assert same_topic(model.word_vectors()) > 0.9


@pytest.mark.slow
@pytest.mark.both_backends
@pytest.mark.parametrize("optimizer", OPTIMIZERS)
def test_a_recurrent_context_learns_reloads_and_infers(
    small_model, topic_corpus, tmp_path, optimizer
):
    model = small_model("skipgram_joint", context="recurrent", optimizer=optimizer)
    losses = model.fit(topic_corpus, epochs=8, verbose=0).history["word_loss"]
    assert losses[-1] < losses[0] - 0.1
    assert same_topic(model.word_vectors()) > 0.9
    model.save(tmp_path / "model.keras")
    loaded = ck.load_model(tmp_path / "model.keras")
    for old, new in zip(model.get_weights(), loaded.get_weights(), strict=True):
        np.testing.assert_array_equal(old, new)
    if optimizer == "sgd":
        assert loaded.nearest_documents("Y1 y2 y3. Y4 y5.", topn=1)[0][0][0] == "y"


def test_longer_steps_make_the_upper_losses_fall(small_model, topic_corpus):
    def losses(**settings):
        model = small_model("skipgram_joint", output="negative_sampling", **settings)
        history = model.fit(topic_corpus, epochs=6, verbose=0).history
        return np.array([history["sentence_loss"][-1], history["paragraph_loss"][-1]])

    assert (losses(upper_weight=20, row_limit=200) < losses() - 0.1).all()


@pytest.mark.slow
def test_frequent_rows_do_not_diverge(small_model, topic_corpus):
    model = small_model(tokens_per_step=2048)
    model.compile(fused=False)
    losses = model.fit(topic_corpus, epochs=30, verbose=0).history["loss"]
    assert max(losses) < losses[0] + 0.01 and losses[-1] < losses[0] - 0.1


def test_padded_columns_stay_zero_and_out_of_sight(small_model, topic_corpus):
    model = small_model("cbow_joint", dimension=70)
    model.fit(topic_corpus, epochs=2, verbose=0)
    assert model.word_vectors().matrix.shape == (24, 70)
    assert model.unit_vectors().shape == (60, 70)
    for weight in model.trainable_weights:
        assert weight.shape[1] == 80 and not weight.numpy()[:, 70:].any()


def test_units_start_as_tfidf_averages_of_given_vectors(small_model, topic_corpus):
    model = small_model("skipgram_joint", learning_rate=1e-12)
    words = model.vocabulary.words
    given = ck.WordVectors(words[::-1], np.random.default_rng(0).normal(size=(24, 12)))
    model.set_word_vectors(given)
    model.fit(topic_corpus, epochs=1, verbose=0)

    sentences = list(topic_corpus.sentences())
    containing = Counter(word for sentence in sentences for word in set(sentence))
    whole = topic_corpus.read(range(len(sentences)))
    owners = {"sentence": whole.span, "paragraph": whole.paragraphs, "document": whole.documents}
    for level, rows in owners.items():
        for row in (0, 7, rows[-1]):
            text = [w for s, owner in zip(sentences, rows, strict=True) if owner == row for w in s]
            idf = [np.log(1 + len(sentences) / containing[word]) for word in text]
            expected = np.average(given.embed(text), axis=0, weights=idf)
            np.testing.assert_allclose(model.unit_vectors(level).matrix[row], expected, atol=1e-5)


def test_warmup_trains_words_alone(small_model, topic_corpus):
    model = small_model("skipgram_joint", warmup_epochs=1)
    assert model.fit(topic_corpus, epochs=1, verbose=0).history["sentence_loss"] == [0]
    with pytest.raises(ck.InputError, match="warm-up"):
        model.unit_vectors()
    assert model.fit(topic_corpus, epochs=1, verbose=0).history["sentence_loss"][0] > 0
    assert same_topic(model.unit_vectors()) > 0.9


@pytest.mark.parametrize(
    ("preset", "overrides"),
    [
        ("skipgram_joint", {}),
        ("cbow_paragraph_vector", {"optimizer": "adagrad"}),
        pytest.param(
            "concat_joint",
            {"warmup_epochs": 3, "upper_targets": "separate"},
            marks=pytest.mark.slow,
        ),
    ],
)
def test_inference_is_repeatable_and_leaves_the_model(small_model, topic_corpus, preset, overrides):
    model = small_model(preset, **overrides)
    model.fit(topic_corpus, epochs=12, verbose=0)
    before = model.get_weights()
    texts = [f"{t}1 {t}2 {t}3 {t}7. {t}4 {t}5 new {t}0.\n\n{t}6 {t}2 {t}1.".title() for t in "xyz"]
    together = model.infer_documents(texts)
    assert together.shape == (3, 12)
    np.testing.assert_array_equal(model.infer_documents(texts[::-2]), together[::-2])
    nearest = [(t, label) for t in texts for label, _ in model.nearest_documents(t, topn=3)]
    # In CBOW the siblings give the topic away, so its units learn less of it.
    strays = sum(label[0] != text[0].lower() for text, label in nearest)
    assert strays <= (2 if "cbow" in preset else 0)
    for old, new in zip(before, model.get_weights(), strict=True):
        np.testing.assert_array_equal(old, new)


@pytest.mark.both_backends
def test_inference_at_each_level_and_of_odd_texts(small_model, topic_corpus):
    model = small_model("skipgram_joint")
    model.fit(topic_corpus, epochs=5, verbose=0)
    short = model.infer_documents(["Y1 y2 y3."])
    for level, slashes in [("sentence", 2), ("paragraph", 1)]:
        [(label, _)] = model.nearest_documents("Y1 y2. Y3 y4.\n\nY5 y6.", level, topn=1)
        assert label[0] == "y" and label.count("/") == slashes
    with pytest.warns(UserWarning, match="no known word"):
        vectors = model.infer_documents(["", "unknown", "X1 x2. " * 300, "Y1 y2 y3."])
    assert not vectors[:2].any() and vectors[2].any()
    np.testing.assert_allclose(vectors[3:], short, atol=1e-6)
    np.testing.assert_array_equal(model.infer_documents([["Y1", "y2", "y3"]]), short)
    assert model.infer_documents([]).shape == (0, 12)
    with pytest.raises(ck.InputError, match="not one text"):
        model.infer_documents("y1 y2")
    model.fit(topic_corpus, epochs=1, verbose=0)
    assert np.abs(model.infer_documents(["Y1 y2 y3."]) - short).max() > 1e-4


def test_labels_are_distinct_and_survive_saving(small_model, tmp_path, monkeypatch):
    texts = ["A b. B c.\n\nC a.", "B a.", "C b.", "A c."]
    corpus = ck.Corpus.from_texts(texts, labels=[1854020000, "x", "x", "x (2)"], lowercase=True)
    model = small_model("skipgram_joint", corpus)
    model.fit(corpus, epochs=1, verbose=0)
    monkeypatch.setattr(joint, "LARGE_UNIT_BYTES", 10)
    with pytest.warns(UserWarning, match="unit vectors add"):
        model.save(tmp_path / "m.keras")
    loaded = ck.load_model(tmp_path / "m.keras")
    assert loaded.unit_vectors("document").labels == ["1854020000", "x", "x (3)", "x (2)"]
    assert loaded.unit_vectors("paragraph").labels[:3] == ["1854020000/0", "1854020000/1", "x/0"]
    np.testing.assert_array_equal(
        loaded.unit_vectors("sentence")["x/0/0"], np.asarray(model.unit_vectors("sentence"))[-3]
    )


def test_missing_levels_are_named(small_model):
    with pytest.raises(ck.InputError, match="it has none"):
        small_model().unit_vectors()
    with pytest.raises(ck.InputError, match="it has paragraph"):
        small_model("cbow_paragraph_vector").infer_documents(["x1"], "sentence")
    with pytest.raises(ck.InputError, match="It has word, paragraph"):
        small_model("cbow_paragraph_vector").matrix("sentence")


def test_another_corpus_trains_words_and_leaves_the_units(small_model, topic_corpus, topic_texts):
    model = small_model("skipgram_joint")
    model.fit(topic_corpus, epochs=1, verbose=0)
    words, sentences = model.matrix("word"), model.matrix("sentence")
    other = ck.Corpus.from_texts(topic_texts[::-1] * 2, lowercase=True)
    with pytest.warns(UserWarning, match="another corpus"):
        model.fit(other, epochs=1, verbose=0)
    np.testing.assert_array_equal(model.matrix("sentence"), sentences)
    assert np.abs(model.matrix("word") - words).max() > 0.01


@pytest.mark.both_backends
def test_restored_weights_and_validation_keep_trained_units(small_model, topic_corpus, tmp_path):
    model = small_model("skipgram_joint", warmup_epochs=1)
    model.fit(topic_corpus, epochs=2, verbose=0)
    model.save_weights(tmp_path / "m.weights.h5")
    restored = small_model("skipgram_joint", warmup_epochs=1)
    restored.load_weights(tmp_path / "m.weights.h5")
    still = keras.callbacks.LearningRateScheduler(lambda *_: 0.0)
    logs = restored.fit(
        topic_corpus, epochs=1, callbacks=still, validation_split=0.2, verbose=0
    ).history
    assert logs["sentence_loss"][0] > 0
    for level in model.settings.unit_levels:
        np.testing.assert_array_equal(restored.unit_vectors(level), model.unit_vectors(level))


@pytest.mark.parametrize("preset", ["skipgram_paragraph_vector", "cbow_joint"])
@pytest.mark.slow
def test_one_huge_paragraph_does_not_overshoot(small_model, preset):
    words = np.random.default_rng(0).integers(3000, size=(8000, 10)).astype(str)
    corpus = ck.Corpus.from_sentences(words.tolist())
    model = small_model(preset, corpus, output="negative_sampling", tokens_per_step=4096)
    model.compile(fused=False)
    assert model.table("paragraph").step_scales.numpy()[0, 0] < 0.3
    losses = model.fit(corpus, epochs=8, verbose=0).history["word_loss"]
    assert np.diff(losses).max() < 0.02 and losses[-1] < losses[0]


@pytest.mark.parametrize("preset", ["skipgram_plain", "cbow_plain"])
@pytest.mark.parametrize("output", ["negative_sampling", "nce"])
@pytest.mark.slow
def test_much_text_of_few_words_does_not_overshoot(small_model, topic_corpus, preset, output):
    corpus = ck.Corpus.from_sentences(list(topic_corpus.sentences()) * 90)
    model = small_model(preset, corpus, output=output, window=5)
    model.compile(fused=False)
    losses = model.fit(corpus, epochs=2, verbose=0).history["loss"]
    assert losses[1] < losses[0] < 3 and same_topic(model.word_vectors()) == 1


def test_silent_non_training_is_warned_of(small_model, topic_texts):
    with pytest.warns(UserWarning, match="subsample=0"):
        small_model(corpus=ck.Corpus.from_texts(topic_texts[:1]), subsample=1e-4)
    with pytest.warns(UserWarning, match="only words are scored"):
        other = ck.Corpus.from_texts(topic_texts[:1])
        small_model("cbow_joint").make_batches(other, 0, training=False)
