import random

import pytest

from cmw_keras.corpus import Corpus
from cmw_keras.errors import InputError
from cmw_keras.text import languages, sentences
from cmw_keras.text.learning import learn_splitter

ENGLISH = languages.known_splitter(None)
TURKISH = "Doç. Dr. Can 2. Dünya Savaşı'nı anlattı."


def split_pieces(pieces):
    return (one for block in sentences.blocks(pieces, ENGLISH) for one in ENGLISH(block))


@pytest.mark.parametrize(
    ("language", "expected"),
    [
        (None, ["Dr. Ames met the U.S. envoy, e.g. at 3 p.m. on Monday."]),
        (None, ["She moved to the U.S.", "The rest stayed."]),
        (None, ["See No. 5 by J. S. Bach.", "I said no.", "Why?"]),
        (None, ["He said “Go.”", "We went."]),
        (None, ["你好。", "再见！"]),
        (None, ["यह है।", "वह है।"]),
        ("en", ["She was 12.", "Ann was not."]),
        ("tr", [TURKISH, "Sonra gitti."]),
        ("de_DE.UTF-8", ["Am 3. Mai bzw. im Juni kam er.", "Es war 1990.", "Dann ging er."]),
        ("de", ["Im 19. Jh. kam er 5 Min. später.", "Dann ging er."]),
        ("de", ["er kam.", "sie ging."]),
        ("fr", ["Mme. Durand et Mr. Ames partent.", "Lui reste."]),
        ("spa", ["La Sra. Díaz vino.", "¿Por qué?"]),
    ],
)
def test_sentences(language, expected):
    corpus = Corpus.from_texts([" ".join(expected)], language=language)
    assert list(map("".join, corpus.sentences())) == [one.replace(" ", "") for one in expected]


@pytest.mark.parametrize("language", ["Turkish", "", "zz", 7])
def test_an_unknown_language_is_refused(language):
    with pytest.raises(InputError, match="ISO 639"):
        Corpus.from_texts(["a"], language=language)


def test_abbreviations_and_ordinals_are_learned_and_stored(tmp_path):
    choose = random.Random(0).choice
    names, nouns = ["Can", "Ece", "Ali", "Nur"], ["Ordu", "Kat", "Lig", "Cadde"]

    def sentence():
        subject = choose([f"Uzm. {choose(names)}", f"{choose('2345')}. {choose(nouns)}"])
        thing = choose(["ev vd. yerlere", f"{choose(names)} ile", f"{choose(nouns)} için"])
        return f"{choose(['Bu', 'Sonra', 'Ama'])} {subject} {thing} {choose(['geldi', 'dedi'])}."

    texts = [" ".join(sentence() for _ in range(3)) for _ in range(100)]
    assert len(ENGLISH(" ".join(texts))) > 500
    assert Corpus.from_texts(texts, tmp_path / "c.h5").num_sentences == 300
    reopened = Corpus.open(tmp_path / "c.h5").text_settings
    assert len(reopened.split("Uzm. Oya 9. Sokak dedi. Oya geldi.")[0]) == 2


def test_a_word_that_often_ends_sentences_is_no_abbreviation():
    texts = [f"The dog saw {n} cats and it. The cat ran to {n}. Ann came." for n in range(50)]
    learned = learn_splitter(texts, ENGLISH)
    assert learned.abbreviations <= ENGLISH.abbreviations and not learned.ordinals


@pytest.mark.parametrize("size", [1, 7, 64, 10_000])
def test_blocks_and_pieces_do_not_move_sentences(monkeypatch, size):
    monkeypatch.setattr(sentences, "BLOCK_CHARACTERS", 100)
    expected = [f"Dr. Ames saw {'a ' * (n % 7)}cat." for n in range(60)]
    text = " ".join(expected)
    pieces = [text[start : start + size] for start in range(0, len(text), size)]
    assert list(split_pieces(pieces)) == expected


def test_endless_text_is_streamed():
    read = 0

    def pieces():
        nonlocal read
        for _ in range(1000):
            read += 5000
            yield "word " * 1000

    stream = split_pieces(pieces())
    assert set(next(stream).split() + next(stream).split()) == {"word"}
    assert read < 3 * sentences.BLOCK_CHARACTERS
