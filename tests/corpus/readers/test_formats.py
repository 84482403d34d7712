"""What holds for every reader, from the bytes of a file to the stored corpus."""

import bz2
import csv
import gzip
import io
import json
import lzma
import os
import sys
import threading

import pytest
from hypothesis import given
from hypothesis import strategies as st
from xopen import xopen

from cmw_keras.corpus import Corpus
from cmw_keras.errors import InputError
from cmw_keras.text import FORMATS
from tests.corpus.readers.samples import SAMPLES, SAVED_AS, TWO, conllu, dump, outline, page, seeded

pytestmark = pytest.mark.filterwarnings("ignore:.* (have no words|repeat an earlier one's label)")


@pytest.mark.parametrize("format", FORMATS)
def test_each_format_however_saved(build, format):
    text, expected, labels = SAMPLES[format]
    for way, save in SAVED_AS.items():
        corpus = build(save(text), format=None if FORMATS[format].detect else format)
        assert (outline(corpus), corpus.labels) == (expected, labels), way
        assert corpus.summary()["files"] == {format: 1}


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
def test_other_encodings_are_named_not_guessed(build, encoding):
    data = "Café opens".encode(encoding)
    assert outline(build(data, encoding=encoding)) == "Café opens"
    with pytest.raises(InputError, match=r"old\.txt: not utf-8.*encoding="):
        build(data, "old.txt")


@pytest.mark.parametrize("compress", [gzip.compress, bz2.compress, lzma.compress])
def test_truncated_archive_leaves_the_old_corpus(build, tmp_path, compress):
    old = build("Old text", path=tmp_path / "out.h5")
    data = compress(" ".join(map(str, range(20_000))).encode())
    with pytest.raises(InputError, match="input: truncated"):
        build(data[:-20], path=tmp_path / "out.h5")
    assert Corpus.open(tmp_path / "out.h5").fingerprint == old.fingerprint
    assert sorted(path.name for path in tmp_path.iterdir()) == ["input", "out.h5"]


