import subprocess
import sys

import numpy as np
import pytest
from scipy import sparse

from cmw_keras.errors import InputError, MissingExtraError
from cmw_keras.vectors import WordVectors

WORDS = ["king", "queen", "man", "woman", "café", "Paris", *(f"w{i}" for i in range(40))]
MATRIX = np.random.default_rng(0).normal(size=(len(WORDS), 8)).astype("float32")


def spell(words):
    return [[len(word), ord(word[0]), 1, 0, 0, 0, 0, 0] for word in words]


def assert_same_ranking(ours, theirs):
    assert [word for word, _ in ours] == [word for word, _ in theirs]
    np.testing.assert_allclose([s for _, s in ours], [s for _, s in theirs], atol=1e-5)


@pytest.fixture(params=[np.asarray, sparse.csr_matrix], ids=["dense", "sparse"])
def matrix(request):
    return request.param(MATRIX)


def test_lookup(matrix):
    vectors = WordVectors(WORDS, matrix)
    assert (len(vectors), vectors.dimension, list(vectors)) == (46, 8, WORDS)
    assert "king" in vectors and "King" not in vectors and 3 not in vectors
    np.testing.assert_array_equal(vectors["man"], MATRIX[2])
    np.testing.assert_array_equal(vectors[["man", "king", "man"]], MATRIX[[2, 0, 2]])
    assert vectors.embed([]).shape == (0, 8)
    assert "cafe\u0301" in vectors and not np.shares_memory(vectors["man"], MATRIX)


@pytest.mark.parametrize("odd", ["3" * 5000, "-0", "007", "٣", "²", "1_0"], ids=lambda odd: odd[:4])
def test_a_word_that_only_resembles_an_integer_token_is_a_word(odd):
    vectors = WordVectors(["0", "-1", odd], [[1, 0], [0, 1], [1, 1]])
    assert vectors.most_similar(np.array([0, -1]))[0][0] == odd
    assert set(vectors.to_gensim().key_to_index) == {0, -1, *vectors.words}


def test_a_word_is_tried_as_typed_and_then_normalised():
    vectors = WordVectors(WORDS, MATRIX, normalize=str.lower)
    assert [vectors.index(word) for word in ["KING", "Paris", "PARIS"]] == [0, 5, None]
    assert "king" not in dict(vectors.most_similar("KING", topn=100))
    assert WordVectors(WORDS, MATRIX).index("cafe\u0301") == 4


@pytest.mark.parametrize(
    "query",
    [
        {"positive": "king"},
        {"positive": "king", "topn": 45},
        {"positive": ["king", "woman"], "negative": "man", "topn": 3},
        {"positive": [("king", 2.0), "woman"]},
        {"negative": ["king"]},
        {"positive": MATRIX[3]},
        {"positive": [MATRIX[3], "man"], "negative": [MATRIX[1]]},
    ],
)
def test_most_similar_equals_gensim(matrix, query):
    vectors = WordVectors(WORDS, matrix)
    assert_same_ranking(vectors.most_similar(**query), vectors.to_gensim().most_similar(**query))


def test_similarity_and_analogy_equal_numpy(matrix):
    vectors = WordVectors(WORDS, matrix)
    units = MATRIX / np.linalg.norm(MATRIX, axis=1, keepdims=True)
    assert vectors.similarity("king", "man") == pytest.approx(units[0] @ units[2], abs=1e-6)
    order = np.argsort(-units @ (units[0] - units[2] + units[3]))
    expected = [WORDS[row] for row in order if row not in (0, 2, 3)]
    assert [word for word, _ in vectors.analogy("man", "king", "woman", topn=99)] == expected


def test_a_zero_vector_has_cosine_zero():
    vectors = WordVectors(["zero", "one"], [[0, 0], [1, 0]])
    assert vectors.similarity("zero", "one") == 0
    assert vectors.most_similar("zero") == [("one", 0)]


def test_an_unknown_word_names_close_spellings():
    with pytest.raises(KeyError, match=r"^'kingz'.*'king'"):
        WordVectors(WORDS, MATRIX)["kingz"]
    with pytest.raises(KeyError, match=r"'PARIS'.*'Paris'"):
        WordVectors(WORDS, MATRIX).most_similar("PARIS")


