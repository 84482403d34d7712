import contextlib
import gzip
import warnings

import numpy as np
import pytest
from gensim.models import KeyedVectors
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from cmw_keras.errors import InputError
from cmw_keras.vectors import WordVectors

WORDS = ["the", "no\u00a0break", "line\u2028end", "naïve", "1984", "#", "😀"]
VECTORS = WordVectors(WORDS, np.random.default_rng(0).normal(size=(len(WORDS), 5)))
ONE_TWO = np.array([1, 2], "<f4").tobytes()
seeded = settings(
    derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)


@pytest.fixture
def load(tmp_path):
    def load(data, **options):
        (tmp_path / "v.txt").write_bytes(data)
        return WordVectors.load_word2vec(tmp_path / "v.txt", **options)

    return load


@pytest.mark.parametrize("name", ["v", "v.gz", "v.bz2"])
@pytest.mark.parametrize("binary", [False, True])
def test_gensim_reads_our_files_and_we_read_its(tmp_path, name, binary):
    path = str(tmp_path / name)
    VECTORS.save_word2vec(path, binary=binary)
    keyed = KeyedVectors.load_word2vec_format(path, binary=binary)
    assert keyed.index_to_key == WORDS
    np.testing.assert_array_equal(keyed.vectors, VECTORS.matrix)
    keyed.save_word2vec_format(path, binary=binary)
    loaded = WordVectors.load_word2vec(path)
    assert loaded.words == WORDS
    np.testing.assert_array_equal(loaded.matrix, VECTORS.matrix)


@seeded
@given(st.lists(st.text(), min_size=1, max_size=4, unique=True), st.booleans(), st.data())
def test_any_vocabulary_comes_back_or_is_refused(tmp_path, words, binary, data):
    shape = (len(words), data.draw(st.integers(1, 4)))
    matrix = data.draw(arrays("float32", shape, elements=st.floats(-1024, 1024, width=32)))
    vectors = WordVectors(words, matrix)
    if any(not word or set(word) & set(" \t\n\r\v\f") for word in words):
        with pytest.raises(InputError, match="Cannot export the word"):
            vectors.save_word2vec(tmp_path / "v", binary)
    else:
        vectors.save_word2vec(tmp_path / "v", binary)
        loaded = WordVectors.load_word2vec(tmp_path / "v")
        assert loaded.words == words
        np.testing.assert_array_equal(loaded.matrix, matrix)


def test_spaces_are_refused_or_replaced(tmp_path):
    path, vectors = tmp_path / "v", WordVectors(["New York", "New-York"], np.eye(2))
    with pytest.raises(InputError, match="'New York'"):
        vectors.save_word2vec(path)
    with pytest.raises(InputError, match="both 'New York' and 'New-York'"):
        vectors.save_word2vec(path, replace_spaces="-")
    assert not list(tmp_path.iterdir())
    vectors.save_word2vec(path, replace_spaces="_")
    assert WordVectors.load_word2vec(path).words == ["New_York", "New-York"]


@pytest.mark.parametrize(
    "data",
    [
        b"a 1 2\nb 1 2\n",
        b"2 2\na 1 2 \nb 1 2 \n",
        b"\xef\xbb\xbf2 2\r\na 1 2\r\nb 1 2",
        b"\xef\xbb\xbf\n2 2\n\na\t1.0\t2e0\n\nb  +1  2\n\n",
        b"2 2\na " + ONE_TWO + b"b " + ONE_TWO,
        gzip.compress(b"a 1 2\nb 1 2\n", mtime=0),
    ],
)
def test_dialects_load_alike(load, data):
    vectors = load(data)
    assert (vectors.words, vectors.matrix.tolist()) == (["a", "b"], [[1, 2], [1, 2]])


def test_glove_words_may_hold_spaces(load):
    assert load(b"a 1 2\n. . . 3 4\nat name@example.org 5 6").words[1:] == [
        ". . .",
        "at name@example.org",
    ]


