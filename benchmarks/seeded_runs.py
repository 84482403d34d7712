"""Training a preset with several seeds, and the tables that compare such runs."""

import argparse
import json
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

import cmw_keras as ck
from benchmarks.runs import Runs, add_run_arguments, difference
from cmw_keras.evaluation import Result, mean_result


def add_seeded_arguments(parser: argparse.ArgumentParser) -> None:
    """The arguments that `SeededRuns` reads."""
    add_run_arguments(parser)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--dimension", type=int, default=300)
    parser.add_argument("--threads", type=int, help="of the kernel; by default, all")


def shown(settings: Mapping[str, Any]) -> str:
    return ", ".join(f"`{name}={value!r}`" for name, value in settings.items()).replace("'", '"')


@dataclass(frozen=True)
class Seeds:
    """One model's runs. `results` and `losses`, those of the last epoch, are their means."""

    count: int
    results: dict[str, Result]
    losses: dict[str, float]

    def scores(self, names: Sequence[str]) -> list[float]:
        return [100 * self.results[name].score for name in names]

    def differences(self, other: "Seeds", names: Sequence[str]) -> list[str]:
        return [difference(self.results[name], other.results[name]) for name in names]


class SeededRuns(Runs):
    """Keeps each finished run, so that a later call adds only the missing seeds and rows."""

    def __init__(self, arguments: argparse.Namespace) -> None:
        super().__init__(arguments)
        self.seeds, self.dimension = arguments.seeds, arguments.dimension
        self.threads = arguments.threads

    def repeat(
        self, preset: str, *, seeds: int | None = None, epochs: int | None = None, **settings: Any
    ) -> Seeds:
        settings = {"dimension": self.dimension} | settings
        names = [
            self._finished(preset, epochs or self.epochs, settings | {"seed": seed})
            for seed in range(seeds or self.seeds)
        ]
        return self.load_seeds(names)

    def load_seeds(self, names: Sequence[str]) -> Seeds:
        runs = [self.load(name).results for name in names]
        histories = [json.loads((self.folder / f"{name}.json").read_bytes()) for name in names]
        return Seeds(
            len(names),
            {key: mean_result([run[key] for run in runs]) for key in self.test_sets},
            {key: float(np.mean([own[key][-1] for own in histories])) for key in histories[0]},
        )

    def is_finished(self, name: str) -> bool:
        return (self.folder / f"{name}.json").exists()

    def finish(
        self, name: str, seconds_per_epoch: float, vectors: ck.WordVectors, history: Any
    ) -> None:
        self.record(name, seconds_per_epoch, vectors)
        (self.folder / f"{name}.json").write_text(json.dumps(history))

    def _finished(self, preset: str, epochs: int, settings: dict[str, Any]) -> str:
        """The name of this run, which is trained now unless it was before."""
        options = sorted((settings | {"epochs": epochs}).items())
        name = ",".join([preset, *(f"{key}={value}" for key, value in options)])
        if not self.is_finished(name):
            print(name, flush=True)
            model = ck.create_model(preset, self.corpus, **settings)
            model.compile(threads=self.threads)
            start = time.perf_counter()
            history = model.fit(self.corpus, epochs=epochs, verbose=0).history
            seconds = (time.perf_counter() - start) / epochs
            self.finish(name, seconds, model.word_vectors(), history)
        return name
