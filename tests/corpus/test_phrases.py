import math
import random
from collections import Counter
from itertools import pairwise

import pytest

from cmw_keras.corpus import Corpus, collocations
from cmw_keras.text import TextSettings, trees

OPTIONS = {"lowercase": True, "punctuation": False}


def texts():
    choose = random.Random(0).choice
    words = [f"w{n}" for n in range(20)] + ["New York", "salt, pepper", "new"]
    return [" ".join(choose(words) for _ in range(12)) + "." for _ in range(60)]


@pytest.mark.parametrize("threshold", [0.1, 0.5])
def test_phrases_are_the_pairs_of_high_normalized_pmi(monkeypatch, threshold):
    sentences = list(Corpus.from_texts(texts(), lowercase=True).sentences())
    counts = Counter(word for sentence in sentences for word in sentence if word.isalnum())
    pairs = Counter(pair for sentence in sentences for pair in pairwise(sentence))

    def score(a, b):
        joint = pairs[a, b] / counts.total()
        return math.log(joint * counts.total() ** 2 / counts[a] / counts[b]) / -math.log(joint)

    common = [(a, b) for (a, b), n in pairs.items() if n >= 5 and a in counts and b in counts]
    expected = {pair for pair in common if score(*pair) >= threshold}
    assert ("new", "york") in expected and (len(expected) > 1) == (threshold < 0.5)
    monkeypatch.setattr(collocations, "PAIRS_IN_MEMORY", 100)
    corpus = Corpus.from_texts(texts(), phrases=threshold, **OPTIONS)
    assert corpus.text_settings.phrases.pairs == expected
    as_queries = list(map(corpus.text_settings.tokens, texts()))
    assert list(corpus.sentences()) == as_queries


def test_queries_get_the_stored_joins_but_not_across_punctuation(tmp_path):
    Corpus.from_texts(texts(), tmp_path / "c.h5", phrases=True, **OPTIONS)
    corpus = Corpus.open(tmp_path / "c.h5")
    settings = corpus.text_settings
    assert "new_york" in corpus.words and not {"york", "salt_pepper"} & set(corpus.words)
    assert settings.tokens("New\nYork, new. York") == ["new_york", "new", "york"]
    assert settings.tokens(["New", "York"]) == [settings.normalize("New York")] == ["new_york"]
    assert list(tmp_path.iterdir()) == [corpus.path]


def test_structure_labels_and_notes_survive_the_second_pass():
    given = [*texts(), "New York.\n\n?!\n\nTwo. Three.", "...", "x" * 200]
    with pytest.warns(UserWarning, match="1 of 63"):
        plain, joined = (Corpus.from_texts(given, phrases=on, **OPTIONS) for on in (False, True))
    same = ["documents", "paragraphs", "sentences", "skipped", "repaired"]
    assert [joined.summary()[key] for key in same] == [plain.summary()[key] for key in same]
    assert joined.labels == plain.labels


def test_a_phrase_takes_the_place_of_its_head_in_the_tree():
    corpus = Corpus.from_texts(texts(), phrases=True, parser="chain", **OPTIONS)
    assert "new_york" in corpus.words
    for row, sentence in enumerate(corpus.sentences()):
        heads = corpus.read(range(row, row + 1)).heads.tolist()
        assert heads == [*range(1, len(sentence)), -1] and trees.find_fault(heads) is None


def test_a_corpus_is_respelled_for_a_model_with_other_settings():
    with_phrases = Corpus.from_texts(texts(), phrases=True, **OPTIONS)
    cased = Corpus.from_texts(["In New York, C++ İki"])
    old = TextSettings(lowercase=True, rules_version=1)
    for corpus, settings, start in [
        (cased, with_phrases.text_settings, "in new_york , c++ iki"),
        (cased, old, "in new york , c + + i\u0307ki"),
        (with_phrases, old, " ".join(TextSettings(**OPTIONS).tokens(texts()[0]))),
    ]:
        respelled = corpus.respelled(settings)
        assert " ".join(next(iter(respelled.sentences()))) == start
        assert (respelled.fingerprint, respelled.labels) == (corpus.fingerprint, corpus.labels)
    assert "new_york" not in respelled.words
    assert cased.respelled(TextSettings()) is cased
