"""Checks every family on this machine's GPU against the CPU, and measures its speed.

`families`: each model trains on its first batches twice, on the GPU and in a process that cannot
see it. The command fails if their losses differ by more than the tolerance. Then a whole `fit` is
timed, with the graph compiled. Several models compile at once, but each is timed alone. The table
is printed and saved after every row, so an interrupted run keeps what it has.

`scores`: a first `fit` with the defaults, on the GPU and on two threads of the CPU's kernel.

With no GPU, both sides run on the CPU.
"""

import argparse
import multiprocessing
import os
import time
from collections.abc import Iterator
from concurrent.futures import Executor, ProcessPoolExecutor
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import joblib
import numpy as np

import cmw_keras as ck
from benchmarks import Table
from benchmarks.common.cells import difference, span
from benchmarks.common.data import add_corpus_argument, add_data_argument, known_only, word_sets
from benchmarks.common.gpu import NO_GPU, SHARED_GPU
from cmw_keras.evaluation import Result

OPTIMIZERS = "sgd", "adagrad", "adadelta"
SETS = "WS-353", "RW", "SimLex", "Google", "MSR"
COMPARED_BATCHES = 2
KERNEL_THREADS = 2


class Row(NamedTuple):
    """A preset with some settings, and the length of its timed `fit`."""

    preset: str
    settings: tuple[tuple[str, str], ...] = ()
    epochs: int = 5
    steps_per_epoch: int | None = None

    @property
    def name(self) -> str:
        return ", ".join([f"`{self.preset}`", *(value for _, value in self.settings)])


