"""The models that CMW's benchmarks share. Each is trained once, and kept in a folder."""

import argparse
import time
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any

import cmw_keras as ck
from cmw_keras.cli.inputs import load_vectors
from cmw_keras.models.cmw import CMW


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("corpus", type=Path, help="a corpus with parsed trees")
    parser.add_argument("teacher", type=Path, help="a model or a file of word vectors")
    parser.add_argument("data", type=Path, help="the folder that holds the test sets")
    parser.add_argument("results", type=Path, help="a folder for the trained models")
    parser.add_argument("--epochs", type=int, default=2)


class Models:
    def __init__(self, arguments: argparse.Namespace) -> None:
        self._arguments, self.corpus = arguments, ck.Corpus.open(arguments.corpus)
        arguments.results.mkdir(parents=True, exist_ok=True)

    @cached_property
    def teacher(self) -> ck.WordVectors:
        return load_vectors(self._arguments.teacher)

    def warm_started(self) -> CMW:
        """`cmw_small` after the teacher's stage, and before the paper's objective."""

        def create() -> CMW:
            return ck.create_model("cmw_small", self.corpus, teacher=self.teacher)

        return self._kept("warm-start", create, self.corpus, epochs=0)

    def trained(self, *, taught: bool, corpus: ck.Corpus | None = None) -> CMW:
        """`corpus` has the same text as the usual one, with other trees."""
        corpus, epochs = corpus or self.corpus, self._arguments.epochs
        create = self.warm_started if taught else lambda: ck.create_model("cmw_small", corpus)
        return self._kept(f"{'taught' if taught else 'untaught'}-{epochs}", create, corpus, epochs)

    def _kept(self, name: str, create: Callable[[], Any], corpus: ck.Corpus, epochs: int) -> CMW:
        path = self._arguments.results / f"{name}-{corpus.fingerprint[:8]}.keras"
        if not path.exists():
            model, start = create(), time.process_time()
            model.fit(corpus, epochs=epochs, verbose=2)
            minutes = cpu_minutes(model) + (time.process_time() - start) / 60
            model.assets.extra.notes["cpu_minutes"] = minutes
            model.save(path)
        return ck.load_model(path)


def cpu_minutes(model: CMW) -> float:
    """Of all the model's training, summed over its threads."""
    return model.assets.extra.notes.get("cpu_minutes", 0.0)
