from pathlib import Path

import pytest

from cmw_keras.cli import prepare
from cmw_keras.corpus import Corpus


def test_options_reach_the_corpus(cli):
    Path("in.txt").write_text('{"body": "The Café, again."}\n', encoding="cp1252")
    options = "--lowercase --no-punctuation --encoding cp1252 --format jsonl --text-field body"
    facts = cli.json("prepare", "in.txt", "-o", "c.h5", *options.split(), "--parser", "chain")
    assert list(Corpus.open("c.h5").sentences()) == [["the", "café", "again"]]
    assert facts["has_trees"]
    assert facts["below_min_count"] == {"min_count": 5, "words": 3, "tokens": 3}
    assert cli.json("info", "c.h5") == facts


def test_progress_goes_to_stderr(cli, text, monkeypatch):
    monkeypatch.setattr(prepare, "SECONDS_BETWEEN_LOG_LINES", 0)
    done = cli("prepare", text, "-o", "c.h5")
    assert "words/s - 0:00 left" in done.err
    assert "1,440" in done.out and "words/s" not in done.out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("absent.txt -o c.h5", "absent.txt"),
        ("empty.txt -o c.h5", "empty.txt"),
        ("text.txt -o absent/c.h5", "does not exist"),
        ("text.txt -o c.h5 --format docx", "Unknown format"),
        ("text.txt -o c.h5 --parser best", "Unknown parser"),
        ("text.txt", "--output"),
    ],
)
def test_a_mistake_gets_one_message(cli, text, arguments, message):
    Path("empty.txt").touch()
    assert message in cli.error("prepare", *arguments.split())


def test_ctrl_c_keeps_the_previous_file(cli, text, monkeypatch):
    def interrupt(descriptor):
        raise KeyboardInterrupt

    Path("c.h5").write_text("previous")
    monkeypatch.setattr("os.fsync", interrupt)
    assert cli.error("prepare", text, "-o", "c.h5").startswith("Interrupted")
    assert Path("c.h5").read_text() == "previous"
