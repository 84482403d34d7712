"""`embed`, `index` and `search`, and what the commands import."""

import gzip
import io
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from gensim.test.utils import datapath
from xopen import xopen

import cmw_keras as ck
from cmw_keras.cli import prepare
from cmw_keras.corpus.collocations import DEFAULT_THRESHOLD
from cmw_keras.text import FORMATS

MODEL = Path(__file__).parents[1] / "models" / "released" / "cmw_joint-3.keras"
TEXTS = ["The cats walked, home.", "", "A café opens.", "Dogz bark."]
LINES = "\n".join(TEXTS) + "\n"
TABLE = pd.DataFrame({"id": list("abcd"), "text": TEXTS})
FILES = {
    "lines.txt": LINES.encode(),
    "windows.txt": LINES.replace("\n", "\r\n").rstrip().encode("utf-8-sig"),
    "lines.gz": gzip.compress(LINES.encode()),
    "table.csv": TABLE.to_csv(index=False).encode(),
    "column.csv": TABLE[["text"]].to_csv(index=False).encode(),
    "blank-line.csv": f'text\n"{TEXTS[0]}"\n{LINES.partition(chr(10))[2]}'.encode(),
    "blank-row.csv": TABLE.to_csv(index=False).replace("b,\n", ",\n").encode(),
    "records.jsonl": TABLE.to_json(orient="records", lines=True).encode(),
}


@pytest.fixture
def pipe(monkeypatch):
    return lambda content: monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(content)))


def search(cli, *arguments):
    """Each query's hits."""
    return {one["query"]: one["hits"] for one in cli.json("search", *arguments)}


@pytest.mark.parametrize("name", FILES)
def test_embed_writes_a_row_for_each_text_of_a_file_or_a_pipe(cli, pipe, name):
    expected = ck.TextEncoder.load(MODEL).encode_quietly(TEXTS)
    Path(name).write_bytes(FILES[name])
    pipe(FILES[name])
    for source in [name], ["-", "--format", "csv"] if name.endswith(".csv") else []:
        done = cli("embed", MODEL, *source, "-o", "out.npy", "--json")
        assert json.loads(done.out)["texts"] == 4 and "1 of 4 texts" in done.err
        np.testing.assert_array_equal(np.load("out.npy"), expected)


def test_embed_refuses_to_lose_a_file_or_to_guess(cli):
    Path("a.txt").write_text(LINES)
    assert "left alone" in cli.error("embed", MODEL, "a.txt", "-o", "a.txt")
    assert "No such file" in cli.error("embed", MODEL, "b.txt", "-o", "out.npy")
    assert "lines, " in cli.error("embed", MODEL, "a.txt", "-o", "out.npy", "--format", "x")
    assert "not a cmw_keras model" in cli.error("embed", "a.txt", "a.txt", "-o", "out.npy")


def test_search_takes_documents_and_queries_from_anywhere(cli, pipe):
    Path("table.csv").write_bytes(FILES["table.csv"])
    cli.json("prepare", "table.csv", "-o", "corpus.h5", "--workers", 1)
    best = {TEXTS[2]: [["c", pytest.approx(1)]], TEXTS[0]: [["a", pytest.approx(1)]]}
    options = ["-n", 1, "--mode", "vectors"]
    for documents in "table.csv", "corpus.h5":
        assert search(cli, MODEL, documents, *best, *options) == best
    pipe("\n\n".join(best).encode())
    assert search(cli, MODEL, "table.csv", *options) == best
    pipe(FILES["lines.txt"])
    assert search(cli, MODEL, "-", TEXTS[3])[TEXTS[3]][0][0] == "3"
    assert "café" in cli("search", MODEL, "table.csv", "opens", "--label-field", "text").out
    assert "give queries as arguments" in cli.error("search", MODEL, "-")
    Path("empty.txt").touch()
    assert "no texts" in cli.error("search", MODEL, "empty.txt", "cats")


