"""`embed` and `search`, and what the commands import."""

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
    "records.jsonl": TABLE.to_json(orient="records", lines=True).encode(),
}


@pytest.fixture
def pipe(monkeypatch):
    return lambda content: monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(content)))


@pytest.mark.parametrize("name", FILES)
def test_embed_writes_a_row_for_each_text_of_a_file_or_a_pipe(cli, pipe, name):
    expected = ck.TextEncoder.load(MODEL).encode_quietly(TEXTS)
    Path(name).write_bytes(FILES[name])
    pipe(FILES[name])
    for source in [name], ["-", "--format", "csv"] if name == "column.csv" else []:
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
    for documents in "table.csv", "corpus.h5":
        assert cli.json("search", MODEL, documents, *best, "-n", 1) == best
    pipe("\n\n".join(best).encode())
    assert cli.json("search", MODEL, "table.csv", "-n", 1) == best
    pipe(FILES["lines.txt"])
    assert cli.json("search", MODEL, "-", TEXTS[3])[TEXTS[3]][0][0] == "4"
    assert "café" in cli("search", MODEL, "table.csv", "opens", "--label-field", "text").out
    assert "give queries as arguments" in cli.error("search", MODEL, "-")
    Path("empty.txt").touch()
    assert "no texts" in cli.error("search", MODEL, "empty.txt", "cats")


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
    "search M c.h5 cat",
]:
    assert run([{str(MODEL)!r} if part == "M" else part for part in command.split()]) == 0
assert not {{"keras", "tensorflow"}} & set(sys.modules)
"""
    done = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
