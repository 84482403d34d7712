"""What the backbones' benchmarks share: models pretrained on Wikipedia, and a way to fine-tune."""

import argparse
import json
import re
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import keras
import numpy as np
import tensorflow as tf
from xopen import xopen

import cmw_keras as ck
from cmw_keras.files import atomic_write
from cmw_keras.models.base import CorpusModel

DIMENSION = 128
PARSED_FILES = "AB/wiki_0[0-4].bz2"  # 0.9M tokens
BATCH_SIZE = 32
WORD_LENGTH = 12  # CMW reads a longer word's first and last 6 characters.
TAGS = ["ADJ", "ADP", "ADV", "AUX", "CCONJ", "DET", "INTJ", "NOUN", "NUM", "PART", "PRON", "PROPN"]
TAGS += ["PUNCT", "SCONJ", "SYM", "VERB", "X"]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("data", type=Path, help="the folder that holds wikipedia/ and the tasks")
    parser.add_argument("results", type=Path, help="a folder for the models and the finished runs")
    parser.add_argument("--parser", default="spacy", help="gives CMW its trees")
    parser.add_argument("--seeds", type=int, default=3)


class Runs:
    """Pretrains each model once and does each run once, and keeps them in a folder."""

    def __init__(self, arguments: argparse.Namespace) -> None:
        self.wikipedia, self.folder = arguments.data / "wikipedia", arguments.results
        self.parser, self.seeds = arguments.parser, range(arguments.seeds)
        self.folder.mkdir(parents=True, exist_ok=True)

    @cached_property
    def cmw_joint(self) -> CorpusModel:
        """On all the articles, with their case and punctuation."""

        def train() -> CorpusModel:
            corpus = ck.Corpus.build(self.wikipedia)
            model = ck.create_model("cmw_joint", corpus, dimension=DIMENSION)
            model.fit(corpus, verbose=2)
            return model

        return self._model("cmw_joint", train)

    @cached_property
    def cmw_small(self) -> CorpusModel:
        """Taught by `cmw_joint`, and then trained for an epoch on some parsed articles."""

        def train() -> CorpusModel:
            files = sorted(self.wikipedia.glob(PARSED_FILES))
            corpus = ck.Corpus.build(files, parser=self.parser, workers=1)
            teacher = self.cmw_joint.word_vectors()
            model = ck.create_model("cmw_small", corpus, dimension=DIMENSION, teacher=teacher)
            model.fit(corpus, epochs=1, verbose=2)
            return model

        return self._model("cmw_small", train)

    @cached_property
    def cmw_text(self) -> CorpusModel:
        """With its defaults, on all the articles in lower case without punctuation."""

        def train() -> CorpusModel:
            corpus = ck.Corpus.build(self.wikipedia, lowercase=True, punctuation=False)
            model = ck.create_model("cmw_text", corpus)
            model.fit(corpus, verbose=2)
            return model

        return self._model("cmw_text", train)

    def scores(self, name: str, compute: Callable[[], list[float]]) -> list[float]:
        """The scores of the run of this name, which is done now unless it was before."""
        path = self.folder / (re.sub(r"[^\w.]+", "-", name) + ".json")
        if not path.exists():
            start, scores = time.process_time(), compute()
            print(
                f"{name}: {np.round(scores, 2)} in {time.process_time() - start:.0f} s", flush=True
            )
            with atomic_write(path) as scratch:
                scratch.write_text(json.dumps(scores))
        return json.loads(path.read_bytes())

    def _model(self, name: str, train: Callable[[], CorpusModel]) -> CorpusModel:
        if not (path := self.folder / f"{name}.keras").exists():
            start = time.process_time()
            train().save_for_inference(path)
            print(f"{name} took {(time.process_time() - start) / 60:.1f} CPU minutes.", flush=True)
        return ck.load_model(path)


