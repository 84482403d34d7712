"""Callbacks for `model.fit`."""

import os
from collections.abc import Iterable, Mapping
from typing import Any

import keras

from cmw_keras.errors import InputError
from cmw_keras.evaluation import Benchmark, Result, evaluate, read_benchmark
from cmw_keras.files import PathLike
from cmw_keras.training.checkpoint import Checkpoint
from cmw_keras.vectors import WordVectors

__all__ = ["Benchmarks", "Checkpoint"]

Source = PathLike | Benchmark


class Benchmarks(keras.callbacks.Callback):
    """Scores the word vectors or stems after each epoch, into the logs and so into `History`.

    Each benchmark adds `<name>` and `<name>_coverage`, both fractions. List this before any
    callback that reads them, such as `EarlyStopping(monitor=name, mode="max")`.

    Args:
        benchmarks: A file, a list of files, or a dict from names to files. They are read at
            once, so a bad one is reported before training.
        **options: For `ck.evaluate`.

    Example:
        history = model.fit(corpus, epochs=5, callbacks=[Benchmarks({"rg": "EN-RG-65.txt"})])
        history.history["rg"]  # 5 scores
    """

    def __init__(
        self, benchmarks: Source | Iterable[Source] | Mapping[str, Source], **options: Any
    ) -> None:
        super().__init__()
        if isinstance(benchmarks, Mapping):
            self.benchmarks = {name: _read(source) for name, source in benchmarks.items()}
        else:
            one = isinstance(benchmarks, str | os.PathLike | Benchmark)
            sources: Any = [benchmarks] if one else benchmarks
            read = [_read(source) for source in sources]
            self.benchmarks = {benchmark.name: benchmark for benchmark in read}
            if len(self.benchmarks) < len(read):
                raise InputError("Two benchmarks have the same name. Name them in a dict.")
        self.options = options

    def on_train_begin(self, logs: Any = None) -> None:
        # Scoring one vector reports a bad option now, not an epoch later.
        for benchmark in self.benchmarks.values():
            self._score(WordVectors(["a"], [[1.0]]), benchmark)

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        kinds = {benchmark.kind for benchmark in self.benchmarks.values()}
        vectors = None if kinds == {"segmentation"} else self.model.word_vectors()
        for name, benchmark in self.benchmarks.items():
            result = self._score(vectors, benchmark)
            logs[name] = result.score
            logs[f"{name}_coverage"] = result.covered / result.total

    def _score(self, vectors: Any, benchmark: Benchmark) -> Result:
        scored = self.model if benchmark.kind == "segmentation" else vectors
        return evaluate(scored, benchmark, **self.options)


def _read(source: Source) -> Benchmark:
    return source if isinstance(source, Benchmark) else read_benchmark(source)