def test_a_folder_is_indexed_and_searched_in_two_commands(cli):
    notes = {"a/n.txt": "The valve XK-4711 is stuck.", "b/n.txt": "Ask the hos-\npital for Häuser."}
    for name, text in notes.items():
        Path("notes", name).parent.mkdir(parents=True)
        Path("notes", name).write_text(text, "utf-8")
    for options in ["--model", MODEL], ["--language", "de"]:  # The second finds an index there.
        assert cli.json("index", "notes", "-o", "notes/all", *options)["documents"] == 2
    found = search(cli, "notes/all", "xk4711", "hospital", "haus", "--mode", "keywords")
    assert [list(dict(hits)) for hits in found.values()] == [["a/n.txt"], ["b/n.txt"], ["b/n.txt"]]
    table = cli("search", "notes/all", "valve", "?", "valve", "-n", 1).out
    assert (table.count("valve"), table.count("nothing found")) == (2, 1)


@pytest.mark.parametrize("mode", ["hybrid", "vectors", "keywords"])
def test_each_query_gets_the_hits_that_python_gives_even_if_it_is_repeated(cli, pipe, mode):
    Path("a.txt").write_text(LINES)
    cli.json("index", "a.txt", "-o", "docs.index", "--model", MODEL)
    queries = ["cats", "bark", "cats"]
    rankings = ck.Index.load("docs.index").search(queries, mode=mode)
    expected = [
        {"query": query, "hits": list(map(list, hits))}
        for query, hits in zip(queries, rankings, strict=True)
    ]
    pipe("\n".join(queries).encode())
    for given in queries, []:
        assert cli.json("search", "docs.index", *given, "--mode", mode) == expected


@pytest.mark.parametrize("output", ["./a.txt", "~/a.txt", "m.keras"])
@pytest.mark.parametrize("command", [["embed", "m.keras"], ["index", "--model", "m.keras"]])
def test_overwrite_never_replaces_an_input(cli, monkeypatch, tmp_path, command, output):
    monkeypatch.setenv("HOME", str(tmp_path))
    Path("a.txt").write_text(LINES)
    Path("m.keras").write_bytes(MODEL.read_bytes())
    assert "both an input" in cli.error(*command, "~/a.txt", "-o", output, "--overwrite")


@pytest.mark.parametrize("name", ["a.gz", "a.bz2", "a.xz", "a.zst"])
def test_a_damaged_archive_in_a_folder_is_named(cli, name):
    Path("notes").mkdir()
    with xopen(path := Path("notes", name), "wt", threads=0) as file:
        file.write(" ".join(map(str, range(999))))
    path.write_bytes(path.read_bytes()[:12] + b"\xff" * 99)
    assert name in cli.error("index", "notes", "-o", "docs.index", "--model", MODEL)


def test_a_folders_pictures_are_named_and_left_out_and_its_names_are_composed(cli):
    Path("notes").mkdir()
    Path("notes/logo.png").write_bytes(b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR")
    Path("notes/cafe\u0301.txt").write_text("Cats.")
    assert "logo.png" in cli("index", "notes", "-o", "docs.index", "--model", MODEL).err
    assert ck.Index.load("docs.index").labels == ["café.txt"]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("docs.csv", "id,Title\na,Zeppelins\n"),
        ("docs.jsonl", '{"id": "a", "title": "Zeppelins"}'),
        ("docs.jsonl", '{"id": "a", "title": {"rendered": "x"}, "text": "Zeppelins"}'),
    ],
)
def test_a_title_may_be_all_the_text_or_no_text(cli, name, content):
    Path(name).write_text(content)
    assert search(cli, MODEL, name, "zeppelins", "--label-field", "id")["zeppelins"][0][0] == "a"
    Path("other.jsonl").write_text('{"title": "Zeppelins", "body": "More."}')
    assert "--text-field" in cli.error("search", MODEL, "other.jsonl", "zeppelins")


def test_texts_of_one_word_are_indexed_from_a_pipe(cli, pipe):
    pipe("熊猫吃竹子\nvalve\n".encode())
    cli.json("index", "-", "-o", "docs.index")
    assert search(cli, "docs.index", "竹子")["竹子"][0][0] == "0"


