"""What the benchmark scripts share: their arguments, the test sets, and a folder of results."""

import argparse
import time
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

import cmw_keras as ck
from cmw_keras.evaluation import Benchmark, Result, compare_results, read_benchmark
from cmw_keras.files import atomic_write

TEST_SETS = {
    "WS-353": "similarity/EN-WS-353-ALL.txt",
    "RG": "similarity/EN-RG-65.txt",
    "MC": "similarity/EN-MC-30.txt",
    "SCWS": "similarity/scws-ratings.txt",
    "RW": "similarity/EN-RW-STANFORD.txt",
    "Google": "analogy/questions-words.txt",
    "MSR": "analogy/msr.csv",
}


def add_run_arguments(parser: argparse.ArgumentParser) -> None:
    """The arguments that `Runs` reads."""
    parser.add_argument("corpus", help="from cmw-keras prepare --lowercase --no-punctuation")
    parser.add_argument("data", type=Path, help="the folder that holds similarity/ and analogy/")
    parser.add_argument("results", type=Path, help="a folder for the results of finished runs")
    parser.add_argument("--epochs", type=int, default=5)


@dataclass(frozen=True)
class Run:
    words_per_second: float
    results: dict[str, Result]

    def scores(self, names: list[str]) -> list[str]:
        return [f"{100 * self.results[name].score:.1f}" for name in names]

    def differences(self, other: "Run", names: list[str]) -> list[str]:
        return [difference(self.results[name], other.results[name]) for name in names]


def difference(first: Result, second: Result) -> str:
    """With its paired 95% interval, and in bold if that excludes zero."""
    comparison = compare_results(first, second)
    low, high = (100 * end for end in comparison.interval)
    mark = "**" if low > 0 or high < 0 else ""
    return f"{mark}{100 * comparison.difference:+.1f}{mark} ({low:+.1f}, {high:+.1f})"


class Runs:
    """Trains and scores on one corpus, and keeps each run's outcome on every item."""

    def __init__(self, arguments: argparse.Namespace) -> None:
        self.corpus, self.epochs = ck.Corpus.open(arguments.corpus), arguments.epochs
        self._data, self._results = arguments.data, arguments.results
        self.folder = self.folder_of(self.epochs)

    def folder_of(self, epochs: int) -> Path:
        folder = self._results / f"{self.corpus.fingerprint[:8]}-{epochs}-epochs"
        folder.mkdir(parents=True, exist_ok=True)
        return folder

    @cached_property
    def test_sets(self) -> dict[str, Benchmark]:
        return {name: read_benchmark(self._data / path) for name, path in TEST_SETS.items()}

    def train(
        self,
        preset: str,
        *,
        reuse: bool,
        epochs: int | None = None,
        execution: Mapping[str, Any] = {},
        **overrides: Any,
    ) -> Run:
        """Times all of `fit`: compilation, feeding, and starting the unit vectors.

        `execution` has any arguments for `compile`.
        """
        changes = {**overrides, **execution}
        name = ",".join([preset, *(f"{key}={value}" for key, value in changes.items())])
        name += f",epochs={epochs}" if epochs else ""
        if reuse and self._path(name).exists():
            return self.load(name)
        model, epochs = ck.create_model(preset, self.corpus, **overrides), epochs or self.epochs
        model.compile(**execution)
        start = time.perf_counter()
        model.fit(self.corpus, epochs=epochs, verbose=2)
        return self.record(name, (time.perf_counter() - start) / epochs, model.word_vectors())

    def record(self, name: str, seconds_per_epoch: float, vectors: ck.WordVectors) -> Run:
        arrays: dict[str, Any] = {"words_per_second": self.corpus.num_tokens / seconds_per_epoch}
        for key, test_set in self.test_sets.items():
            result = ck.evaluate(vectors, test_set)
            arrays |= {key: result.outcomes, f"{key} known": result.known}
        with atomic_write(self._path(name)) as scratch:
            np.savez_compressed(scratch, **arrays)
        return self.load(name)

    def load(self, name: str) -> Run:
        with np.load(self._path(name)) as saved:
            results = {}
            for key, test_set in self.test_sets.items():
                method = "spearman" if test_set.kind == "similarity" else "3cosadd"
                results[key] = Result(test_set, method, "skip", saved[key], saved[f"{key} known"])
            return Run(float(saved["words_per_second"]), results)

    def _path(self, name: str) -> Path:
        return self.folder / f"{name}.npz"
