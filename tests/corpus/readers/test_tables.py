"""CSV and TSV."""

import warnings

import pytest

from cmw_keras.errors import InputError
from tests.corpus.readers.samples import outline

pytestmark = pytest.mark.filterwarnings("ignore:.* (have no words|repeat an earlier one's label)")


@pytest.mark.parametrize(
    "content",
    [
        "Title;Body\nA;Yes, go\n;\n",
        'My export\n\n"title", "body",,\nA,"Yes, go",,\n',
        "sep=|\nbody|title\nYes, go|A\n",
    ],
)
def test_tables_as_spreadsheets_save_them(build, content):
    corpus = build(content, "a.csv", text_field="body")
    assert (outline(corpus), corpus.labels) == ("Yes , go", ["A"])


@pytest.mark.parametrize(
    ("content", "labels", "empty"),
    [
        ('text\na\n""\n\nb\n\n\n', ["0", "3"], 2),
        ("text\n\na\n \ntext\n", ["1", "3"], 2),
        ("n,text\n1,a\n,\n\n  \n2,b\n,\n", ["0", "2"], 2),
        ("n\ttext\n\t\n1\ta\n", ["1"], 1),
    ],
)
def test_each_row_of_a_table_keeps_its_position(build, content, labels, empty):
    corpus = build(content, "a.csv")
    assert (corpus.labels, corpus.summary()["skipped"]) == (labels, {"empty documents": empty})


@pytest.mark.parametrize("header", ["n,text", '\ufeff"n","text"', "N, Text,"])
def test_tables_that_were_joined_have_one_header(build, header):
    corpus = build(f"n,text\n1,a\n{header}\n2,text\n")
    assert (outline(corpus), corpus.labels) == ("a /// text", ["0", "1"])


@pytest.mark.parametrize("cell", ["a\nb", "a\n\tb", "a\nb\tc\nd", "a\n"])
def test_a_quoted_cell_between_tabs_may_have_several_lines(build, cell):
    assert build(f'id\ttext\n1\t"{cell}"\n2\tz\n').labels == ["1", "2"]


def test_commas_are_text_in_a_table_of_one_column(build):
    assert outline(build('text\na, b\n"c, d"\n', "a.csv")) == "a , b /// c , d"


def stray_quotes(delimiter, place):
    """Three rows, of which the first opens a quote and the last closes it."""
    rows = [[text] for text in ("text", '"Wing flow he said', "heat", 'the pipe is 5"')]
    if place is not None:
        for row, number in zip(rows, "n123", strict=True):
            row.insert(place, number)
    return "".join(delimiter.join(row) + "\n" for row in rows)


@pytest.mark.parametrize("place", [None, 0, 1])
@pytest.mark.parametrize(("name", "delimiter"), [("a.tsv", "\t"), ("a.csv", ","), ("a.csv", ";")])
def test_stray_quotes_never_join_rows_silently(build, name, delimiter, place):
    content, message = stray_quotes(delimiter, place), "line 2: .* line 4.*tsv-unquoted"
    reported = pytest.raises(InputError, match=message)
    with reported if delimiter == "\t" else pytest.warns(UserWarning, match=message):
        build(content, name)
    assert build(content, name, format="tsv-unquoted").num_documents == 3


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", 'text\n"One\ntwo"\n"A ""word""\nmore"\n'),
        ("a.tsv", 'text\n"A ""word""\nmore"\n"One\ntwo"\n'),
        ("a.csv", 'text\n"One\n"\ntwo\n'),
        ("a.csv", 'n,text\n1,"One\ntwo"\n2,"Yes, go,\nnow, and then, stop"\n'),
        ("a.csv", 'n,text\n1,"One\n"\n2,two\n'),
        ("a.tsv", 'n\ttext\t\n1\t"One\nmore"\t\n2\ttwo\t\n'),
    ],
)
def test_a_cell_of_several_lines_that_cannot_be_rows_is_read_quietly(build, name, content):
    with warnings.catch_warnings(action="error"):
        assert build(content, name).num_documents == 2
