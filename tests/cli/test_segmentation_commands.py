import re

import numpy as np
import pytest

import cmw_keras as ck

GOLD = "Walkers\tWalk er s\nchased\tchas ed\nboats\tboat s\ncat's\tcat 's\n"
FILES = ["pairs.txt", "[b]gold.txt", "questions.txt"]


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    """Two models with random weights that read characters, and one that does not."""
    folder = tmp_path_factory.mktemp("models")
    text = "Walkers chased cats. Dogs watched boats. Cats passed dogs. " * 5
    corpus = ck.Corpus.from_texts([text] * 2, lowercase=True, parser="chain")
    ck.create_model("skipgram_plain", corpus, dimension=4, subsample=0).save(folder / "plain.keras")
    models = {}
    for seed in (0, 1):
        model = ck.create_model("cmw_small", corpus, dimension=8, min_count=1, seed=seed)
        model.save(folder / f"{seed}.keras")
        models[folder / f"{seed}.keras"] = model
    return models


@pytest.fixture(autouse=True)
def files(tmp_path):
    (tmp_path / "[b]gold.txt").write_text(GOLD)
    (tmp_path / "pairs.txt").write_text("cats dogs 9\ncats boats 2\ndogs walkers 5\n")
    (tmp_path / "questions.txt").write_text("cat cats dog dogs\n")


def test_evaluate_mixes_the_three_kinds(cli, saved):
    path, model = next(iter(saved.items()))
    results = [ck.evaluate(model, name) for name in FILES]
    assert cli.json("evaluate", path, *FILES) == [result.to_dict() for result in results]
    gold = results[1]
    assert gold.covered == 4 and 0 < gold.precision != gold.recall
    header, _, *rows = (
        re.split(r"\s{2,}", line) for line in cli("evaluate", path, *FILES).out.splitlines()
    )
    assert dict(zip(header, rows[1], strict=True)) == {
        "Benchmark": "[b]gold",
        "Measure": "boundary_f1",
        "Score": f"{100 * gold.score:.1f}",
        "95% interval": " to ".join(f"{100 * end:.1f}" for end in gold.interval),
        "Covered": "4/4",
        "Precision": f"{100 * gold.precision:.1f}",
        "Recall": f"{100 * gold.recall:.1f}",
    }
    assert rows[0][-1] == "3/3" and [row[1] for row in rows[2:4]] == ["alphabetic", "other"]


def test_compare_mixes_the_kinds(cli, saved):
    expected = [ck.compare(*saved.values(), name) for name in FILES[:2]]
    assert expected[1].difference != 0
    assert cli.json("compare", *saved, *FILES[:2]) == [both.to_dict() for both in expected]
    table = cli("compare", *saved, FILES[1]).out
    assert f"{100 * expected[1].difference:.1f}" in table and "(boundary_f1)" in table


def test_what_cannot_segment_gets_one_message(cli, saved, tmp_path):
    model = next(iter(saved))
    ck.WordVectors(["cats"], np.ones((1, 2))).save_word2vec(tmp_path / "v.txt")
    message = "[b]gold holds segmentations, and v.txt cannot segment"
    assert message in cli.error("evaluate", "v.txt", *FILES)
    assert message in cli.error("compare", model, "v.txt", *FILES[1:2])
    assert "cannot segment" in cli.error("evaluate", model.with_name("plain.keras"), *FILES)


def test_segment_shows_each_characters_entropy(cli, saved):
    path, model = next(iter(saved.items()))
    [stems], [nats] = model.segment(["Cats"]), model.entropies(["Cats"])
    arguments = "segment", path, "Cats", "Cats", "--entropies"
    assert cli.json(*arguments) == {"Cats": {"stems": stems, "entropies": nats.tolist()}}
    assert f"c {nats[0]:.2f}  a {nats[1]:.2f}" in cli(*arguments).out


def test_segment_fits_a_splitter_without_training_again(cli, saved, text, tmp_path):
    ck.Corpus.build(text, "c.h5")
    (tmp_path / "gold.txt").write_text(GOLD + "cafés\tcafé s\n", encoding="cp1252")
    segment, gold = ("segment", next(iter(saved)), "cafés"), ("--segmentations", "gold.txt")
    assert "--corpus" in cli.error(*segment, "--splitter", "lexicon")
    assert "--corpus" in cli.error(*segment, *gold)
    assert "--encoding" in cli.error(*segment, *gold, "--corpus", "c.h5")
    found = cli.json(*segment, *gold, "--corpus", "c.h5", "--encoding", "cp1252")
    assert found == {"cafés": ["café", "s"]}


@pytest.mark.slow
def test_train_fits_a_splitter_to_the_trained_model(cli, text):
    corpus = ck.Corpus.build(text, "c.h5", parser="chain")
    train = "train", "cmw_small", "c.h5", "-o", "m.keras", "--epochs", 1, "--set", "dimension=4"
    gold = "--segmentations", "[b]gold.txt"
    assert "needs --segmentations" in cli.error(*train, "--splitter", "supervised")
    assert "no other" in cli.error(*train, "--splitter", "lexicon", *gold)
    assert "one of" in cli.error(*train, "--splitter", "bpe")
    assert "no splitter" in cli.error("train", "glove", *train[2:5], *gold)
    cli.json(*train, *gold)
    assert cli.json("segment", "m.keras", "boats") == {"boats": ["boat", "s"]}
    model = ck.load_model("m.keras")
    stored = model.assets.extra.splitter
    model.fit_splitter(corpus, "[b]gold.txt")
    assert model.assets.extra.splitter == stored


def test_generate_follows_the_papers_protocol(cli, saved, text):
    path, model = next(iter(saved.items()))
    samples = model.generate_from(ck.Corpus.build(text, "c.h5"), 3, 80, 0.5, 2)
    options = "--samples", 3, "--length", 80, "--temperature", 0.5, "--seed", 2
    found = cli.json("generate", path, "--corpus", "c.h5", *options)
    assert (found["texts"], found["new_share"]) == (samples.texts, samples.new_share)
    assert samples.texts[2] in cli("generate", path, "--corpus", "c.h5", *options).out
    assert "needs --corpus" in cli.error("generate", path, *options)
    assert "not both" in cli.error("generate", path, "--corpus", "c.h5", "--prompt", "a")


def test_train_takes_a_teacher(cli, text):
    ck.Corpus.build(text, "c.h5", parser="chain")
    teacher = ck.WordVectors(["cats", "dogs", "boats"], [[1, 0.2, 0], [1, 0, 0.2], [0, 1, 1]])
    teacher.save_word2vec("v.txt")
    options = "c.h5", "-o", "m.keras", "--teacher", "v.txt"
    assert "takes no `teacher`" in cli.error("train", "glove", *options)
    small = "--epochs", 1, "--set", "dimension=8", "--set", "teacher_epochs=50"
    assert cli.json("train", "cmw_small", *options, *small)["teacher_loss"][0] < 1
