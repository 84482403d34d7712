"""`extended` and `save_for_inference` on the papers' presets."""

import warnings

import numpy as np
import pytest

import cmw_keras as ck


@pytest.fixture(scope="module")
def new_corpus(topic_texts):
    """The topic of z becomes one of q, whose words are new."""
    texts = [text.replace("z", "q").replace("Z", "Q") for text in topic_texts[:12]]
    return ck.Corpus.from_texts(texts, labels=[f"new-{number}" for number in range(12)])


@pytest.mark.slow
def test_each_corpus_trains_its_own_units(small_model, topic_corpus, new_corpus):
    model = small_model("skipgram_joint", output="nce", optimizer="adagrad")
    model.fit(topic_corpus, epochs=1, verbose=0)
    larger = model.extended(new_corpus)
    assert sorted(larger.vocabulary.words[24:]) == [f"q{number}" for number in range(8)]
    assert larger.unit_vectors("sentence").labels[topic_corpus.num_sentences] == "new-0/0/0"
    for old, new in zip(model.optimizer.variables, larger.optimizer.variables, strict=True):
        np.testing.assert_array_equal(new.numpy()[tuple(map(slice, old.shape))], old.numpy())
    assert larger.matrix("sentence")[topic_corpus.num_sentences :].any(axis=1).all()

    for corpus, own, other in [
        (new_corpus, slice(60, 72), slice(60)),  # The last three are held out, and inferred.
        (topic_corpus, slice(45), slice(45, None)),  # Those held out were trained before.
    ]:
        before = larger.matrix("document")
        larger.fit(corpus, epochs=1, validation_split=0.25, verbose=0)
        moved = (larger.matrix("document") != before).any(axis=1)
        assert moved[own].all() and not moved[other].any()
    with pytest.raises(ck.InputError, match="already"):
        larger.extended(new_corpus)


def test_words_outside_the_new_text_do_not_move(small_model, topic_corpus, new_corpus):
    larger = small_model(output="negative_sampling").extended(new_corpus)
    larger.fit(new_corpus, epochs=1, verbose=0)
    moved = larger.get_layer("word_output").targets.embeddings.numpy().any(axis=1)
    assert moved.tolist() == [word[0] != "z" for word in larger.vocabulary]


@pytest.mark.parametrize("optimizer", ["adagrad", "sgd"])
def test_every_way_to_lose_adagrads_state_warns(
    small_model, topic_corpus, new_corpus, tmp_path, optimizer
):
    def warns(model):
        with warnings.catch_warnings(record=True, action="always") as caught:
            model.extended(new_corpus)
        return any("no state" in str(warning.message) for warning in caught)

    model = small_model(output="negative_sampling", optimizer=optimizer)
    assert not warns(model)
    model.fit(topic_corpus, epochs=1, steps_per_epoch=1, verbose=0)
    model.save(path := tmp_path / "model.keras")
    assert not warns(ck.load_model(path))
    model.compile()
    assert not warns(model)
    model.compile(model.make_optimizer())
    assert warns(model) == warns(ck.load_model(path, compile=False)) == (optimizer == "adagrad")


def test_a_huffman_tree_cannot_be_extended(small_model, new_corpus):
    with pytest.raises(ck.InputError, match="negative_sampling"):
        small_model().extended(new_corpus)


def test_a_model_of_words_alone_saves_no_targets_for_inference(small_model, tmp_path):
    model = small_model(dimension=2000)
    model.save(whole := tmp_path / "whole.keras")
    model.save_for_inference(small := tmp_path / "small.keras")
    assert whole.stat().st_size - small.stat().st_size > 23 * 2000 * 4
    np.testing.assert_array_equal(ck.load_model(small).word_vectors().matrix, model.matrix("word"))
