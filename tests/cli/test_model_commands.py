import shutil
import signal
import zipfile
from pathlib import Path

import numpy as np
import pytest

from cmw_keras import models
from cmw_keras.cli import demo
from cmw_keras.cli.train import parse_settings
from cmw_keras.corpus import Corpus
from cmw_keras.models.base import CorpusModel
from cmw_keras.training.monitors import StopOnDivergence
from cmw_keras.vectors import WordVectors

TRAIN = ["train", "skipgram_plain", "c.h5", "-o", "m.keras", "--set", "dimension=8"]


@pytest.fixture(autouse=True)
def corpus(text, tmp_path):
    return Corpus.build(text, tmp_path / "c.h5", lowercase=True)


def test_a_trained_model_serves_every_command(cli):
    Path("m.keras").write_text("Something else.")
    options = ["--epochs", 2, "--seed", 3, "--set", "output=negative_sampling", "--overwrite"]
    facts = cli.json(*TRAIN, *options)
    assert len(facts["loss"]) == 2
    settings = cli.json("info", "m.keras")["settings"]
    assert (settings["seed"], settings["dimension"]) == (3, 8)
    assert len(cli.json("neighbors", "m.keras", "CATS", "-n", 3)["CATS"]) == 3
    cli.json("export", "m.keras", "-o", "v.bin", "--binary")
    expected = models.load_model("m.keras").word_vectors().matrix
    np.testing.assert_array_equal(WordVectors.load_word2vec("v.bin").matrix, expected)
    assert "cmw_small" in cli.error("segment", "m.keras", "cats")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("skipgram c.h5 -o m.keras", "Unknown preset"),
        ("skipgram_plain absent.h5 -o m.keras", "absent.h5"),
        ("skipgram_plain text.txt -o m.keras", "cmw-keras prepare"),
        ("skipgram_plain c.h5 -o absent/m.keras", "does not exist"),
        ("skipgram_plain c.h5 -o m.h5", "must end in .keras"),
        ("skipgram_plain c.h5 -o m.keras --set dimensions=8", "Did you mean 'dimension'"),
        ("skipgram_plain c.h5 -o m.keras --set corpus=8", "Unknown option 'corpus'"),
        ("skipgram_plain c.h5 -o m.keras --set dimension=big", "must be an integer"),
        ("skipgram_plain c.h5 -o m.keras --set dimension", "KEY=VALUE"),
        ("skipgram_plain c.h5 -o m.keras --set seed=1 --seed 2", "set twice"),
        ("skipgram_plain c.h5 -o m.keras --set min_count=9999", "min_count"),
        ("skipgram_plain c.h5 -o m.keras --epochs 0", "--epochs"),
        ("cmw_joint c.h5 -o m.keras --set subsample=0 --splitter lexicon", "learns its own stems"),
    ],
)
def test_a_mistake_is_reported_before_training(cli, monkeypatch, arguments, message):
    monkeypatch.setattr(CorpusModel, "fit", lambda *_, **__: pytest.fail("It began to train."))
    assert message in cli.error("train", *arguments.split())


@pytest.mark.parametrize(
    ("name", "command"),
    [
        ("m.keras", TRAIN),
        ("m.checkpoint.keras", TRAIN),
        ("m.checkpoint.old.keras", TRAIN),
        ("cmw_small.keras", ["demo", "-o", "."]),
        ("corpus.h5", ["demo", "-o", "."]),
        ("notes.txt", ["export", "absent.keras", "-o", "notes.txt"]),
    ],
)
def test_a_file_of_another_kind_is_left_alone(cli, name, command):
    with zipfile.ZipFile(name, "w") as archive:  # as somebody else's Keras model is
        archive.writestr("config.json", "{}")
    before = Path(name).read_bytes()
    assert f"{name} exists" in cli.error(*command) and Path(name).read_bytes() == before


def test_a_model_for_inference_is_smaller_and_cannot_train(cli, corpus):
    for name, flags in {"m.keras": [], "small.keras": ["--for-inference"]}.items():
        cli.json(*TRAIN, "--set", "optimizer=adagrad", "--epochs", 1, "-o", name, *flags)
    assert Path("small.keras").stat().st_size < Path("m.keras").stat().st_size
    assert cli.json("neighbors", "small.keras", "cats") == cli.json("neighbors", "m.keras", "cats")
    with pytest.raises(ValueError, match="save_for_inference"):
        models.load_model("small.keras").fit(corpus, epochs=1)


def test_a_diverged_run_writes_nothing(cli):
    done = cli(*TRAIN, "--set", "learning_rate=1e30", "--set", "subsample=0")
    assert done.status == 1 and "learning_rate" in done.err.splitlines()[-1]
    assert not Path("m.keras").exists()


