"""A restricted splitter holds nothing of the words that it was not given."""

import json
import pickle
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from cmw_keras.morphology import BoundaryHead, Lexicon, MorphSegmenter, pieces
from cmw_keras.morphology.trie import Trie

# No word of the invented language has h, j, q, w or x.
SECRETS = ["Hqwxjjq", "jxw.qhhw@wqx.hj", "hqwxjjqlar"]


@pytest.fixture(scope="module")
def characters(silent):
    return SimpleNamespace(
        features=lambda words: list(map(silent, words)),
        entropies=lambda words: np.zeros(sum(map(len, words))),
    )


@pytest.fixture(scope="module", params=["version 1", "version 2", "head"])
def splitter(request, language, silent):
    morphs, counts = language
    counts = counts | dict.fromkeys(SECRETS, 1)
    lexicon = Lexicon.from_counts(counts, counts.values())
    if request.param != "head":
        return MorphSegmenter(lexicon, version=int(request.param[-1]))
    gold = {word: [morphs[word]] for word in list(morphs)[:200]}
    gold["hqwxjjqlar"] = [["hqwxjjq", "lar"]]
    return MorphSegmenter(lexicon, BoundaryHead.fit(lexicon, gold, list(map(silent, gold))))


def saved(splitter):
    return json.loads(json.dumps(splitter.to_dict()))


def strings_in(splitter):
    content = saved(splitter)
    return " ".join([*content["counts"], *(content["head"] or ())])


def test_no_letter_of_a_rare_word_is_saved(language, splitter):
    restricted = splitter.restricted_to(list(language[0]))
    assert "hqwxjjq" in strings_in(splitter)
    assert restricted.lexicon.counts == language[1]
    assert not set("jqx") & set(strings_in(restricted))


def test_only_whole_runs_of_letters_are_kept():
    lexicon = Lexicon({"password": 1, "passwords": 9, "ann": 5, "s": 7})
    restricted = MorphSegmenter(lexicon).restricted_to(["Passwords", "Ann's", "new"])
    assert restricted.lexicon.counts == {"passwords": 9, "ann": 5, "s": 7}


def test_a_restored_splitter_cuts_known_and_unseen_words_as_before(language, splitter, characters):
    words = list(language[0])
    restricted = splitter.restricted_to(words[:4000])
    restored = MorphSegmenter.from_dict(saved(restricted))
    assert (restored.name, restored.version) == (splitter.name, splitter.version)
    assert saved(restored.restricted_to(words[:4000])) == saved(restricted)
    for sample in words[:200], [root + "lar" for root in words[4000::8]]:
        cuts = restored.cuts_of(sample, characters)
        assert cuts == restricted.cuts_of(sample, characters)
        before = splitter.cuts_of(sample, characters)
        assert np.mean([a == b for a, b in zip(cuts, before, strict=True)]) > 0.9


def test_a_suffix_that_only_rare_words_taught_is_kept_if_a_known_word_has_it(language, characters):
    roots = [word for word, morphs in language[0].items() if len(morphs) == 1]
    rare = [root + suffix for root in roots[:300] for suffix in ("lar", "xqj")]
    full = MorphSegmenter(Lexicon(dict.fromkeys(roots, 9) | dict.fromkeys(rare, 1)))
    restricted = full.restricted_to([*roots, rare[0]])
    word = roots[-1] + "lar"
    [cuts] = MorphSegmenter.from_dict(saved(restricted)).cuts_of([word], characters)
    assert pieces(word, cuts) == [roots[-1], "lar"]
    trie = Trie(["lar", "xqj"])
    keys, _ = saved(restricted)["affixes"]["tallies"]["suffix"]
    assert int(trie.keys[trie.nodes["lar"]]) in keys
    assert int(trie.keys[trie.nodes["xqj"]]) not in keys


def test_an_extended_splitter_is_restricted_again(language, splitter):
    words = list(language[0])
    known = splitter.restricted_to(words).lexicon.counts
    lexicon = Lexicon.from_counts([*known, "novel", "qqxjq"], [*known.values(), 9, 1])
    extended = replace(splitter, lexicon=lexicon, head=None).restricted_to([*words, "novel"])
    assert extended.lexicon.counts == language[1] | {"novel": 9}


def test_no_words_leave_a_splitter_that_cuts_at_signs(splitter, characters):
    restored = MorphSegmenter.from_dict(saved(splitter.restricted_to([])))
    assert not restored.lexicon.counts
    assert list(restored.stems_of(["ab-cd"], characters)) in ([["ab", "cd"]], [["cd", "ab"]])


def test_a_lexicon_pickled_without_affix_statistics_still_learns_its_grammar():
    lexicon = Lexicon({"walk": 2, "walked": 1})
    del lexicon.affixes
    assert pickle.loads(pickle.dumps(lexicon)).grammar
