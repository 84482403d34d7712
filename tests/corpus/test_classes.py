"""Classes and several fields of text, from each kind of input to the stored corpus."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from cmw_keras.corpus import Corpus
from cmw_keras.errors import InputError
from cmw_keras.text import TextSettings
from tests.corpus.readers.samples import dump, outline, page, seeded

pytestmark = pytest.mark.filterwarnings("ignore:.* have no words and were skipped")


def classes_of(corpus):
    matrix = corpus.document_classes()
    assert (matrix.format, matrix.dtype, matrix.has_canonical_format) == ("csr", bool, True)
    assert matrix.shape == (corpus.num_documents, len(corpus.classes))
    return [[corpus.classes[column] for column in row] for row in matrix.tolil().rows]


@pytest.mark.parametrize(
    ("classes", "expected"),
    [
        (["b", "a", "b"], [["b"], ["a"], ["b"]]),
        (np.array(["b", "a", " c"]), [["b"], ["a"], [" c"]]),
        (np.array([10, 0, -2]), [[10], [0], [-2]]),
        (np.array([[3], [0], [1]]), [[3], [0], [1]]),
        (np.array([True, False, True]), [[True], [False], [True]]),
        (pd.Series([2, None, 0], index=[7, 5, 6]), [[2], [], [0]]),
        (pd.Series([2, None, 0], dtype="Int64"), [[2], [], [0]]),
        (pd.Series(["x", None, ""], dtype="category"), [["x"], [], []]),
        (iter([("b", "a", "b"), set(), np.array(["c"])]), [["a", "b"], [], ["c"]]),
        ([[0, 1], [1], 0.5], [[0, 1], [1], [0.5]]),
        (None, [[], [], []]),
    ],
)
def test_classes_come_back_as_python_values(classes, expected):
    corpus = pickle.loads(pickle.dumps(Corpus.from_texts(["a", "b", "c"], classes=classes)))
    assert repr(classes_of(corpus)) == repr(expected)
    assert corpus.classes == tuple(sorted({one for row in expected for one in row}))


@pytest.mark.parametrize(
    ("classes", "message"),
    [
        (["x"], "`classes` ended after 1"),
        ("xyz", "not one str"),
        ([1, "1", 2], "all strings, all numbers"),
        ([1, True, 0], "all strings, all numbers"),
        ([{"x": 1}] * 3, "must be a string, a number"),
        ([[["x"]]] * 3, "must be a string, a number"),
        (np.eye(2)[[0, 1, 0]], "indicator matrix"),
        (np.eye(3, dtype=int).tolist(), "indicator matrix"),
        (sparse.eye(3), "indicator matrix"),
        (pd.DataFrame({"y": [1, 2, 3]}), "whole DataFrame"),
    ],
)
def test_unusable_classes_are_refused(classes, message):
    with pytest.raises(InputError, match=message):
        Corpus.from_texts(["a", "b", "c"], classes=classes)


@pytest.mark.parametrize("options", [{}, {"phrases": True}, {"tokenizer": str.split}])
@seeded
@given(st.lists(st.tuples(st.integers(0, 3), st.sets(st.integers(2, 9))), max_size=12))
def test_classes_stay_with_their_documents(monkeypatch, options, rows):
    monkeypatch.setattr("cmw_keras.corpus.encoding.JOB_CHARACTERS", 60)
    monkeypatch.setattr("cmw_keras.corpus.encoding.CHUNK_TOKENS", 3)
    rows = [*rows, (1, {5})]
    texts = ["New York .\n\n" * size or "!" for size, _ in rows]
    classes = [names for _, names in rows]
    corpus = Corpus.from_texts(texts, classes=classes, punctuation=False, **options)
    expected = [sorted(names) for size, names in rows if size]
    assert classes_of(corpus) == classes_of(corpus.respelled(TextSettings(True))) == expected


def test_workers_keep_the_classes_in_order(monkeypatch):
    monkeypatch.setattr("cmw_keras.text.sample.SAMPLE_CHARACTERS", 100)
    monkeypatch.setattr("cmw_keras.corpus.encoding.JOB_CHARACTERS", 200)
    corpus = Corpus.from_texts(["word " * (n % 3) for n in range(90)], classes=range(90), workers=2)
    assert classes_of(corpus) == [[n] for n in range(90) if n % 3]


def test_the_fingerprint_sees_the_classes():
    choices = [None, ["x", "y"], ["y", "x"], ["x", "z"], [["x", "y"], []]]
    assert len({Corpus.from_texts(["a", "b"], classes=one).fingerprint for one in choices}) == 5


ROWS = [["One", ["café", "it's"]], ["Two", ["b"]], ["", ["gone"]], ["Three", []]]
TABLE = pd.DataFrame(ROWS, columns=["text", "Tags"])


@pytest.mark.parametrize(
    ("content", "field"),
    [
        ("__label__it's __label__café One\n__label__b\tTwo\n__label__gone\n\nThree", None),
        ("One __label__cafe\u0301 __label__it's\r\n__label__b Two __label__b\r\nThree\r\n", None),
        ("\x1b[1m__label__it's\x1b[m __label__café One\n__label__b Two\nThree", None),
        (TABLE.to_json(orient="records", lines=True), "tags"),
        (TABLE.to_csv(), "tags"),
        (TABLE.assign(Tags=TABLE.Tags.map(json.dumps)).to_csv(sep=";"), "tags"),
        (TABLE.assign(Tags=TABLE.Tags.map(np.array)).to_csv(), "tags"),
        ("text\ttags\nOne\t['café', \"it's\"]\nTwo\tb \nThree\n", "tags"),
        ('{"text":"One","y":["it\'s","café"]}\n{"text":"Two","y":"b"}\n{"text":"Three"}', "y"),
    ],
)
def test_classes_in_files(build, content, field):
    corpus = build(content, class_field=field)
    assert outline(corpus) == "One /// Two /// Three"
    assert classes_of(corpus) == [["café", "it's"], ["b"], []]


@pytest.mark.parametrize("values", [[0, 10, 2], [False, True, False]])
def test_json_keeps_the_kind_of_its_classes(build, values):
    lines = "\n".join(json.dumps({"text": "x", "y": value}) for value in values)
    assert repr(classes_of(build(lines, class_field="y"))) == repr([[value] for value in values])


def test_fasttext_lines_are_told_from_what_only_mentions_them(build):
    assert build("__label__a Hi x__label__b\n", "train.csv").words == ["Hi", "x", "_", "label", "b"]
    assert build("Usage\n\nWrite __label__a first.\n").summary()["files"] == {"text": 1}
    assert build("y\ttext\n__label__a\tHi\n__label__b\tHo\n").summary()["files"] == {"csv": 1}


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("__label__a x\n__label__ b y", {}, "line 2: __label__ has no class"),
        ("text,y\nx,1", {"class_field": "z"}, r"no field 'z'.*'y'.*class_field="),
        ("text,y,Y\nx,1,2", {"class_field": "y"}, "two columns"),
        ('{"text": "x", "y": 1}', {"class_field": "z"}, r"no field 'z'.*'y'.*class_field="),
        ('{"text": "x", "y": {}}', {"class_field": "y"}, "line 1: A class must be"),
        ("Words", {"class_field": "y"}, "read as text, which has no field"),
        (dump(page("A", "x")), {"class_field": "y"}, "no field 'y'"),
        ('{"title": "A", "text": "x"}', {"text_field": ["titel", "text"]}, "no field 'titel'"),
        ("title,text\nA,x", {"text_field": ["titel", "text"]}, "no column 'titel'"),
        ("Words", {"text_field": []}, "names of keys"),
    ],
)
def test_a_wrong_field_is_named(build, content, options, message):
    with pytest.raises(InputError, match=message):
        build(content, **options)


@pytest.mark.parametrize(
    "content",
    [
        '{"_id": 7, "text": "x", "title": "A"}\n{"_id": 8, "title": 1984}\n{"_id": 9, "text": "y"}',
        "text,_id,Title\nx,7,A\n,8,1984\ny,9,\n",
        "".join(
            f'<doc id="{n}" url="u" title="{title}">\n{title}\n{text}\n</doc>\n'
            for n, title, text in [(7, "A", "x"), (8, "1984", ""), (9, "", "y")]
        ),
    ],
)
def test_each_field_of_text_is_a_paragraph(build, content):
    corpus = build(content, text_field=["title", "text"])
    assert (outline(corpus), corpus.labels) == ("A // x /// 1984 /// y", ["A", "1984", "9"])
    assert build(content, text_field=("title", "text"), label_field="id").labels == ["7", "8", "9"]
