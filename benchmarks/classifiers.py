"""Scores and times `text_classifier` beside fastText, a linear SVM and MiniLM with a linear head.

The peers' scores are kept in the cache. The part `speed` needs an idle machine.
"""

import argparse
import re
import tempfile
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import fasttext
import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import FeatureUnion
from sklearn.preprocessing import MultiLabelBinarizer, normalize
from sklearn.svm import LinearSVC
from threadpoolctl import threadpool_limits

import cmw_keras as ck
from benchmarks import Table
from benchmarks.common import minilm
from benchmarks.common.cache import add_cache_argument, cached_score
from benchmarks.common.data import add_data_argument, read_records
from benchmarks.common.models import trained, trained_cmw_text
from benchmarks.common.timing import (
    Times,
    add_repeats_argument,
    add_speeds,
    in_turns,
    processor_seconds,
    speed_table,
)

LANGUAGES = "sib200_langid"
TITLES = {
    "mr": "MR",
    "trec": "TREC",
    "banking77": "Banking77",
    "ag_news_part": "AG news",
    "cooking": "Cooking",
    LANGUAGES: "205 languages",
}
FEW_LABELS = {"mr": 50, "trec": 50, "banking77": 10}  # texts a class
DRAWS = 3
TIMED_ALONE = 2000  # about so many test texts

# fastText's settings. Where a set has two, it gets the better of their scores.
PAIRS = {"epoch": 25, "lr": 0.7, "wordNgrams": 2, "bucket": 500_000}
NGRAMS = {"minn": 2, "maxn": 5, "dim": 50}
FASTTEXT: dict[str, list[dict[str, Any]]] = {
    "mr": [PAIRS, PAIRS | NGRAMS],
    "trec": [PAIRS, PAIRS | NGRAMS],
    "banking77": [PAIRS, PAIRS | NGRAMS],
    "ag_news_part": [PAIRS | {"epoch": 10}],
    "cooking": [PAIRS | {"loss": "ova", "dim": 50, "lr": 0.5}],
    LANGUAGES: [NGRAMS | {"epoch": 5, "lr": 1.0, "bucket": 1_000_000, "minCount": 2}],
}
TOKEN = re.compile(r"\w+(?:'\w+)?|[^\w\s]")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parts = ["scores", "few_labels", "speed"]
    add_data_argument(parser)
    add_cache_argument(parser)
    add_repeats_argument(parser)
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    parser.add_argument(
        "--timed", nargs="+", choices=TITLES, default=["ag_news_part", "cooking"], metavar="SET"
    )


def run(arguments: argparse.Namespace) -> Iterator[Table]:
    with threadpool_limits(1):
        if "scores" in arguments.parts:
            yield scores(arguments.data, arguments.cache / "classifiers")
        if "few_labels" in arguments.parts:
            yield few_labels(arguments.data)
        if "speed" in arguments.parts:
            yield speed(arguments.data, arguments.timed, arguments.repeats)


@dataclass(frozen=True)
class Texts:
    texts: list[str]
    classes: list[list[str]]

    def corpus(self) -> ck.Corpus:
        return ck.Corpus.from_texts(self.texts, classes=self.classes, workers=1)

    def are_right(self, best: Sequence[str]) -> np.ndarray:
        return np.array([guess in truth for guess, truth in zip(best, self.classes, strict=True)])

    def score(self, best: Sequence[str]) -> float:
        return 100 * float(self.are_right(best).mean())


def train_and_test(data: Path, name: str) -> Iterator[Texts]:
    for part in "train", "test":
        rows = read_records(data / "classification" / name / f"{part}.jsonl.bz2")
        classes = [np.atleast_1d(row["label"]).tolist() for row in rows]
        yield Texts([row["text"] for row in rows], classes)


class Ours:
    def __init__(self, train: Texts, **settings: Any) -> None:
        self.classifier = trained("text_classifier", train.corpus(), **settings).classifier()

    def predict(self, texts: list[str]) -> list[str]:
        return [ranking[0][0] for ranking in self.classifier.predict_top(texts, k=1)]

    def calibration_error(self, test: Texts) -> float:
        """The mean gap between the best class's probability and its accuracy, over 10 ranges."""
        rankings = self.classifier.predict_top(test.texts, k=1)
        best, probabilities = map(np.array, zip(*(top[0] for top in rankings), strict=True))
        ranges = np.minimum(10 * probabilities, 9).astype(int)
        gaps = np.bincount(ranges, probabilities - test.are_right(best.tolist()))
        return np.abs(gaps).sum() / len(best)


class FastText:
    def __init__(self, name: str, train: Texts, settings: dict[str, Any]) -> None:
        # The expression would cut the words of many scripts at their marks.
        self.split = str.split if name == LANGUAGES else TOKEN.findall
        with tempfile.TemporaryDirectory() as folder:
            with (path := Path(folder, "train.txt")).open("w", encoding="utf-8") as file:
                # fastText does not shuffle its texts.
                for row in np.random.default_rng(0).permutation(len(train.texts)):
                    labels = (f"__label__{label}" for label in train.classes[row])
                    print(*labels, self.line(train.texts[row]), file=file)
            # With under 10 threads it leaves some rows unset, and fails.
            self.model = fasttext.train_supervised(str(path), thread=12, verbose=0, **settings)

    def line(self, text: str) -> str:
        return " ".join(self.split(text.lower()))

    def predict(self, texts: list[str]) -> list[str]:
        found, _ = self.model.predict([self.line(text) for text in texts])
        return ["".join(labels).removeprefix("__label__") for labels in found]