def best_on_ladder(ladder: Sequence[float], start: float, score: Callable[[float], float]) -> float:
    """Climbs from `start` to a value that scores no worse than its neighbours on the ladder."""
    place = ladder.index(start)
    while True:
        near = [at for at in (place, place - 1, place + 1) if 0 <= at < len(ladder)]
        if (best := max(near, key=lambda at: score(ladder[at]))) == place:
            return ladder[place]
        place = best


class Batch(NamedTuple):
    inputs: dict[str, np.ndarray]
    labels: np.ndarray
    weights: np.ndarray | None = None


def by_length(lengths: Sequence[int], seed: int) -> Iterator[list[int]]:
    """The places of the texts in each batch. Texts of like length go together, to save padding."""
    ties = np.random.default_rng(seed).random(len(lengths))
    order = np.lexsort([ties, np.array(lengths)]).tolist()
    return (order[first : first + BATCH_SIZE] for first in range(0, len(order), BATCH_SIZE))


def fine_tune(
    model: keras.Model,
    backbone: keras.Model,
    batches: list[Batch],
    *,
    epochs: int,
    head_rate: float,
    backbone_rate: float,
) -> None:
    """Trains with Adam, but a table of words with Adagrad. Both rates fall linearly to 0.

    A `backbone_rate` of 0 freezes the backbone.
    """

    def falling(rate: float) -> keras.optimizers.schedules.LearningRateSchedule:
        return keras.optimizers.schedules.PolynomialDecay(rate, epochs * len(batches), 0.0)

    tables = [layer for layer in backbone.layers if layer.name.endswith("_table")]
    for table in tables:
        table.sparse = True
    optimizer = head = keras.optimizers.Adam(falling(head_rate))
    if backbone_rate:
        rest = (ck.optimizers.Adagrad if tables else keras.optimizers.Adam)(falling(backbone_rate))
        paths = {weight.path for weight in backbone.weights}
        optimizer = keras.optimizers.MultiOptimizer(lambda w: rest if w.path in paths else head)
    else:
        backbone.trainable = False
    model.compile(optimizer, keras.losses.SparseCategoricalCrossentropy(from_logits=True))
    order = [at for _ in range(epochs) for at in np.random.permutation(len(batches))]
    given = [tuple(part for part in batch if part is not None) for batch in batches]
    # With a signature of unknown sizes, Keras traces the step once, and not for several shapes.
    signature = keras.tree.map_structure(
        lambda x: tf.TensorSpec([None] * x.ndim, x.dtype), given[0]
    )
    dataset = tf.data.Dataset.from_generator(
        lambda: (given[at] for at in order), output_signature=signature
    )
    model.fit(dataset, steps_per_epoch=len(order), shuffle=False, verbose=0)


def start_run(seed: int) -> None:
    keras.backend.clear_session()
    keras.utils.set_random_seed(seed)
    # Keras's recurrent layers use a mask and then drop it. The loss has weights in its place.
    warnings.filterwarnings("ignore", ".*does not support masking")


def mean_and_range(scores: Sequence[float]) -> str:
    if len(scores) == 1:
        return f"{scores[0]:.1f}"
    return f"{np.mean(scores):.1f} ({min(scores):.1f} to {max(scores):.1f})"


class Sentence(NamedTuple):
    words: list[str]
    tags: list[int]
    heads: list[int]
    document: int


def ewt_path(data: Path, part: str) -> Path:
    return data / f"treebanks/en_ewt-ud-{part}.conllu.gz"


def read_conllu(path: Path) -> list[Sentence]:
    with xopen(path, encoding="utf-8") as file:
        blocks = file.read().strip().split("\n\n")
    sentences, document = [], 0
    for block in blocks:
        document += "# newdoc" in block
        rows = [row for line in block.split("\n") if (row := line.split("\t"))[0].isdigit()]
        words, tags = [row[1] for row in rows], [TAGS.index(row[3]) for row in rows]
        sentences.append(Sentence(words, tags, [int(row[6]) - 1 for row in rows], document))
    return sentences
