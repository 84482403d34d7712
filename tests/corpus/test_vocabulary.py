import json

import numpy as np
import pytest

from cmw_keras.corpus import Corpus, Vocabulary
from cmw_keras.errors import InputError


def test_order_and_limits():
    corpus = Corpus.from_sentences([list("zyxxxyzw")])
    assert Vocabulary.from_corpus(corpus, min_count=2).words == ["x", "z", "y"]
    vocabulary = Vocabulary.from_corpus(corpus, min_count=1, max_size=2)
    assert (vocabulary.index, vocabulary.counts.tolist()) == ({"x": 0, "z": 1}, [3, 2])
    assert len(vocabulary) == 2 and "z" in vocabulary and "y" not in vocabulary
    ids = vocabulary.ids(["z", "y"])
    assert (ids.dtype, ids.tolist()) == (np.int32, [1, -1])


def test_too_few_words_gives_the_counts_and_the_remedy():
    with pytest.raises(InputError, match=r"3 tokens.*top count is 2.*Lower min_count to 1"):
        Vocabulary.from_corpus(Corpus.from_texts(["hello hello world"]))
    with pytest.raises(InputError, match="Add more text"):
        Vocabulary.from_corpus(Corpus.from_texts(["hello"]), min_count=1)


def test_round_trip_keeps_ids():
    vocabulary = Vocabulary(["b\n", "\r", "\u2028", "a\u00a0b", "\0", "\ud800"], [1, 1, 5, 1, 1, 1])
    loaded = Vocabulary.from_dict(json.loads(json.dumps(vocabulary.to_dict())))
    assert loaded.index == vocabulary.index and loaded.words[:2] == ["\u2028", "b\n"]
    assert loaded.counts.tolist() == [5, 1, 1, 1, 1, 1]


def test_misuse():
    with pytest.raises(InputError, match="'a' is given twice"):
        Vocabulary(["a", "b", "a"], [1, 1, 1])
    with pytest.raises(InputError, match="one count a word"):
        Vocabulary(["a"], [1, 1])
    with pytest.raises(InputError, match="not one str"):
        Vocabulary(["a"], [1]).ids("aa")