NEGATIVES = ("output", "negative_sampling")
SKIPGRAM, CMW_JOINT = Row("skipgram_plain", (NEGATIVES,)), Row("cmw_joint", epochs=12)
ROWS = [
    SKIPGRAM,
    Row("skipgram_joint", epochs=2),
    Row("cbow_joint", (("output", "nce"), ("optimizer", "adadelta")), epochs=2),
    Row("concat_joint", (NEGATIVES,), epochs=1),
    CMW_JOINT,
    Row("cmw_text", epochs=2),
    Row("glove", epochs=2),
    Row("cmw_small", (), 1, 300),
    *(Row("cmw_shakespeare", (("optimizer", name),), 1, 200) for name in OPTIMIZERS),
    *(Row("cmw_wikipedia", (("optimizer", name),), 1, 200) for name in OPTIMIZERS),
]
NEED_TREES = "cmw_small", "cmw_shakespeare", "cmw_wikipedia"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    presets = list(dict.fromkeys(row.preset for row in ROWS))
    add_corpus_argument(parser)
    parser.add_argument("parsed", type=Path, help="a corpus with trees, for CMW")
    add_data_argument(parser)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--presets", nargs="+", choices=presets, default=presets)
    parser.add_argument("--tolerance", type=float, default=0.01, help="as a share of a loss")
    parser.add_argument("--repeats", type=int, default=2, help="of each timing")
    jobs = max(1, joblib.cpu_count() // 2)
    parser.add_argument("--jobs", type=int, default=jobs, help="models that compile at once")


def run(arguments: argparse.Namespace) -> Iterator[Table]:
    for name in arguments.parts:
        yield from PARTS[name](arguments)


def new_process(variables: dict[str, str]) -> Executor:
    context = multiprocessing.get_context("spawn")
    return ProcessPoolExecutor(1, context, initializer=set_variables, initargs=(variables,))


def set_variables(variables: dict[str, str]) -> None:
    os.environ.update(variables)


# Families


def families(arguments: argparse.Namespace) -> Iterator[Table]:
    formats = {"Loss": "{:.4f}", "Difference from the CPU's": "{:.3%}"}
    table = Table("families", ["Preset", *formats, "Million words/s"], formats=formats)
    rows, failed = [row for row in ROWS if row.preset in arguments.presets], []
    for first in range(0, len(rows), arguments.jobs):
        with ExitStack() as stack:
            group = rows[first : first + arguments.jobs]
            paths = [
                arguments.parsed if r.preset in NEED_TREES else arguments.corpus for r in group
            ]
            gpus = [stack.enter_context(new_process(SHARED_GPU)) for _ in group]
            with joblib.Parallel(len(group), prefer="threads") as parallel:
                losses = parallel(map(joblib.delayed(both_losses), gpus, group, paths))
            for gpu, row, path, (found, expected) in zip(gpus, group, paths, losses, strict=True):
                largest = np.abs(np.divide(found, expected) - 1).max()
                if not largest <= arguments.tolerance:
                    failed.append(row.name)
                speeds = gpu.submit(words_per_second, row, path, arguments.repeats).result()
                shown = span(np.divide(speeds, 1e6), "{:.0f}" if min(speeds) > 1e7 else "{:.2f}")
                table.add(row.name, found[-1], largest, shown)
                yield table
    if failed:
        raise SystemExit(f"These differ from the CPU's losses: {'; '.join(failed)}.")


def both_losses(gpu: Executor, row: Row, path: Path) -> tuple[list[float], list[float]]:
    with new_process(NO_GPU) as cpu:
        settings = gpu.submit(settings_for_same_steps, row, path).result()
        found = gpu.submit(first_losses, row, path)
        expected = cpu.submit(first_losses, row._replace(settings=settings), path)
        return found.result(), expected.result()


@cache
def created(row: Row, path: Path) -> tuple[Any, ck.Corpus]:
    """The one model of this process."""
    corpus = ck.Corpus.open(path)
    model = ck.create_model(row.preset, corpus, **dict(row.settings))
    model.compile(fused=False)
    return model, corpus


def settings_for_same_steps(row: Row, path: Path) -> tuple[tuple[str, Any], ...]:
    """The settings that give this device's steps on any other."""
    model, _ = created(row, path)
    settings = {name: getattr(model.settings, name) for name in model.settings.to_dict()}
    if hasattr(model, "plan_steps"):
        settings["tokens_per_step"] = model.plan_steps().tokens
    return tuple(settings.items())


def first_losses(row: Row, path: Path) -> list[float]:
    import keras  # only now that the process's variables are set

    (model, corpus), losses = created(row, path), []
    record = keras.callbacks.LambdaCallback(
        on_train_batch_end=lambda batch, logs: losses.append(float(logs["loss"]))
    )
    model.fit(corpus, epochs=1, steps_per_epoch=COMPARED_BATCHES, callbacks=[record], verbose=0)
    return losses


def words_per_second(row: Row, path: Path, repeats: int) -> list[float]:
    """Over each whole call of `fit`. CMW counts the words of each triple's middle sentence."""
    model, corpus = created(row, path)
    words = row.epochs * corpus.num_tokens
    if row.steps_per_epoch:
        batches, _ = model.make_batches(corpus, 0.0, training=False)
        words = row.epochs * batches.words * min(1, row.steps_per_epoch / batches.count)
    speeds = []
    for _ in range(repeats):
        start = time.perf_counter()
        model.fit(corpus, epochs=row.epochs, steps_per_epoch=row.steps_per_epoch, verbose=0)
        speeds.append(words / (time.perf_counter() - start))
    return speeds


# Scores


def scores(arguments: argparse.Namespace) -> Iterator[Table]:
    formats = {"Seconds": "{:.0f}", "Million words/s": "{:.1f}"}
    table = Table("scores", ["Preset", "Device", *formats, *SETS], formats=formats)
    rows = [row for row in (SKIPGRAM, CMW_JOINT) if row.preset in arguments.presets]
    inputs = arguments.corpus, arguments.data
    with ExitStack() as stack:
        cpus = [stack.enter_context(new_process(NO_GPU)) for _ in rows]
        pending = [cpu.submit(first_fit, row, *inputs) for cpu, row in zip(cpus, rows, strict=True)]
        on_gpu = []
        for row in rows:
            with new_process(SHARED_GPU) as gpu:
                on_gpu.append(gpu.submit(first_fit, row, *inputs).result())
        for row, future, (*times, results) in zip(rows, pending, on_gpu, strict=True):
            *cpu_times, expected = future.result()
            kernel = f"{KERNEL_THREADS} CPU threads"
            table.add(row.name, kernel, *cpu_times, *(100 * one.score for one in expected))
            table.add(None, "GPU", *times, *map(difference, results, expected))
            yield table


def first_fit(row: Row, path: Path, data: Path) -> tuple[float, float, list[Result]]:
    """The seconds of all of `fit`, the million words/s of its later epochs, and the scores."""
    import keras

    corpus, ends = ck.Corpus.open(path), []
    model = ck.create_model(row.preset, corpus, **dict(row.settings))
    model.compile(threads=KERNEL_THREADS)
    clock = keras.callbacks.LambdaCallback(on_epoch_end=lambda *_: ends.append(time.perf_counter()))
    start = time.perf_counter()
    model.fit(corpus, callbacks=[clock], verbose=0)
    seconds = time.perf_counter() - start
    known = known_only(model.word_vectors())
    results = [ck.evaluate(known, one) for one in word_sets(data, SETS).values()]
    return seconds, corpus.num_tokens / np.diff(ends).mean() / 1e6, results


PARTS = {"families": families, "scores": scores}
