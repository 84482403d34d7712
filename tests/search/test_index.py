"""Ranking, filtering, and changing an index."""

import multiprocessing
import pickle
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import cmw_keras as ck
from cmw_keras.search import keywords, passages
from cmw_keras.search.vectors import in_8_bits

QUERIES = ["oil prices", "the wing qqqq", "heat"]
MODES = ["hybrid", "vectors", "keywords"]


def unit(rows):
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def test_vectors_give_cosines_and_hybrid_weighs_them_with_keywords(encoder, texts):
    index = encoder.index(texts[:20])
    cosines = unit(encoder.encode(QUERIES)) @ unit(encoder.encode(texts[:20])).T
    np.testing.assert_allclose(index.scores(QUERIES), cosines, atol=0.005)
    np.testing.assert_allclose(index.vectors, unit(encoder.encode(texts[:20])), atol=0.005)
    found = (map(dict, index.search(QUERIES, 20, mode=mode)) for mode in MODES)
    for hybrid, vectors, words, row in zip(*found, index.scores(QUERIES), strict=True):
        assert vectors == dict(enumerate(row))
        expected = {at: 0.45 * row[at] + 0.55 * words.get(at, 0) for at in range(20)}
        assert hybrid == pytest.approx({at: s for at, s in expected.items() if s > 0}, abs=1e-6)
        assert list(hybrid.values()) == sorted(hybrid.values(), reverse=True)


@pytest.mark.parametrize("where", [None, range(3, 23)])
def test_only_cosines_may_be_zero_or_less(encoder, texts, where):
    index = encoder.index(texts)
    for mode in MODES:
        found = index.search(QUERIES, 99, where=where, mode=mode)
        assert (min(score for hits in found for _, score in hits) > 0) == (mode != "vectors")


def test_given_vectors_are_ranked_by_their_exact_cosines(encoder, texts):
    vectors = encoder.encode(texts)
    index = ck.encoder.Index(encoder, vectors, range(len(texts)))
    cosines = np.sort(unit(vectors) @ unit(encoder.encode(["oil"]))[0])[::-1]
    np.testing.assert_allclose(
        [score for _, score in index.search(["oil"], 99)[0]], cosines, atol=1e-6
    )
    for call in lambda: index.search(["oil"], mode="keywords"), lambda: index.extended(["oil"]):
        with pytest.raises(ck.InputError, match="no keywords"):
            call()


def test_what_is_empty_finds_nothing_and_is_never_found(encoder):
    with pytest.warns(UserWarning, match=r"2 of 4 documents .* \['b', 'c'\]"):
        index = encoder.index(pd.Series(["oil", "", None, "yak"], list("abcd")))
    found = index.search(["", "?", "oil", "yak", "oil yak"])
    assert [{label for label, _ in own} for own in found] == [set(), set(), {"a"}, {"d"}, {*"ad"}]
    assert index.search([]) == [] and index.scores([]).shape == (0, 4)
    assert encoder.index([]).search(["oil"]) == [[]]


def test_a_code_is_found_beside_a_common_word(encoder, texts):
    codes = [f"ABC{1000 + 7 * number}" for number in range(20)]
    new = [f"model {code} {text}" for code, text in zip(codes, texts, strict=False)]
    found = encoder.index(texts).extended(new, labels=codes).search([f"the {one}" for one in codes])
    assert [own[0][0] for own in found] == codes


def test_words_that_no_document_has_lower_the_score(encoder, texts):
    near, far = encoder.index(texts).search(["wing", "wing chocolate cake"], 1, mode="keywords")
    assert far[0][1] < 0.2 * near[0][1]


def test_a_long_document_is_found_once_by_its_best_passage(encoder):
    long = "heat flow " * 900 + "oil " * 700 + "wing " * 900
    for given_as in str, str.split:
        index = encoder.index(map(given_as, ["oil wheat", long]))
        [found] = index.search(["oil"], mode="vectors")
        assert [label for label, _ in found] == [1, 0] and found[0][1] > 0.99
        assert index.vectors.shape == (2, 50)


@settings(max_examples=40, derandomize=True, deadline=None, database=None)
@given(st.lists(st.integers(1, 3), min_size=1, max_size=6))
def test_each_document_combines_its_own_passages(sizes):
    offsets = np.cumsum([0, *sizes])
    values = np.random.default_rng(0).integers(99, size=(offsets[-1], 2))
    found = passages.Passages(offsets, in_8_bits(values / 99), None).by_document(np.add, values)
    np.testing.assert_equal(found, [part.sum(axis=0) for part in np.split(values, offsets[1:-1])])


