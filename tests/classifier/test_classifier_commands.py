"""Training, using and scoring a classifier from the command line."""

import json
from pathlib import Path

import numpy as np

import cmw_keras as ck


def test_the_command_line_trains_and_prints_a_line_for_each_text(tmp_path, monkeypatch, capsys):
    from cmw_keras.cli.app import run

    def lines(*arguments):
        capsys.readouterr()
        assert run(arguments) == 0
        return capsys.readouterr().out.splitlines()

    monkeypatch.chdir(tmp_path)
    rows = ["text,kind", *["a robin,bird"] * 20, *['a trout,"fi\tsh\x1b"'] * 10]
    (tmp_path / "train.csv").write_text("\n".join(rows))
    (tmp_path / "new.txt").write_text("the trout\n\nrobins\n")
    (tmp_path / "test.txt").write_text("__label__bird the robin\n")
    lines("prepare", "train.csv", "--class-field", "kind", "-o", "train.h5")
    lines("train", "text_classifier", "train.h5", "-o", "model.keras")
    command = "classify", "model.keras", "new.txt"
    assert lines(*command) == [r"fi\tsh\x1b", "bird", "bird"]
    assert lines(*command, "-n", "2")[1] == "bird\t0.6667\tfi\\tsh\\x1b\t0.3333"
    assert lines(*command, "--threshold", "0.7")[1] == ""
    assert json.loads("".join(lines(*command, "--json"))) == ["fi\tsh\x1b", "bird", "bird"]
    assert lines("classify", "model.keras", "test.txt") == ["bird"]
    assert "Accuracy 100.0" in "".join(lines("evaluate", "model.keras", "test.txt"))
    (tmp_path / "old.txt").write_text("__label__bird the café robin\n", "cp1252")
    (tmp_path / "test.csv").write_text("kind,body\nbird,a robin\nbird,a trout\n")
    for scoring, score in (["evaluate"], "score"), (["compare", "model.keras"], "b"):
        printed = lines(*scoring, "model.keras", "old.txt", "--encoding", "cp1252", "--json")
        assert json.loads("".join(printed))[0][score] == 1
        fields = "--text-field", "body", "--class-field", "kind"
        printed = lines(*scoring, "model.keras", "test.csv", *fields, "--json")
        assert json.loads("".join(printed))[0][score] == 0.5
    assert "text_classifier" in "".join(lines("info", "model.keras"))


def test_the_command_line_takes_an_encoder_and_class_weights(tmp_path, capsys):
    from cmw_keras.cli.app import run
    from cmw_keras.cli.train import parse_weights

    ck.Corpus.from_texts(["a cat", "a dog", "dogs"], tmp_path / "train.h5", classes=[1, 2, 2])
    encoder = Path(__file__).parents[1] / "formats/released/format-5/cmw_text.keras"
    files = [str(tmp_path / "train.h5"), "-o", str(path := tmp_path / "model.keras")]
    for weight, prior in ("balanced", [0.5, 0.5]), ("1=6", [0.75, 0.25]):
        options = ["--encoder", str(encoder), "--class-weight", weight, "--epochs", "1"]
        assert run(["train", "text_classifier", *files, *options]) == 0
        classifier = ck.Classifier.load(path)
        np.testing.assert_allclose(classifier.predict_proba([""]), [prior], rtol=1e-6)
        assert classifier.export.options["encoder"]
    assert parse_weights(["a=b=2", "True=.5"], ["a=b", True]) == {"a=b": 2, True: 0.5}
    for preset, options, message in [
        ("text_classifier", ["--class-weight=3=2"], "not a class"),
        ("text_classifier", ["--class-weight=1=many"], "CLASS=WEIGHT"),
        ("text_classifier", ["--class-weight=1=2", "--class-weight=1=3"], "two weights"),
        ("cmw_text", ["--class-weight=balanced"], "Only text_classifier"),
        ("cmw_text", ["--encoder", str(encoder)], "takes no `encoder`"),
    ]:
        assert run(["train", preset, *files, *options]) == 1
        assert message in " ".join(capsys.readouterr().err.split())
