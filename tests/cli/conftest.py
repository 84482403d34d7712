import json
import random
from types import SimpleNamespace

import pytest

from cmw_keras.cli.app import run


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Runs a command in an empty folder. `cli.json` and `cli.error` also check how it ended."""
    monkeypatch.chdir(tmp_path)

    def call(*arguments):
        capsys.readouterr()
        status = run([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        return SimpleNamespace(status=status, out=out, err=err)

    def as_json(*arguments):
        done = call(*arguments, "--json")
        assert done.status == 0, done.err
        return json.loads(done.out)

    def error(*arguments):
        before = sorted(tmp_path.rglob("*"))
        done = call(*arguments)
        assert done.status != 0 and done.out == ""
        assert done.err.count("\n") == 1
        assert sorted(tmp_path.rglob("*")) == before
        return done.err

    call.json, call.error = as_json, error
    return call


@pytest.fixture
def text(tmp_path):
    """60 paragraphs of four sentences."""
    choose = random.Random(0).choice
    nouns, verbs = ["cats", "dogs", "walkers", "boats"], ["chased", "watched", "passed"]

    def sentence():
        return f"The {choose(nouns)} {choose(verbs)} some {choose(nouns)}."

    path = tmp_path / "text.txt"
    path.write_text("\n\n".join(" ".join(sentence() for _ in range(4)) for _ in range(60)))
    return path