def test_settings_are_literals_or_else_strings():
    typed = ["a=3", "b = 1e-4", "c=true", "d=None", "min-count=1_000", "f=sgd", "g=x=y", "h="]
    expected = [3, 1e-4, True, None, 1000, "sgd", "x=y", ""]
    keys = ["a", "b", "c", "d", "min_count", "f", "g", "h"]
    assert parse_settings(typed) == dict(zip(keys, expected, strict=True))


def test_presets(cli):
    assert list(cli.json("presets")) == models.list_presets()
    assert all(name in cli("presets").out for name in models.list_presets())
    assert "min_count" in cli("presets", "cmw_small").out
    assert "cmw_small" in cli.error("presets", "cmw_smal")


@pytest.mark.slow
def test_the_demo_leaves_a_model_that_segments_and_writes(cli, text, tmp_path, monkeypatch):
    Path("pairs.txt").write_text("cats dogs 9\ncats boats 2\ndogs walkers 5\ncats yaks 6\n")
    monkeypatch.setattr(demo, "RUNS", dict.fromkeys(demo.RUNS, ({"dimension": 8}, {"epochs": 1})))
    monkeypatch.setattr(demo, "sample_folder", lambda: tmp_path)
    monkeypatch.setattr(demo, "DUMP", text.name)
    monkeypatch.setattr(demo, "BENCHMARKS", ["pairs.txt"])
    monkeypatch.setattr(demo, "WORDS", ["cats"])
    done = cli("demo", "-o", "out")
    assert done.status == 0
    assert all(part in done.out for part in ["`chain`", "cannot show", "gensim's", "Search"])
    assert done.out.count("3/4") == 3 and "4/4" not in done.out  # No model is scored on `yaks`.
    assert done.out.index("cmw_joint") < done.out.index("skipgram_joint")

    model = models.load_model("out/cmw_small.keras")
    [stems] = model.segment(["walkers"])
    assert cli.json("segment", "out/cmw_small.keras", "walkers") == {"walkers": stems}
    options = ["--prompt", "the", "--length", 20, "--seed", 4, "--temperature", 0.5]
    written = cli.json("generate", "out/cmw_small.keras", *options)
    assert written["text"] == model.generate("the", length=20, temperature=0.5, seed=4)


def test_the_demo_finds_its_data():
    assert all((demo.sample_folder() / name).is_file() for name in [demo.DUMP, *demo.BENCHMARKS])


def test_a_second_restart_refuses_to_lose_the_first_checkpoint(cli):
    assert cli(*TRAIN, "--epochs", 1).status == 0
    first = Path("m.keras").read_bytes()
    for name in "m.checkpoint.keras", "m.checkpoint.old.keras":
        Path(name).write_bytes(first)
    message = cli.error(*TRAIN, "--epochs", 1, "--set", "subsample=0")
    assert "--resume" in message and "--overwrite" in message
    assert Path("m.checkpoint.old.keras").read_bytes() == first
    assert cli(*TRAIN, "--epochs", 1, "--overwrite").status == 0


@pytest.mark.parametrize("flags", [[], ["--documents"]])
def test_an_inference_file_holds_documents_only_if_asked(cli, flags):
    options = ["--epochs", 1, "--set", "hierarchy=joint", "--for-inference", *flags]
    assert cli(*TRAIN, *options).status == 0
    assert bool(models.load_model("m.keras").assets.extra.outline) == bool(flags)


def test_ctrl_c_says_how_to_go_on_and_resume_ends_alike(cli, monkeypatch):
    def interrupt(self, epoch, logs=None, begin=StopOnDivergence.on_epoch_begin):
        begin(self, epoch, logs)
        if epoch == 1:
            signal.raise_signal(signal.SIGINT)

    command = [*TRAIN, "--epochs", 3, "--set", "subsample=0"]
    with monkeypatch.context() as patch:
        patch.setattr(StopOnDivergence, "on_epoch_begin", interrupt)
        done = cli(*command)
    assert done.status == 130 and "m.checkpoint.keras. To go on, add --resume" in done.err
    assert "another run" in cli(*command, "--resume", "--seed", 5).err
    shutil.copy("m.checkpoint.keras", "whole.checkpoint.keras")
    resumed = cli.json(*command, "--resume")
    assert cli.json(*command, "-o", "whole.keras")["loss"] == resumed["loss"]
    names = {path.name for path in Path().glob("*.keras")}
    assert names == {"m.keras", "whole.keras", "whole.checkpoint.old.keras"}
    np.testing.assert_equal(
        *(models.load_model(n).get_weights() for n in ("m.keras", "whole.keras"))
    )
