import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy.special import softmax

from cmw_keras.errors import InputError
from cmw_keras.models.cmw import generation, reading
from cmw_keras.models.cmw.alphabet import RESERVED
from cmw_keras.text import TextSettings

WORDS = ["a", "ox", "cats", "biomineralization", "unseenishness", "a😀", "漢t", "kitten" * 16]
SENTENCES = [WORDS, ["cats"], ["sailing", "cats", "sailing", "harbour"]]
HEADS = [[3, 0, 3, -1, 3, 4, 5, 6], [-1], [1, 2, 3, -1]]


def test_words_equal_the_reference_alone_and_in_chunks(model, reference, monkeypatch):
    monkeypatch.setattr(reading, "WORDS_A_CHUNK", 5)
    expected, entropies, stems = zip(*map(reference(model).word, WORDS), strict=True)
    vectors = model.word_vectors()
    np.testing.assert_allclose(vectors.embed(WORDS), expected, atol=1e-5)
    np.testing.assert_allclose([vectors[word] for word in WORDS], expected, atol=1e-5)
    np.testing.assert_allclose(np.hstack(model.entropies(WORDS)), np.hstack(entropies), atol=1e-5)
    assert model.segment(WORDS[:-1]) == [[text for text, _ in own] for own in stems[:-1]]
    assert np.isfinite(vectors["x" * 10_000]).all()
    assert model.segment([]) == []
    with pytest.raises(InputError, match="blank"):
        vectors[""]


@pytest.mark.parametrize("by_side", [False, True])
def test_sentences_equal_a_recursion_over_the_explicit_tree(
    model, make_model, reference, monkeypatch, by_side
):
    model = make_model(randomize=True, by_side=True, standardized=False) if by_side else model
    counts = {len(stems) for stems in model.segment(WORDS)}
    assert 1 in counts and {count % 2 for count in counts if count > 2} == {0, 1}
    expected = list(map(reference(model).sentence, SENTENCES, HEADS))
    np.testing.assert_allclose(model.embed_sentences(SENTENCES, HEADS), expected, atol=1e-4)
    monkeypatch.setattr(reading, "SENTENCES_A_CHUNK", 1)
    np.testing.assert_allclose(model.embed_sentences(SENTENCES, HEADS), expected, atol=1e-4)


def test_raw_text_is_prepared_as_the_corpus_was(make_corpus, make_model, reference):
    corpus = make_corpus([[["cats", "sat"]]], parser="chain", lowercase=True, punctuation=False)
    model = make_model(corpus, randomize=True)
    expected = reference(model).sentence(["cats", "sat"], [1, -1])
    np.testing.assert_allclose(model.embed_sentences(["Cats, sat."])[0], expected, atol=1e-5)
    assert model.embed_sentences([]).shape == (0, 12)
    with pytest.warns(UserWarning, match="4 of 5 texts"):
        found = model.embed_sentences(["?!", "", "Cats 😀 sat 猫", None, "狗"])
    np.testing.assert_allclose(found, np.outer([0, 0, 1, 0, 0], expected), atol=1e-5)


def test_a_long_sentence_is_the_mean_of_its_parts(model, reference, monkeypatch):
    monkeypatch.setattr(reading, "MAX_SENTENCE_TOKENS", 3)
    words, sentence = ["a", "cat", "sailing", "the", "sea"], reference(model).sentence
    expected = 0.6 * sentence(words[:3], [1, 2, -1]) + 0.4 * sentence(words[3:], [1, -1])
    for options in {"parser": "chain"}, {"heads": [[1, 2, 3, 4, -1]]}:
        np.testing.assert_allclose(
            model.embed_sentences([words], **options)[0], expected, atol=1e-4
        )


def test_unseen_words_need_no_backend_and_some_known_character(model, monkeypatch):
    vectors = pickle.loads(pickle.dumps(model.word_vectors()))
    monkeypatch.delattr(reading, "run")
    assert vectors.embed(["😀", "漢 字", "catz"]).any(axis=1).tolist() == [False, False, True]


@pytest.mark.both_backends
def test_threads_read_as_one_thread_does(model):
    with ThreadPoolExecutor(4) as threads:
        found = list(threads.map(lambda word: model.entropies([word])[0], WORDS * 4))
    np.testing.assert_allclose(np.hstack(found), np.hstack(model.entropies(WORDS * 4)), atol=1e-5)


@pytest.mark.parametrize(
    ("method", "arguments", "cause"),
    [
        ("segment", ["cats"], "must be a list"),
        ("segment", [[" "]], "blank"),
        ("segment", [["x" * 10_000]], "at most 100"),
        ("embed_sentences", ["A cat."], "must be a list"),
        ("embed_sentences", [["A cat."]], "no parser"),
        ("embed_sentences", [["A cat"], [[1, -1]]], "token lists"),
        ("embed_sentences", [[["a", "cat"]], [[-1]]], "one head a token"),
        ("embed_sentences", [[["a", "cat"]], [1, -1]], "list of integers"),
        ("embed_sentences", [[["a", "cat"]], [[1, 0]]], "no tree"),
        ("generate", [7], "prompt"),
        ("generate", ["a", -1], "length"),
        ("generate", ["a", 5, float("nan")], "temperature"),
    ],
)
def test_bad_input_is_explained(model, method, arguments, cause):
    with pytest.raises(InputError, match=cause):
        getattr(model, method)(*arguments)


def test_generation_follows_its_seed_whatever_the_batch(model):
    texts = model.generate(["a cat", "", "a cat"], length=20, seed=1)
    assert list(map(len, texts)) == [25, 20, 25] and texts[0] != texts[2]
    assert texts[0].startswith("a cat") and set("".join(texts)) <= set(model.alphabet.characters)
    assert model.generate("a cat", length=20, seed=1) == texts[0]
    assert model.generate("a cat", length=20, seed=2) != texts[0]
    assert model.generate("a cat", length=0) == "a cat"


@pytest.mark.parametrize(
    ("prompt", "options", "expected"),
    [
        ("Good morrow,\nmy lord.", {}, "Good morrow , my lord ."),
        ("Who’s there? ", {"lowercase": True}, "who's there ? "),
        ("Yes, sir!", {"punctuation": False}, "Yes sir "),
        ("a-b, c", {"custom_tokenizer": True}, "a-b, c"),
        ("漢" * 250 + "字", {}, "漢" * 250 + "字"),
        ("", {}, ""),
    ],
)
def test_a_prompt_is_read_as_the_training_text_was(prompt, options, expected):
    assert generation.as_read(prompt, TextSettings(**options)) == expected


def test_generation_draws_from_the_forward_model(model, reference, monkeypatch):
    monkeypatch.setattr(generation, "START_STATE_SCALE", 0.0)
    alphabet, text = model.alphabet, model.generate("a cat", length=6, temperature=0)
    log_p = reference(model).run(alphabet.encode(text[:-1]), "forward")[1][4:, RESERVED:]
    assert text[5:] == alphabet.decode(RESERVED + log_p.argmax(axis=1))

    drawn = [text[-1] for text in model.generate(["a cat"] * 2048, length=1, temperature=0.3)]
    shares = [drawn.count(character) / len(drawn) for character in alphabet.characters]
    np.testing.assert_allclose(shares, softmax(log_p[0] / 0.3), atol=0.04)


def test_word_vectors_do_not_follow_later_changes_to_the_model(make_model):
    model = make_model()
    vectors = model.word_vectors()
    before = vectors["unseen"]
    for weight in model.trainable_weights:
        weight.assign(np.zeros(weight.shape))
    np.testing.assert_array_equal(vectors["unseen"], before)
