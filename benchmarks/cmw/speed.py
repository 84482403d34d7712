"""Times CMW on its CPU kernel and on the Keras graph. Run nothing else meanwhile."""

import argparse
import os
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

import cmw_keras as ck
from benchmarks import Table
from benchmarks.common.cells import span

STEPS = {"cmw_shakespeare": 12, "cmw_small": 96}
KERNELS = {"Kernel": None, "Kernel, one thread": 1}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("corpus", type=Path, help="with trees")
    parser.add_argument("--repeats", type=int, default=2, help="of each timing")


def run(arguments: argparse.Namespace) -> Iterator[Table]:
    os.environ.setdefault("TF_CPU_ALLOCATOR_USE_BFC", "true")  # The graph is faster with it.
    corpus = ck.Corpus.open(arguments.corpus)
    formats = {"Loss": "{:.4f}"}
    table = Table("speed", ["Preset", "Path", "Triples/s", "Ratio", *formats], formats=formats)
    for preset, steps in STEPS.items():
        graph, loss = rates(preset, corpus, steps, arguments.repeats, fused=False)
        table.add(f"`{preset}`", "Keras graph", span(graph, "{:,.0f}"), None, loss)
        for name, threads in KERNELS.items():
            kernel, loss = rates(preset, corpus, steps, arguments.repeats, threads=threads)
            ratios = (ours / theirs for ours, theirs in zip(kernel, graph, strict=True))
            table.add(None, name, span(kernel, "{:,.0f}"), span(ratios), loss)
    yield table


def rates(
    preset: str, corpus: ck.Corpus, steps: int, repeats: int, **execution: Any
) -> tuple[list[float], float]:
    """Each short epoch's triples a second, and the last loss. The median leaves out compiling."""
    import keras  # only now that the allocator is chosen

    model, found = ck.create_model(preset, corpus), []
    ends: list[float] = []

    def note_rate(*_: Any) -> None:
        found.append(model.settings.batch_size / float(np.median(np.diff(ends))))
        ends.clear()

    clock = keras.callbacks.LambdaCallback(
        on_train_batch_end=lambda *_, **__: ends.append(time.perf_counter()), on_epoch_end=note_rate
    )
    model.compile(**execution)
    history = model.fit(corpus, epochs=repeats, steps_per_epoch=steps, callbacks=[clock], verbose=0)
    return found, history.history["loss"][-1]
