import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cmw_keras.morphology import GAP_FEATURES, BoundaryHead, Lexicon, MorphSegmenter, pieces
from cmw_keras.morphology import lexicon as lexicon_module


def share_right(splitter, morphs, features):
    return np.mean([pieces(w, splitter.cuts(w, features(w))) == morphs[w] for w in morphs])


@pytest.fixture(scope="module")
def head(language, lexicon, silent):
    """Trained on a convention that the lexicon cannot know: `iklar` is one morph."""
    gold = {word: [joined(morphs)] for word, morphs in list(language[0].items())[:400]}
    return BoundaryHead.fit(lexicon, gold, list(map(silent, gold)))


def joined(morphs):
    return " ".join(morphs).replace("ik lar", "iklar").split()


def test_the_lexicon_finds_planted_affixes(language, lexicon, silent):
    assert {"lar", "ik"} <= set(lexicon.endings.suffixes) and "yz" in lexicon.beginnings.suffixes
    assert share_right(lexicon, language[0], silent) > 0.97


def test_stems_are_roots_and_then_marked_affixes(language, lexicon, silent):
    first, second = [morphs[0] for morphs in language[0].values() if len(morphs) == 1][:2]
    for word, expected in {
        f"zy{first.upper()}lar": {first, "zy-", "-lar"},
        f"{first}{second}ik": {first, second, "-ik"},
        f"1990-{first}": {"1990", first},
    }.items():
        stems = lexicon.stems(word, silent(word))
        assert set(stems) == expected
        assert stems == sorted(stems, key=lambda stem: "-" in stem)


def test_unseen_words_capitals_and_compounds_are_cut(language, lexicon, silent):
    first, second = [morphs[0] for morphs in language[0].values() if len(morphs) == 1][:2]
    for morphs in [first, second], [first.upper(), "LAR"], ["wrxwrx", "lar"], [first, "-", "q"]:
        word = "".join(morphs)
        assert pieces(word, lexicon.cuts(word, silent(word))) == morphs


@pytest.mark.parametrize(
    "respell", [lambda stem: stem[:-1], lambda stem: stem[:-1] + "y", lambda stem: stem + stem[-1]]
)
def test_a_stem_may_change_its_last_letter(language, respell):
    stems = sorted({morphs[0] for morphs in language[0].values() if len(morphs) == 1})
    forms = {stem: (respell(stem) if n % 2 else stem) + "ix" for n, stem in enumerate(stems)}
    lexicon = Lexicon(dict.fromkeys(stems, 100) | dict.fromkeys(forms.values(), 10))
    found = [max(lexicon.steps(form)).parts == ((0, stem),) for stem, form in forms.items()]
    assert np.mean(found) > 0.95


@pytest.mark.parametrize("name", ["forward rise", "backward rise"])
def test_each_direction_can_veto_a_cut(language, lexicon, silent, name):
    word = next(word for word, morphs in language[0].items() if morphs[1:] == ["lar"])
    features, gap = silent(word), len(word) - 3
    assert lexicon.cuts(word, features) == {gap}
    features[gap, GAP_FEATURES.index(name)] = -1000
    assert gap not in lexicon.cuts(word, features)


def test_the_head_learns_a_convention_for_unseen_stems(language, lexicon, head, silent):
    unseen = {word: joined(morphs) for word, morphs in list(language[0].items())[-400:]}
    assert share_right(head, unseen, silent) > 0.97 > 0.8 > share_right(lexicon, unseen, silent)


def test_the_head_learns_from_the_character_model_alone(silent):
    random = np.random.default_rng(0)
    words = ["".join(random.choice(list("abcdef"), 8)) for _ in range(200)]
    cuts = {word: int(random.integers(1, 8)) for word in words}
    morphs = {word: pieces(word, [cut]) for word, cut in cuts.items()}

    def features(word):
        rows = silent(word)
        rows[cuts[word], GAP_FEATURES.index("backward entropy")] = 6
        return rows

    gold = {word: [morphs.pop(word)] for word in words[:100]}
    head = BoundaryHead.fit(Lexicon({}), gold, list(map(features, gold)))
    assert share_right(head, morphs, features) > 0.95


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(data=st.data())
def test_any_word_gets_the_same_inner_cuts_after_saving(language, lexicon, head, loaded, data):
    parts = st.sampled_from([*list(language[0])[:8], "lar", "İ", "ß", "'"]) | st.text(max_size=3)
    word = data.draw(st.lists(parts, min_size=1, max_size=5).map("".join).filter(bool))
    features = np.random.default_rng(len(word)).normal(size=(len(word), len(GAP_FEATURES)))
    for splitter, again in (head, loaded), (lexicon, loaded.lexicon):
        cuts = splitter.cuts(word, features)
        assert cuts <= set(range(1, len(word))) and cuts == again.cuts(word, features)


@pytest.fixture(scope="module")
def loaded(lexicon, head):
    return MorphSegmenter.from_dict(json.loads(json.dumps(MorphSegmenter(lexicon, head).to_dict())))


def test_the_lexicon_keeps_the_commonest_runs_of_letters(monkeypatch):
    monkeypatch.setattr(lexicon_module, "MAX_WORDS", 2)
    lexicon = Lexicon.from_counts(["Cat", "cat-dog", "1999", "ox", "dog"], [3, 2, 50, 3, 2])
    assert lexicon.counts == {"cat": 5, "dog": 4}
