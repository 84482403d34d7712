"""Classifies TREC's questions and MR's reviews from CMW's tree and `cmw_text`, frozen and not."""

import argparse
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import keras
import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks import Table, backbone_runs
from benchmarks.backbone_runs import WORD_LENGTH, Batch, Runs, best_on_ladder, mean_and_range
from benchmarks.text_tasks import records
from cmw_keras.text import get_parser

TASKS = {"trec": "TREC", "mr": "MR"}
EPOCHS = {"trec": 5, "mr": 3}
HEAD_RATE, DROPOUT = 0.01, 0.3
RATES = [0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1.0]
PENALTIES = [0.0001, 0.001, 0.01, 0.1, 1.0, 10.0, 100.0, 1000.0]  # as scikit-learn's C


class Example(NamedTuple):
    text: str
    tokens: list[str]
    heads: list[int]
    label: int


Examples = list[Example]
Scorer = Callable[[Examples, Examples, float, int], float]  # train, test, a setting and a seed


class Method(NamedTuple):
    scorer: Scorer
    ladder: list[float]
    start: float
    seeded: bool


add_arguments = backbone_runs.add_arguments


def run(arguments: argparse.Namespace) -> Iterator[Table]:
    runs = Runs(arguments)
    table = Table("scores", ["Vectors", "Backbone", *TASKS.values(), "Settings"])
    by_task = {task: methods(runs, EPOCHS[task]) for task in TASKS}
    for name in by_task["trec"]:
        settings, cells = [], []
        for task, found in by_task.items():
            setting, scores = tuned_scores(runs, arguments.data, task, " ".join(name), found[name])
            settings.append(f"{setting:g}")
            cells.append(mean_and_range(scores))
        table.add(*name, *cells, ", ".join(settings))
    yield table


def methods(runs: Runs, epochs: int) -> dict[tuple[str, str], Method]:
    found = {}
    for name, preset, rate in ("CMW's tree", "cmw_small", 0.003), ("`cmw_text`", "cmw_text", 0.03):
        found[name, "Frozen"] = Method(partial(frozen, runs, preset), PENALTIES, 0.01, False)
        scorer = partial(fine_tuned, runs, preset, epochs)
        found[name, "Fine-tuned"] = Method(scorer, RATES, rate, True)
    return found | {("Tf-idf of words and pairs", ""): Method(tf_idf, PENALTIES, 10.0, False)}


def tuned_scores(
    runs: Runs, data: Path, task: str, name: str, method: Method
) -> tuple[float, list[float]]:
    """The setting that does best on a held-out part of the training set, and the test scores."""

    def score(part: str, setting: float, seed: int) -> float:
        def compute() -> list[float]:
            train, test = (
                read(runs, data / "classification" / task, one) for one in ("train", "test")
            )
            if part == "held out":
                train, test = [one for at, one in enumerate(train) if at % 6], train[::6]
            return [method.scorer(train, test, setting, seed)]

        return runs.scores(f"{task} {name} {part} setting {setting} seed {seed}", compute)[0]

    best = best_on_ladder(
        method.ladder, method.start, lambda setting: score("held out", setting, 0)
    )
    return best, [score("test", best, seed) for seed in (runs.seeds if method.seeded else [0])]


@cache
def read(runs: Runs, folder: Path, part: str) -> Examples:
    """Parses each text once, and not for every run."""
    rows = records(folder / f"{part}.jsonl.bz2")
    classes = sorted({row["label"] for row in records(folder / "train.jsonl.bz2")})
    settings = runs.cmw_small.assets.text_settings
    tokens = [settings.tokenize(row["text"]) for row in rows]
    return [
        Example(row["text"], list(words), heads, classes.index(row["label"]))
        for row, words, heads in zip(rows, tokens, get_parser(runs.parser)(tokens), strict=True)
    ]


def batches_of(backbone: keras.Model, examples: Examples, seed: int) -> list[Batch]:
    batches = []
    for places in backbone_runs.by_length([len(one.tokens) for one in examples], seed):
        texts, tokens, heads, labels = zip(*(examples[place] for place in places), strict=True)
        if "heads" in backbone.input:
            inputs = backbone.preprocess(tokens, heads=heads, word_length=WORD_LENGTH)
        else:
            inputs = backbone.preprocess(texts)
        batches.append(Batch(inputs, np.array(labels)))
    return batches


def predicted(model: keras.Model, batches: list[Batch]) -> tuple[np.ndarray, np.ndarray]:
    """The model's outputs, and the labels in the same order."""
    outputs = [model.predict_on_batch(batch.inputs) for batch in batches]
    return np.concatenate(outputs), np.concatenate([batch.labels for batch in batches])


def fine_tuned(
    runs: Runs,
    preset: str,
    epochs: int,
    train: Examples,
    test: Examples,
    rate: float,
    seed: int,
) -> float:
    backbone_runs.start_run(seed)
    backbone = getattr(runs, preset).to_backbone()
    pooled = keras.layers.Dropout(DROPOUT)(backbone(backbone.input)["pooled_output"])
    classifier = keras.Model(
        backbone.input, keras.layers.Dense(len({one.label for one in train}))(pooled)
    )
    batches = batches_of(backbone, train, seed)
    backbone_runs.fine_tune(
        classifier, backbone, batches, epochs=epochs, head_rate=HEAD_RATE, backbone_rate=rate
    )
    logits, labels = predicted(classifier, batches_of(backbone, test, seed))
    return 100 * np.mean(logits.argmax(axis=1) == labels).item()


def frozen(runs: Runs, preset: str, train: Examples, test: Examples, c: float, seed: int) -> float:
    """On fixed vectors the last layer is a logistic regression, which can be solved exactly."""
    backbone = getattr(runs, preset).to_backbone()
    pooled = keras.Model(backbone.input, backbone(backbone.input)["pooled_output"])
    first, second = (predicted(pooled, batches_of(backbone, one, seed)) for one in (train, test))
    regression = make_pipeline(StandardScaler(), LogisticRegression(C=c, max_iter=1000))
    return 100 * regression.fit(*first).score(*second)


def tf_idf(train: Examples, test: Examples, c: float, seed: int) -> float:
    first, second = (([x.text for x in one], [x.label for x in one]) for one in (train, test))
    vectorizer = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True)
    regression = make_pipeline(vectorizer, LogisticRegression(C=c, max_iter=1000))
    return 100 * regression.fit(*first).score(*second)