@settings(max_examples=40, derandomize=True, deadline=None, database=None)
@given(st.integers(0, 3000), st.sampled_from([" ", "\n\n", ""]))
def test_passages_are_short_and_lose_no_word(count, space):
    words = [f"<{number}>" for number in range(count)]
    cut = list(passages.cut(space.join(words)))
    assert max(map(len, cut)) <= passages.WHOLE_UP_TO
    joined = "|".join(cut)
    assert all(word in joined for word in words[::7] + words[-1:])
    assert not space or {word for passage in cut for word in passage.split()} == {*words}


@pytest.mark.parametrize("mode", MODES)
def test_where_filters_before_ranking(encoder, texts, mode):
    index = encoder.index(texts)
    [everything] = index.search(["oil"], 99, mode=mode)
    worst = np.array([label for label, _ in everything[-3:]] + [999])
    assert index.search(["oil"], 2, where=worst, mode=mode) == [everything[-3:-1]]
    assert index.search(["oil"], where=set(), mode=mode) == [[]]
    with pytest.warns(UserWarning, match="none of the index's labels"):
        index.search(["oil"], where={"1"}, mode=mode)


def test_a_changed_index_equals_one_that_is_built_anew(encoder, texts, monkeypatch):
    whole = encoder.index(texts)
    monkeypatch.setattr(passages, "BATCH", 4)
    monkeypatch.setattr(passages, "_SPOOLED_FROM", 2000)
    monkeypatch.setattr(keywords, "_TERMS_AT_ONCE", 3)
    first = encoder.index(texts[:10])
    more = first.extended(["a yak " * 900], labels=["yak"]).extended(
        texts[10:], labels=range(10, 23)
    )
    for changed in first.extended([]).extended(iter(texts[10:])), more.without({"yak"}):
        assert changed.labels == whole.labels
        np.testing.assert_equal(changed._passages.arrays(), whole._passages.arrays())
    assert len(first) == 10 and more.search(["yak"])[0][0][0] == "yak"


@pytest.mark.parametrize("as_label", [int, str, np.int64])
@pytest.mark.parametrize("removed", [[0], [4], [1, 4], [0, 1, 4]])
def test_a_new_document_never_gets_the_number_of_an_earlier_one(
    encoder, tmp_path, as_label, removed
):
    index = encoder.index(["oil", "wheat", "wing"], labels=map(as_label, [0, 1, 4]))
    index = index.without(map(as_label, removed)).extended(["heat"], labels=["named"])
    index.save(tmp_path / "docs.index")
    for kept in index, ck.Index.load(tmp_path / "docs.index"), pickle.loads(pickle.dumps(index)):
        added = kept.extended(["flow"]).without([5]).extended(["flow"])
        assert added.search(["flow"], 1)[0][0][0] == 6


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda index: index.search("oil"), "not one text"),
        (lambda index: index.search(["oil"], mode="bm25"), "hybrid, vectors"),
        (lambda index: index.search(["oil"], where="a"), "set of labels"),
        (lambda index: index.search(["oil"], where=[["a"]]), "strings, numbers"),
        (lambda index: index.extended(["oil"], labels=["a"]), r"without\(labels\)"),
        (lambda index: index.extended(["oil"], labels=["c", "d"]), "1 documents, but 2 labels"),
        (lambda index: index.search(["oil"], where=np.arange(2) > 0), "not a mask"),
        (lambda index: index.without(["a", 0]), "no label 0"),
    ],
)
def test_a_mistake_is_named(encoder, call, message):
    with pytest.raises(ck.InputError, match=message):
        call(encoder.index(["oil", "wheat"], labels=["a", "b"]))


def test_labels_and_vectors_must_fit_their_documents(encoder):
    with pytest.raises(ck.InputError, match="a set has none"):
        encoder.index(["oil", "wheat"], labels={"a", "b"})
    with pytest.raises(ck.InputError, match=f"documents, {encoder.dimension}"):
        ck.Index(encoder, np.ones((1, encoder.dimension + 1)), ["a"])


def test_threads_and_forks_give_the_same_results(encoder, texts):
    index = encoder.index(texts)
    expected, fresh = [index.search(QUERIES)] * 8, pickle.loads(pickle.dumps(index))
    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(fresh.search, [QUERIES] * 8)) == expected
    with warnings.catch_warnings(action="ignore"), multiprocessing.get_context("fork").Pool(1) as p:
        assert p.map_async(fresh.search, [QUERIES] * 8).get(600) == expected