def test_a_repeated_word_warns_and_keeps_its_first_vector(load):
    with pytest.warns(UserWarning, match="'a' on line 4"):
        vectors = load(b"3 2\na 1 2\nb 3 4\na 5 6\n")
    assert vectors.matrix.tolist() == [[1, 2], [3, 4]]


def test_another_encoding_can_be_named(load):
    assert load("café 1 2".encode("cp1252"), encoding="cp1252").words == ["café"]
    with pytest.raises(InputError, match="unknown encoding"):
        load(b"a 1 2", encoding="utf-9")


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "no vectors"),
        (b"3 2\na 1 2\nb 1 2\n", "promises 3 words.*row 2"),
        (b"1 2\na 1 2\nb 1 2\n", "promises 1 words.*row 2"),
        (b"999999999999 2\na 1 2\n", "promises"),
        (b"1 999999999999\na 1 2\n", "out of range"),
        (b"1 2\na 1 2 3\n", "line 2: expected a word and 2"),
        (b"1 300\na 1 2 3\n", "line 2: expected a word and 300"),
        (b"a 1 2\nb 1\n", "line 2: expected"),
        (b"1 2\na 1,5 2,5\n", "line 2.*decimal points"),
        (b"a 1 2\rb 1 2\r", "bare CR"),
        (b"a 1 2\nb nan 2\n", "line 2.*not finite"),
        (b"a 1 2\ncaf\xc3 1 2\n", "line 2.*cut inside a character"),
        (b"1 2\ncaf\xc3 " + ONE_TWO, "row 1.*cut inside a character"),
        (b"2 2\na " + ONE_TWO + b"\nb " + ONE_TWO[:5], "row 2.*cut short"),
        (b"2 1\na " + ONE_TWO + b"\nb " + ONE_TWO, "row 2.*dimension"),
        (b"\xba\x16\x4f\x2f\x0c\0\0\0", "fastText .bin"),
        (b"\x80\x04\x95", "pickle"),
        ("a 1 2".encode("utf-16"), "line 1.*in UTF-8"),
        ("1 2\r\na 1 2\r\n".encode("utf-16"), "line 1.*as UTF-8"),
        (gzip.compress(b"a 1 2\nb 1 2\n", mtime=0)[:-9], "Cannot read"),
    ],
)
def test_broken_files_name_the_row_or_format(load, data, message):
    with pytest.raises(InputError, match=rf"v\.txt.*{message}|{message}.*v\.txt"):
        load(data)


PIECES = [b"2 2\n", b"1", b" ", b"\n", b"a", b"1e99", b"nan", b"\xff", b"\x1f\x8b", ONE_TWO]


@seeded
@given(st.binary() | st.lists(st.sampled_from(PIECES)).map(b"".join))
def test_any_bytes_load_as_finite_vectors_or_raise_our_error(load, data):
    with contextlib.suppress(InputError), warnings.catch_warnings(action="ignore"):
        assert np.isfinite(load(data).matrix).all()


@pytest.mark.parametrize("binary", [False, True])
def test_a_word_cut_inside_a_character_and_a_limit(tmp_path, binary):
    path = tmp_path / "vectors"
    WordVectors(["a", "café", "b"], np.eye(3)).save_word2vec(path, binary)
    path.write_bytes(path.read_bytes().replace(b"\xa9", b""))
    with pytest.raises(InputError, match='errors="replace"'):
        WordVectors.load_word2vec(path)
    assert WordVectors.load_word2vec(path, errors="ignore").words == ["a", "caf", "b"]
    assert WordVectors.load_word2vec(path, errors="replace", limit=9).words[1] == "caf\ufffd"
    assert WordVectors.load_word2vec(path, limit=1).matrix.tolist() == [[1, 0, 0]]
    for options in {"limit": 0}, {"limit": 1e3}, {"errors": "skip"}:
        with pytest.raises(InputError):
            WordVectors.load_word2vec(path, **options)