def test_unseen_words_get_the_same_vector_in_any_batch(matrix):
    vectors = WordVectors(WORDS, matrix, encoder=spell, normalize=str.lower)
    words = ["Zebra", "king", "😀", "ሰላም", "man", "x" * 10_000]
    batch = vectors.embed(words)
    np.testing.assert_array_equal(batch, [vectors[word] for word in words])
    np.testing.assert_array_equal(batch[:2], [*spell(["zebra"]), MATRIX[0]])
    assert "zebra" not in vectors
    assert len(vectors.most_similar("zebra")) == 10


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: WordVectors(WORDS, MATRIX, encoder=spell)[""], "empty or blank"),
        (lambda: WordVectors(WORDS, MATRIX, encoder=spell)[" "], "empty or blank"),
        (lambda: WordVectors(["a"], [[1]], encoder=lambda _: [[np.nan]])["b"], "'b' is not finite"),
        (lambda: WordVectors(["a", "b"], [[1], [np.inf]]), "'b' is not finite"),
        (lambda: WordVectors(["a", "b"], sparse.csr_array([[1], [np.nan]])), "'b' is not finite"),
        (lambda: WordVectors(["a", "a"], [[1], [2]]), "'a' occurs 2 times"),
        (lambda: WordVectors(["a"], [[1], [2]]), "one vector for each"),
        (lambda: WordVectors([1], [[1]]), "must be a string"),
        (lambda: WordVectors(WORDS, MATRIX).embed("king"), "list of words"),
        (lambda: WordVectors(WORDS, MATRIX).most_similar(), "at least one"),
        (lambda: WordVectors(WORDS, MATRIX).most_similar("king", 5), "topn="),
        (lambda: WordVectors(WORDS, MATRIX).most_similar("king", topn=-1), "topn"),
        (lambda: WordVectors(WORDS, MATRIX).most_similar(np.ones(3)), "8 finite numbers"),
        (lambda: WordVectors(WORDS, MATRIX).to_embedding_layer(mask_zero=True), "hide the word"),
    ],
)
def test_bad_arguments_name_their_cause(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_a_huge_sparse_matrix_is_queried_but_not_exported(tmp_path):
    rows = np.arange(50_000)
    matrix = sparse.csr_array((np.ones(50_000), (rows, rows // 2)), shape=(50_000, 200_000))
    vectors = WordVectors(map(str, rows), matrix)
    assert vectors.most_similar("4", topn=1) == [("5", 1.0)]
    for export in (vectors.to_gensim, lambda: vectors.save_word2vec(tmp_path / "v.txt")):
        with pytest.raises(InputError, match="limit is 1 GiB"):
            export()
    assert not list(tmp_path.iterdir())


def test_to_gensim_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "gensim.models", None)
    with pytest.raises(MissingExtraError, match="gensim"):
        WordVectors(WORDS, MATRIX).to_gensim()


def test_the_embedding_layer_holds_the_vectors():
    layer = WordVectors(WORDS, MATRIX).to_embedding_layer(reserved=2, mask_zero=True)
    np.testing.assert_array_equal(layer(np.array([0, 2, 5])), [np.zeros(8), MATRIX[0], MATRIX[3]])
    assert not layer.trainable_weights


def test_vectors_and_evaluation_do_not_import_keras():
    # The package's own `__init__` registers Keras classes, so it is replaced by an empty one.
    script = (
        "import importlib.util, sys;"
        "spec = importlib.util.find_spec('cmw_keras');"
        "sys.modules['cmw_keras'] = importlib.util.module_from_spec(spec);"
        "import cmw_keras.evaluation, cmw_keras.vectors;"
        "print('keras' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "False\n"


def test_batches_restrictions_and_the_odd_one_out_are_gensims():
    matrix = np.random.default_rng(0).normal(size=(9000, 6))
    ours = WordVectors([f"w{row}" for row in range(len(matrix))], matrix)
    theirs, queries = ours.to_gensim(), ["w0", "w500", ["w1", ("w2", -1.0)], ours["w7"]]
    for among in None, 40:
        batch = ours.most_similar_batch(queries, 5, restrict_vocab=among)
        for query, found in zip(queries, batch, strict=True):
            expected = dict(theirs.most_similar(query, topn=5, restrict_vocab=among))
            assert list(dict(found)) == list(expected) and dict(found) == pytest.approx(expected)
    for first in range(0, 40, 4):
        words = ours.words[first : first + 4]
        assert ours.doesnt_match(words) == theirs.doesnt_match(words)


def test_a_search_sees_changes_to_the_matrix():
    vectors = WordVectors(["a", "b", "c"], [[1, 0], [90, 10], [1, 1]])
    assert vectors.most_similar("a")[0][0] == "b"
    vectors.matrix[1:] = [[0, 1], [0.01, 0]]
    assert vectors.most_similar("a") == [("c", pytest.approx(1)), ("b", 0)]


def test_extending_carries_the_other_words_into_this_space():
    random = np.random.default_rng(0)
    given = WordVectors([f"w{row}" for row in range(2000)], random.normal(size=(2000, 4)))
    moved = given.matrix @ np.linalg.qr(random.normal(size=(4, 4)))[0]
    tuned = WordVectors([*given.words[:1500], "new"], [*moved[:1500], [1, 2, 3, 4]])
    both = tuned.extended(given.to_gensim())
    assert both.words == tuned.words + given.words[1500:]
    np.testing.assert_array_equal(both.matrix[:1501], tuned.matrix)
    np.testing.assert_allclose(both.matrix[1501:], moved[1500:], atol=0.03)
