import gzip
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from cmw_keras.evaluation import compare, evaluate
from cmw_keras.vectors import WordVectors

HOSTILE = ["[bold]x[/]", ":smile:", "\x1b[31mred", "\x9b2J"]
WORDS = ["man", "king", "woman", "queen", "café", *HOSTILE]
A, B = (WordVectors(WORDS, np.random.default_rng(seed).normal(size=(9, 4))) for seed in (0, 1))


@pytest.fixture(autouse=True)
def files(tmp_path):
    A.save_word2vec(tmp_path / "a.txt")
    B.save_word2vec(tmp_path / "b.bin", binary=True)
    pairs = "man,king,5\nwoman,queen,6\nking,queen,8\nman,queen,1\nman,yak,2\n"
    (tmp_path / "pairs.csv").write_text(pairs)
    (tmp_path / "questions.txt").write_text(": a[/red]\x1b[0m\nman king woman queen\n")


def test_evaluate_prints_the_library_result_with_coverage(cli):
    options = ["--method", "3CosMul", "--unknown", "wrong"]
    results = [
        evaluate(A, name, method="3cosmul", unknown="wrong")
        for name in ("pairs.csv", "questions.txt")
    ]
    arguments = ["evaluate", "a.txt", "pairs.csv", "questions.txt", *options]
    assert cli.json(*arguments) == [result.to_dict() for result in results]
    table = cli(*arguments).out
    assert f"{100 * results[0].score:.1f}" in table and "4/5" in table and "as wrong" in table
    assert r"a[/red]\x1b[0m" in table


def test_compare_prints_the_library_result(cli):
    both = compare(A, B, "pairs.csv")
    assert cli.json("compare", "a.txt", "b.bin", "pairs.csv") == [both.to_dict()]
    assert f"{100 * both.difference:.1f}" in cli("compare", "a.txt", "b.bin", "pairs.csv").out


def test_benchmark_options_reach_the_reader(cli):
    Path("two.csv").write_text("man,café,1,9\nman,king,2,8\nman,queen,3,7\n", encoding="cp1252")
    assert "--encoding" in cli.error("evaluate", "a.txt", "two.csv")
    arguments = ["evaluate", "a.txt", "two.csv", "--encoding", "cp1252"]
    assert "--score-column" in cli.error(*arguments)
    third, fourth = (cli.json(*arguments, "--score-column", n)[0]["score"] for n in (3, 4))
    assert third == -fourth != 0


def test_neighbors(cli):
    expected = {
        word: [[other, pytest.approx(cosine)] for other, cosine in A.most_similar(word, topn=2)]
        for word in ("king", "café")
    }
    assert cli.json("neighbors", "a.txt", "king", "café", "-n", 2) == expected


def test_words_are_never_markup_or_terminal_codes(cli):
    table = cli("neighbors", "a.txt", "king").out
    assert all(word in table for word in ["[bold]x[/]", ":smile:", r"\x1b[31mred", r"\x9b2J"])
    assert r"[/b]\x1b.txt" in cli.error("info", "[/b]\x1b.txt")


def test_export_and_info(cli):
    assert cli.json("export", "b.bin", "-o", "out.txt.gz")["words"] == 9
    assert gzip.decompress(Path("out.txt.gz").read_bytes()).startswith(b"9 4\nman ")
    facts = {"kind": "vectors", "path": "out.txt.gz", "words": 9, "dimension": 4}
    assert cli.json("info", "out.txt.gz") == facts


def test_a_warning_is_one_line_on_stderr(cli):
    Path("twice.txt").write_text("a 1 2\na 3 4\n")
    done = cli("info", "twice.txt", "--json")
    assert done.err.startswith("Warning: twice.txt repeats") and done.err.count("\n") == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("neighbors a.txt kingz", "Error: 'kingz' is not among the 9 known words. Close"),
        ("neighbors absent.txt king", "absent.txt: No such file"),
        ("neighbors absent.keras king", "absent.keras"),
        ("neighbors a.txt king -n 0", "--topn"),
        ("neighbors a.txt", "Missing argument"),
        ("evaluate a.txt absent.csv", "absent.csv: No such file"),
        ("evaluate pairs.csv a.txt", "a.txt"),
        ("evaluate a.txt pairs.csv --method add", "3cosadd"),
        ("evaluate a.txt pairs.csv --colour", "--colour"),
        ("export a.txt -o absent/out.txt", "does not exist"),
        ("export a.txt -o ./a.txt", "another file"),
        ("export a.txt -o model.keras", "another file"),
        ("segment a.txt word", "not a cmw_keras model"),
        ("info .", "directory"),
        ("neighbours a.txt king", "neighbors"),
    ],
)
def test_a_mistake_gets_one_message(cli, arguments, message):
    assert message in cli.error(*arguments.split())


def test_the_entry_point_is_quiet_and_survives_an_ascii_terminal(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    script = "import sys; from cmw_keras.cli import main; sys.exit(main())"
    command = [sys.executable, "-c", script, "neighbors", tmp_path / "a.txt", "king"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert r"caf\xe9" in done.stdout
