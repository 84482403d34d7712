"""The kernel in one process and in several on this machine: speed, traffic and scores.

They run JAX's distributed runtime on loopback. Each has one thread, and on Linux one core to
itself, so give no more processes than there are cores, and run it on an idle machine.

--unconnected measures the most that this machine allows, which is well under 2 if two cores are
threads of one: each process trains a model of its own, and one alone takes turns with them all.
"""

import argparse
import multiprocessing
import os
import socket
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple
from unittest import mock

import numpy as np

import cmw_keras as ck
from benchmarks import Table
from benchmarks.runs import TEST_SETS, difference
from cmw_keras.evaluation import Result
from cmw_keras.kernels.word2vec.merging import Merger, Processes

SETS = ["WS-353", "SCWS", "RW", "Google", "MSR"]
TURNS, TURN_SECONDS = 3, 2.0
ANALOGY_WORDS = 30_000  # the commonest, as in word2vec's own test


class Metered(Processes):
    """Counts the bytes that one process sends, padding included."""

    def __init__(self, inner: Processes) -> None:
        self._inner, self.count, self.ranks, self.sent = inner, inner.count, inner.ranks, 0

    def exchange(self, sent: Sequence[Sequence[np.ndarray]]) -> list[list[np.ndarray]]:
        self.sent += sent[0][0].nbytes * (self.count - 1)
        return self._inner.exchange(sent)


class Trained(NamedTuple):
    seconds: float
    merges: int
    megabytes: float
    words: list[str]
    matrix: np.ndarray


def add_training_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("corpus", help="from cmw-keras prepare --lowercase --no-punctuation")
    parser.add_argument("data", type=Path, help="the folder that holds similarity/ and analogy/")
    parser.add_argument("--preset", default="skipgram_plain")
    parser.add_argument("--output", default="negative_sampling")
    parser.add_argument("--dimension", type=int, default=300)
    parser.add_argument("--epochs", type=int, default=5)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_training_arguments(parser)
    parser.add_argument("--processes", type=int, nargs="+", default=[2])
    parser.add_argument("--interval", type=int, help="compile's merge_interval")
    parser.add_argument("--unconnected", action="store_true")


def train(
    given: argparse.Namespace, processes: Processes, interval: int | None, seed: int = 0
) -> Trained:
    """Times all of `fit`."""
    corpus, metered = ck.Corpus.open(given.corpus), Metered(processes)
    options = {"output": given.output, "dimension": given.dimension, "seed": seed}
    model = ck.create_model(given.preset, corpus, **options)
    model.compile(fused=True, threads=1, merge_interval=interval)
    merges, merge = [], Merger.merge

    def counted(*arguments: Any) -> None:
        merges.append(1)
        merge(*arguments)

    with (
        mock.patch("cmw_keras.backend.process_group", lambda: metered),
        mock.patch.object(Merger, "merge", counted),
    ):
        start = time.perf_counter()
        model.fit(corpus, epochs=given.epochs, verbose=0)
        seconds = time.perf_counter() - start
    vectors = model.word_vectors()
    return Trained(seconds, len(merges), metered.sent / 1e6, list(vectors.words), vectors.matrix)


def scores(trained: Trained, data: Path) -> list[Result]:
    found = []
    for name in SETS:
        rows = slice(ANALOGY_WORDS if TEST_SETS[name].startswith("analogy") else None)
        vectors = ck.WordVectors(trained.words[rows], trained.matrix[rows])
        found.append(ck.evaluate(vectors, data / TEST_SETS[name]))
    return found


def score_cells(results: list[Result], alone: list[Result]) -> list[Any]:
    """One process's scores, or the differences from those."""
    if results is alone:
        return [100 * result.score for result in alone]
    return list(map(difference, results, alone))


def take_a_core(rank: int) -> None:
    if hasattr(os, "sched_setaffinity"):
        cores = sorted(os.sched_getaffinity(0))
        os.sched_setaffinity(0, [cores[rank % len(cores)]])


def in_processes(job: Callable[..., Any], count: int) -> list[Any]:
    """Calls `job(rank)` in each of so many new processes."""
    variables = {"KERAS_BACKEND": "jax", "JAX_PLATFORMS": "cpu", "OPENBLAS_NUM_THREADS": "1"}
    with (
        mock.patch.dict(os.environ, variables),
        ProcessPoolExecutor(count, multiprocessing.get_context("spawn")) as pool,
    ):
        return list(pool.map(job, range(count)))


def as_process(given: argparse.Namespace, address: str, count: int, rank: int) -> Trained | None:
    take_a_core(rank)
    import jax

    if count > 1:
        jax.distributed.initialize(address, count, rank, coordinator_bind_address=address)
    import keras

    from cmw_keras import backend

    tiny = ck.Corpus.from_sentences([list("abcdefg")] * 50)
    ck.create_model("skipgram_plain", tiny, subsample=0).fit(
        tiny, epochs=1, verbose=0
    )  # loads the kernel
    with keras.distribution.DataParallel().scope() if count > 1 else nullcontext():
        trained = train(given, backend.process_group(), given.interval)
    jax.distributed.shutdown()
    return trained if rank == 0 else None


def connected(given: argparse.Namespace, count: int) -> Trained:
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    return in_processes(partial(as_process, given, address, count), count)[0]


def by_turns(given: argparse.Namespace, barrier: Any, rank: int) -> list[float]:
    """Batches a second in each turn. In every other turn, only the first process trains."""
    take_a_core(rank)
    from benchmarks.stopwatch import Stopwatch

    corpus, speeds = ck.Corpus.open(given.corpus), []
    model = ck.create_model(given.preset, corpus, output=given.output, dimension=given.dimension)
    model.compile(fused=True, threads=1)
    for turn in range(2 * TURNS):
        barrier.wait()
        if rank and turn % 2 == 0:
            speeds.append(0.0)
            continue
        model.fit(corpus, epochs=1, callbacks=[watch := Stopwatch(TURN_SECONDS)], verbose=0)
        speeds.append((len(watch.ends) - 1) / (watch.ends[-1] - watch.ends[0]))
    return speeds


def unconnected(given: argparse.Namespace) -> Table:
    formats = {f"Speed-up, turn {turn + 1}": "{:.2f}" for turn in range(TURNS)}
    table = Table("unconnected", ["Processes", *formats], formats=formats)
    with multiprocessing.Manager() as manager:
        for count in given.processes:
            job = partial(by_turns, given, manager.Barrier(count))
            totals = np.sum(in_processes(job, count), axis=0)
            table.add(count, *totals[1::2] / totals[::2])
    return table


def run(arguments: argparse.Namespace) -> Iterator[Table]:
    if arguments.unconnected:
        yield unconnected(arguments)
        return
    tokens = ck.Corpus.open(arguments.corpus).num_tokens * arguments.epochs
    runs = {count: connected(arguments, count) for count in [1, *arguments.processes]}
    formats = {"Words/s": "{:,.0f}", "Speed-up": "{:.2f}", "MB sent by each": "{:,.0f}"}
    table = Table("speed", ["Processes", "Seconds", "Merges", *formats], formats=formats)
    for count, own in runs.items():
        speeds = tokens / own.seconds, runs[1].seconds / own.seconds
        table.add(count, own.seconds, own.merges, *speeds, own.megabytes)
    yield table
    results = {count: scores(own, arguments.data) for count, own in runs.items()}
    table = Table("scores", ["Processes", *SETS])
    for count, own_results in results.items():
        table.add(count, *score_cells(own_results, results[1]))
    yield table
