import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cmw_keras.errors import InputError
from cmw_keras.models import PRESETS
from cmw_keras.models.cmw import CMWSettings, triples
from cmw_keras.models.cmw.alphabet import BOUNDARY, UNKNOWN, Alphabet
from cmw_keras.models.cmw.packs import pack_sentences, pack_words
from cmw_keras.models.cmw.triples import Triples


def middles(side):
    found = side.shuffled(np.random.default_rng(0))
    return sorted(side.corpus.words[triple.tokens[triple.start]] for triple in found)


@settings(max_examples=50, derandomize=True, deadline=None, database=None)
@given(st.lists(st.text("abc\n😀", min_size=1, max_size=8), max_size=20))
def test_every_packed_word_lies_in_one_row_between_boundaries(words):
    alphabet = Alphabet(" abc\n😀")
    characters, starts = pack_words(words, alphabet, 10)
    for word, start in zip(words, starts, strict=True):
        row, column = divmod(start, 10)
        framed = characters[row, column - 1 : column + len(word) + 1]
        assert framed.tolist() == [BOUNDARY, *alphabet.encode(word), BOUNDARY]
    assert (characters > BOUNDARY).sum() == sum(map(len, words))


def test_a_word_is_packed_once_and_a_long_one_keeps_its_ends():
    alphabet = Alphabet(" abc")
    pack = pack_sentences([["abcccba", "c"], ["c"]], [[-1, 0], [-1]], alphabet, 6)
    assert alphabet.decode(pack["characters"][pack["characters"] > BOUNDARY]) == "abbac"
    assert pack["spellings"][1] == pack["spellings"][2]
    assert pack["heads"].tolist() == [-1, 0, -1] and pack["roots"].tolist() == [0, 2]


def test_the_alphabet_keeps_the_space_and_the_commonest_characters():
    alphabet = Alphabet.from_counts(["ab", "bc"], [1, 5], limit=3)
    assert alphabet.characters == " bc"
    assert alphabet.encode("a😀\ud800").tolist() == [UNKNOWN] * 3


@pytest.mark.parametrize("span_tokens", [1, 4, 1000])
def test_triples_stay_in_a_paragraph_and_split_without_overlap(
    make_corpus, monkeypatch, span_tokens
):
    monkeypatch.setattr(triples, "SPAN_TOKENS", span_tokens)
    sizes = [1, 2, 3, 11]
    corpus = make_corpus([[f"{size}.{n}"] for n in range(size)] for size in sizes)
    training, held_out = Triples(corpus, 0.2), Triples(corpus, 0.2, validation=True)
    assert (len(training), len(held_out)) == (8, 2)
    expected = [f"{size}.{n}" for size in sizes for n in range(1, size - 1)]
    assert sorted(middles(training) + middles(held_out)) == sorted(expected)


def test_an_epoch_has_every_triple_once_and_depends_only_on_its_index(model, corpus):
    batches, _ = model.make_batches(corpus, 0.0, training=True)
    first, again, second = (list(batches.epoch(index)) for index in (0, 0, 1))
    assert len(first) == batches.count
    assert sum((batch["roots"] >= 0).sum() for batch in first) == 50
    assert all(len(array) == 2 for batch in first for array in batch.values())
    np.testing.assert_equal(first, again)
    assert not np.array_equal(first[0]["characters"], second[0]["characters"])


def test_shapes_stay_few_and_nothing_is_cut_however_lengths_vary(make_corpus, make_model):
    random = np.random.default_rng(0)
    lengths = [*random.integers(1, 30, 600), 900, 1]
    corpus = make_corpus([[list(map(str, random.integers(9999, size=n))) for n in lengths]])
    batches, _ = make_model(corpus, batch_size=2).make_batches(corpus, 0.0, training=True)
    epoch = list(batches.epoch(0))
    assert len({tuple(array.shape for array in batch.values()) for batch in epoch}) <= 4
    assert sum((batch["spellings"] >= 0).sum() for batch in epoch) == sum(lengths[1:-1])


def test_another_corpus_is_mapped_by_word_and_character(model, make_corpus):
    other = make_corpus([[["zebra", "sea"], ["stac", "Ω"], ["milk"]]])
    [batch] = model.make_batches(other, 0.0, training=True)[0].epoch(0)
    targets, characters = batch["targets"], batch["characters"]
    assert [model.vocabulary.words[row] for row in targets[targets >= 0]] == ["sea", "milk"]
    assert characters[characters > BOUNDARY].tolist() == [*model.alphabet.encode("stac"), UNKNOWN]


@pytest.mark.parametrize(
    ("paragraph", "parser", "split", "cause"),
    [
        ([["a"], ["b"], ["c"]], None, 0.0, "dependency tree"),
        ([["a"], ["b"]], "chain", 0.0, "three sentences"),
        ([["a"], ["b"], ["c"]], "chain", 0.1, "triples for validation"),
        ([["a"], ["b"], ["c"]], "chain", 0.9, "triples for training"),
        ([["x"], ["b"], ["y"]], "chain", 0.0, "model's vocabulary"),
    ],
)
def test_an_unusable_corpus_is_explained(model, make_corpus, paragraph, parser, split, cause):
    with pytest.raises(InputError, match=cause):
        model.fit(make_corpus([paragraph] * 2, parser=parser), epochs=1, validation_split=split)


@pytest.mark.parametrize("option", [{"dimension": 7}, {"packs": 5}, {"output": "nce"}])
def test_impossible_settings_are_named(option):
    with pytest.raises(InputError, match=next(iter(option))):
        CMWSettings(**option)


@pytest.mark.parametrize(("name", "step"), [("cmw_wikipedia", 51_200), ("cmw_shakespeare", 128)])
def test_the_papers_presets_take_the_papers_steps(name, step):
    chosen = PRESETS[name].settings
    assert chosen.accumulation_steps * chosen.packs * chosen.pack_size == step
    assert (chosen.dimension, chosen.optimizer, chosen.pack_size) == (600, "sgd", 128)
