import numpy as np
import pytest

import cmw_keras as ck
from cmw_keras.models.cmw.alphabet import Alphabet
from cmw_keras.models.cmw.packs import pack_sentences
from cmw_keras.morphology import pieces

GOLD = {
    "cats": ["cat", "s"],
    "ships": [["ship", "s"]],
    "sailing": ["sail", "ing"],
    "biomineralization": ["bio", "mineral", "iz", "ation"],
    "milk": ["milk"],
}
WORDS = [*GOLD, "a", "ice-cold", "😀"]
HEADS = [2, 0, -1, 2, 3, 3, 5, 2]


@pytest.fixture(scope="module")
def supervised(make_model, corpus):
    model = make_model(randomize=True)
    model.fit_splitter(corpus, GOLD)
    return model


def test_each_splitter_stays_available(supervised, reference):
    assert supervised.splitter == "supervised"
    assert supervised.segment(["cats", "sailing"]) == [["cat", "s"], ["sail", "ing"]]
    assert supervised.segment(["ice-cold"], splitter="lexicon") == [["ice", "-", "cold"]]
    by_entropy = [[text for text, _ in reference(supervised).word(word)[2]] for word in WORDS]
    assert supervised.segment(WORDS, splitter="entropy") == by_entropy != supervised.segment(WORDS)


@pytest.mark.both_backends
def test_the_tree_is_built_from_the_splitters_stems(supervised, reference):
    plain = reference(supervised, dict(zip(WORDS, supervised.segment(WORDS), strict=True)))
    found = supervised.embed_sentences([WORDS], [HEADS])[0]
    readable = WORDS[:-1], HEADS[:-1]  # The emoji is left out.
    np.testing.assert_allclose(found, plain.sentence(*readable), atol=1e-4)
    assert np.abs(found - reference(supervised).sentence(*readable)).max() > 0.01


def test_training_batches_carry_the_splitters_cuts(supervised, corpus):
    batch = next(supervised.make_batches(corpus, 0.0, training=True)[0].epoch(0))
    characters, cuts = batch["characters"].ravel(), batch["cuts"].ravel()
    found = {}
    for start in batch["spellings"][batch["spellings"] >= 0]:
        own = slice(start, start + np.argmax(characters[start:] < 2))
        word = supervised.alphabet.decode(characters[own])
        assert cuts[own].all()
        found[word] = pieces(word, np.flatnonzero(cuts[own] > 0) + 1)
    assert list(found.values()) == supervised.segment(found) and max(map(len, found.values())) > 1


def test_a_shortened_word_keeps_the_cuts_of_its_two_ends():
    word = "abcdefghijkl"
    pack = pack_sentences([[word]], [[-1]], Alphabet(word), 10, {word: {2, 6, 10}})
    assert pieces("abcdijkl", np.flatnonzero(pack["cuts"] > 0)) == ["ab", "cdij", "kl"]


@pytest.mark.parametrize("splitter", ["entropy", "lexicon", "supervised"])
def test_whitespace_round_a_word_is_no_stem(supervised, splitter):
    found = supervised.segment(["cats", "cats\r\n", " cats", "cats\xa0"], splitter=splitter)
    assert found == found[:1] * 4


def test_a_file_its_benchmark_and_a_dict_teach_the_same(supervised, make_model, corpus, tmp_path):
    path, model = tmp_path / "gold.txt", make_model(randomize=True)
    path.write_text("".join(f"{word}\t{' '.join(np.ravel(GOLD[word]))}\n" for word in GOLD))
    for given in path, ck.evaluation.read_benchmark(path):
        model.fit_splitter(corpus, given)
        assert model.assets.extra.splitter == supervised.assets.extra.splitter


def test_splitters_are_saved(supervised, tmp_path):
    assert supervised.for_inference(True).segment(WORDS) == supervised.segment(WORDS)
    supervised.save(tmp_path / "model.keras")
    loaded = ck.load_model(tmp_path / "model.keras")
    for name in None, "lexicon":
        assert loaded.segment(WORDS, splitter=name) == supervised.segment(WORDS, splitter=name)


@pytest.mark.parametrize(
    ("segmentations", "cause"),
    [
        ({}, "no cut to learn"),
        ({"cats": ["cats"]}, "no cut to learn"),
        ({"cats": "cat s"}, "list of morphs"),
        ({"cats": ["dog", "s"]}, "join to it"),
        ({"cats": ["cat", "", "s"]}, "list of morphs"),
        ({"x" * 101: ["x", "x" * 100]}, "at most 100"),
        ([("cats", ["cat", "s"])], "a dict"),
        ("absent.txt", "absent.txt"),
    ],
)
def test_bad_segmentations_are_explained_and_change_nothing(model, corpus, segmentations, cause):
    with pytest.raises(ck.InputError, match=cause):
        model.fit_splitter(corpus, segmentations)
    assert model.splitter == "entropy"


@pytest.mark.parametrize(("name", "cause"), [("lexicon", "fit_splitter"), ("bpe", "one of")])
def test_a_missing_splitter_is_explained(model, name, cause):
    with pytest.raises(ck.InputError, match=cause):
        model.segment(["cats"], splitter=name)


def test_weights_bring_their_splitter(make_model, corpus, tmp_path):
    source, other = make_model(randomize=True), make_model()
    source.fit_splitter(corpus)
    source.save_weights(tmp_path / "m.weights.h5")
    other.load_weights(tmp_path / "m.weights.h5")
    assert other.splitter == "lexicon"
    tokens, heads = [["cats", "sailing", "ships"]], [[-1, 0, 0]]
    expected = source.embed_sentences(tokens, heads)
    np.testing.assert_array_equal(other.predict(tokens, heads=heads, verbose=0), expected)