@pytest.mark.parametrize(
    "prose",
    ["Images, text, and sound", "# A heading", "1\tApples\n2\tPears", "{Aside} Hello", "<3 you"],
)
def test_prose_is_not_taken_for_another_format(build, prose):
    assert build(prose).summary()["files"] == {"text": 1}


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ('{"body": "x", "id": 1}', {}, r"line 1: no key 'text'; found \['body', 'id'\]"),
        ('{"text": "x"}\n{"text": "y', {}, "line 2: not JSON"),
        ('[{"text": "x"}]\n[{"text": "y"}]', {}, "line 2: .*one object a line"),
        ('[{"text": "x"},\n\n{"text": "y"', {}, "line 3: not JSON"),
        ('[{"text": "x"} {"text": "y"}]', {}, "expected , or ]"),
        ('[{"text": "x"}, ["y"]]', {}, "is no document"),
        ('{"text": {"0": "x"}}', {}, 'orient="records"'),
        ('{"text": "x"}', {"label_field": "id"}, r"line 1: no field 'id'; found \['text'\]"),
        ("text,id\nx,1", {"label_field": "key"}, "no field 'key'"),
        ("Words", {"label_field": "id"}, "read as text, which has no field"),
        ("Words", {"label_field": 0}, "names of keys or columns"),
        ("# global.columns = ID LEMMA\n1\ta", {}, "CoNLL-U Plus.*FORM"),
        ('{"text": ["x"]}', {}, "must be a string"),
        ('{"text": ' + "[" * 100_000, {}, "not JSON"),
        ("kind;body\ntext;Hi\n", {"name": "a.csv"}, r"no column 'text'.*\['kind', 'body'\]"),
        ("id,text\n1,a\n2,b, c\n", {}, "line 3: 3 cells"),
        ('id\ttext\n1\t"Open\n2\tb\n', {}, "line 2: bad quoting.*tsv-unquoted"),
        ('text\tid\n"Wing\t1\n\n5"\t2\n', {}, "line 2: .*tsv-unquoted"),
        ("<html>" + "<div>" * 20_000, {}, "nested over 10,000"),
        ("text,Text\na,b\n", {}, "two columns"),
        (conllu("1|a|0", "", "1|a|0", "2|b|3", "3|c|2"), {}, "line 4: .*cycle"),
        (conllu("1|a|0", "2|b|9"), {}, "line 2: .*outside"),
        (conllu("1|a|0", "2|b|_"), {}, "line 2: HEAD"),
        (conllu("1|a|0", "1|b|0"), {}, "line 2: expected word 2"),
        (conllu("1|a|0", "2 b"), {}, "line 2: .*10 columns"),
        (conllu("1|a|0", "", "1|b|_"), {}, "some have none.*parser="),
        (dump(page("A", "x"))[:-9], {}, "truncated or malformed XML"),
        ('<?xml version="1.0"?><feed/>', {}, "<feed> is not a MediaWiki dump"),
        ('<!DOCTYPE mediawiki [<!ENTITY a "b">]><mediawiki>&a;</mediawiki>', {}, "entities"),
        ("Words", {"format": "gutenberg"}, "START OF"),
        ("Words", {"format": "wikiextractor"}, "0 tokens.*lines outside <doc>: 1"),
        ("Words", {"format": "docx"}, "Use one of: wikiextractor"),
        ("Words", {"encoding": "klingon"}, "Unknown encoding"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_refusals_name_the_cause(build, content, options, message):
    with pytest.raises(InputError, match=message):
        build(content, **options)


@pytest.mark.parametrize("format", ["jsonl", "csv", "document-lines", "sentence-lines", "text"])
def test_a_line_longer_than_a_piece_loses_nothing(build, format):
    frame = {"jsonl": '{"text": "%s"}\n', "csv": "text\n%s\n"}.get(format, "%s\n")
    corpus = build(frame % ("elephant " * 20_000), format=format)
    assert (corpus.words, corpus.num_tokens, corpus.num_paragraphs) == (["elephant"], 20_000, 1)


@seeded
@given(st.lists(st.text(st.characters(codec="utf-8", exclude_characters="\0")), max_size=4))
def test_records_equal_the_same_texts_from_python(build, texts):
    texts = ["First", *texts]
    table = io.StringIO()
    csv.writer(table).writerows([("n", "text"), *enumerate(texts)])
    lines = "\n".join(json.dumps({"text": text}, ensure_ascii=False) for text in texts)
    expected = Corpus.from_texts(texts).fingerprint
    assert build(table.getvalue()).fingerprint == build(lines).fingerprint == expected


@pytest.mark.parametrize("format", FORMATS)
@seeded
@given(
    st.integers(0, 300),
    st.integers(0, 9),
    st.binary() | st.text('{}[]"<>&,\t\n#1-').map(str.encode),
)
def test_damaged_files_are_read_or_refused(build, format, start, length, noise):
    data = SAMPLES[format][0].encode()
    start %= len(data)
    try:
        corpus = build(data[:start] + noise + data[start + length :], format=format)
    except InputError as error:
        assert "input" in str(error) or "trees" in str(error)
    else:
        assert corpus.counts.sum() == corpus.num_tokens > 0


@pytest.mark.parametrize(
    "content",
    [
        '{"ID": 7, "title": "A", "text": "x"}',
        '[{"id": 7, "title": "A", "text": "x"}]',
        "title,Id,text\nA,7,x",
        '<doc id="7" url="u" title="A">\nx\n</doc>',
        '{"id": "7", "url": "wiki?curid=7", "title": "A", "text": "x"}',
        dump(page("A", "x", extra="<id>7</id>").replace("<revision>", "<revision><id>9</id>")),
    ],
)
def test_the_label_field_can_be_chosen(build, content):
    assert (build(content).labels, build(content, label_field="id").labels) == (["A"], ["7"])


def test_zstandard(tmp_path):
    with xopen(tmp_path / "a.txt.zst", "wt", threads=0) as file:
        file.write("Café opens")
    assert outline(Corpus.build(tmp_path / "a.txt.zst")) == "Café opens"


@pytest.mark.parametrize("way", ["clean", "windows", "gzip", "xz"])
def test_standard_input_and_pipes_read_as_files_do(tmp_path, monkeypatch, way):
    data = SAVED_AS[way](SAMPLES["wikiextractor"][0])
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data)))
    assert outline(Corpus.build("-")) == TWO and not sys.stdin.closed
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_bytes, args=[data], daemon=True).start()
    assert outline(Corpus.build(pipe)) == TWO
    with pytest.raises(InputError, match="it is a pipe"):
        Corpus.build(tmp_path)