def test_titles_are_searched_unless_fields_are_named(cli):
    records = [{"_id": "a", "title": "Zeppelins"}, {"_id": "b", "title": "", "text": "Cats."}]
    Path("docs.jsonl").write_text("\n".join(map(json.dumps, records)))
    cli.json("index", "docs.jsonl", "-o", "docs.index", "--model", MODEL, "--label-field", "id")
    assert search(cli, "docs.index", "zeppelin")["zeppelin"][0][0] == "a"
    Path("docs.csv").write_text("title,text\nZeppelins,Cats.\n")
    arguments = [MODEL, "docs.csv", "zeppelin", "--mode", "keywords"]
    assert search(cli, *arguments)["zeppelin"]
    assert not search(cli, *arguments, "--text-field", "text")["zeppelin"]


def test_equal_titles_are_reported(cli):
    Path("docs.csv").write_text("id,title,text\n1,Notes,Cats.\n2,Notes,Dogs.\n")
    command = ["index", "docs.csv", "-o", "docs.index", "--model", MODEL]
    assert "--label-field" in cli(*command).err and not cli(*command, "--label-field", "id").err


def test_a_file_and_its_corpus_number_their_documents_alike(cli):
    Path("column.csv").write_bytes(FILES["column.csv"])
    cli.json("prepare", "column.csv", "-o", "corpus.h5", "--workers", 1)
    for documents in "column.csv", "corpus.h5":
        assert search(cli, MODEL, documents, "bark")["bark"][0][0] == "3"


def test_index_and_search_refuse_before_any_work(cli):
    Path("a.txt").write_text(LINES)
    Path("empty.txt").write_text("\n")
    assert "left alone" in cli.error("index", "empty.txt", "-o", "a.txt")
    assert "no texts" in cli.error("index", "empty.txt", "-o", "x")
    assert "own language" in cli.error(
        "index", "a.txt", "-o", "x", "--model", MODEL, "--language", "de"
    )
    assert "No index file" in cli.error("search", "docs.index", "cats")
    assert "name the texts" in cli.error("search", MODEL)
    assert "hybrid, vectors" in cli.error("search", MODEL, "a.txt", "cats", "--mode", "bm25")


@pytest.mark.parametrize("command", [["embed", MODEL], ["index", "--model", MODEL]])
def test_a_full_disk_names_the_file_and_the_cause(cli, text, command):
    resource = pytest.importorskip("resource")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    text.write_text("cats\n" * 5000)
    resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, limits[1]))
    try:
        message = cli.error(*command, text, "-o", "result")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert "result" in message and "too large" in message


def test_vector_commands_read_a_fasttext_model(cli):
    path = datapath("lee_fasttext.bin")
    expected = ck.WordVectors.load_fasttext(path).most_similar("kingz", topn=1)[0][0]
    assert cli.json("neighbors", path, "kingz")["kingz"][0][0] == expected


def test_help_repeats_the_librarys_formats_and_default():
    assert list(FORMATS) == prepare.FORMAT_NAMES.split(", ")
    assert prepare.PHRASE_THRESHOLD == DEFAULT_THRESHOLD


def test_queries_start_without_tensorflow_and_help_without_numpy(text, tmp_path):
    (tmp_path / "pairs.txt").write_text("cat dog 3\ncat home 1\ndog walk 2\n")
    code = f"""
import sys
from cmw_keras.cli.app import run
assert run(["--help"]) == run(["train", "--help"]) == 0 and "numpy" not in sys.modules
for command in [
    "neighbors M catz", "evaluate M pairs.txt", "export M -o v.txt", "info M", "info v.txt",
    "prepare text.txt -o c.h5 --workers 1", "info c.h5", "embed M text.txt -o v.npy",
    "search M c.h5 cat", "index text.txt -o t.index --model M", "search t.index cat",
    "info t.index",
]:
    assert run([{str(MODEL)!r} if part == "M" else part for part in command.split()]) == 0
assert not {{"keras", "tensorflow"}} & set(sys.modules)
"""
    done = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