def fasttext_score(name: str, train: Texts, test: Texts) -> float:
    models = (FastText(name, train, settings) for settings in FASTTEXT[name])
    return max(test.score(model.predict(test.texts)) for model in models)


def svm_score(name: str, train: Texts, test: Texts) -> float:
    """On tf-idf of words, pairs and n-grams. With Cooking's 735 classes, of words alone."""
    tfidf = partial(TfidfVectorizer, sublinear_tf=True)
    features = tfidf(token_pattern=TOKEN.pattern)
    if name != "cooking":
        pairs = tfidf(token_pattern=TOKEN.pattern, ngram_range=(2, 2))
        ngrams = tfidf(analyzer="char_wb", ngram_range=(2, 5))
        blocks = [("words", features), ("pairs", pairs), ("ngrams", ngrams)]
        features = FeatureUnion(blocks, transformer_weights={"pairs": 0.7})
    vectors = features.fit_transform(train.texts), features.transform(test.texts)
    return linear_score(train, test, *vectors)


def minilm_score(name: str, train: Texts, test: Texts) -> float:
    return linear_score(train, test, minilm.encode(train.texts), minilm.encode(test.texts))


def linear_score(train: Texts, test: Texts, vectors: Any, test_vectors: Any) -> float:
    truth = (binarizer := MultiLabelBinarizer()).fit_transform(train.classes)
    model = OneVsRestClassifier(LinearSVC(dual=True, tol=1e-2)).fit(normalize(vectors), truth)
    best = model.decision_function(normalize(test_vectors)).argmax(axis=1)
    return test.score(binarizer.classes_[best])


def scores(data: Path, cache: Path) -> Table:
    peers = {"fastText, tuned": fasttext_score, "SVM": svm_score, "MiniLM": minilm_score}
    columns = ["Set", "`text_classifier`", *peers, "Our calibration error"]
    table = Table("scores", columns, formats={columns[-1]: "{:.3f}"})
    for name, title in TITLES.items():
        train, test = train_and_test(data, name)
        theirs = [
            cached_score(cache / f"{name}-{peer.__name__}.json", partial(peer, name, train, test))
            if name != LANGUAGES or peer is fasttext_score
            else None
            for peer in peers.values()
        ]
        ours = Ours(train)
        table.add(
            title, test.score(ours.predict(test.texts)), *theirs, ours.calibration_error(test)
        )
    return table


def few_labels(data: Path) -> Table:
    columns = ["Set", "Texts a class", "No encoder", "`cmw_text`", "`cmw_text` taught by MiniLM"]
    table = Table("few_labels", columns)
    for name, count in FEW_LABELS.items():
        train, test = train_and_test(data, name)
        models = (trained_cmw_text(train.texts, teacher=each) for each in (None, minilm.encode))
        encoders = [None, *(model.text_encoder() for model in models)]
        draws = [few_of_each_class(train, count, seed) for seed in range(DRAWS)]
        accuracies = [
            [test.score(Ours(few, encoder=encoder).predict(test.texts)) for few in draws]
            for encoder in encoders
        ]
        table.add(TITLES[name], count, *np.mean(accuracies, axis=1))
    return table


def few_of_each_class(train: Texts, count: int, seed: int) -> Texts:
    classes = np.array(train.classes)[:, 0]
    order = np.random.default_rng(seed).permutation(len(classes))
    rows = np.concatenate([order[classes[order] == name][:count] for name in np.unique(classes)])
    return Texts([train.texts[row] for row in rows], [train.classes[row] for row in rows])


def speed(data: Path, names: list[str], repeats: int) -> Table:
    table = speed_table("speed", "Against fastText")
    Ours(Texts(["a b", "b c"], [["x"], ["y"]])).predict(["a"])  # imports Keras, and compiles
    for name in names:
        train, test = train_and_test(data, name)
        ours, theirs = partial(Ours, train), partial(FastText, name, train, FASTTEXT[name][0])
        jobs = {"ours": partial(timed, ours, test), "fastText": partial(timed, theirs, test)}
        add_speeds(table, TITLES[name], *in_turns(jobs, repeats).values())
    return table


def timed(train: partial[Ours] | partial[FastText], test: Texts) -> Times:
    start = time.process_time()
    model = train()
    training = time.process_time() - start
    model.predict(test.texts[:1])
    sample = test.texts[:: max(1, len(test.texts) // TIMED_ALONE)]
    in_a_batch = processor_seconds(partial(model.predict, test.texts))
    alone = processor_seconds(lambda: [model.predict([text]) for text in sample])
    return {
        "Train": training,
        "A text in a batch": in_a_batch / len(test.texts),
        "A text alone": alone / len(sample),
    }
