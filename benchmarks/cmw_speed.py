"""Times a CMW preset on the fused kernel and on the Keras graph, and `PeepholeLSTM` against LSTM.

Run nothing else meanwhile. Compilation is left out of every time.
"""

import argparse
import json
import os
import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from typing import Any

# The graph is faster with this allocator, which must be chosen before TensorFlow is imported.
os.environ.setdefault("TF_CPU_ALLOCATOR_USE_BFC", "true")

import keras
import numpy as np

import cmw_keras as ck
from benchmarks import Table
from cmw_keras.models.cmw.triples import Triples

PATHS: dict[str, dict[str, Any]] = {
    "Keras graph": {"fused": False},
    "Fused kernel": {"fused": True},
    "Fused kernel, one thread": {"fused": True, "threads": 1},
}
VALIDATION_TRIPLES = 1024
LSTM_SHAPES = [(96, 32, 128), (16, 64, 128), (64, 64, 256), (128, 32, 300)]  # rows, steps, units
FEATURES = 32


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("corpus", help="a corpus with trees")
    parser.add_argument("--preset", default="cmw_small")
    parser.add_argument("--steps", type=int, default=1000, help="of training, on each path")
    parser.add_argument("--options", type=json.loads, default={}, help="settings, as JSON")
    parser.add_argument("--only", choices=["training", "lstm"])


def run(arguments: argparse.Namespace) -> Iterator[Table]:
    if arguments.only != "lstm":
        corpus = ck.Corpus.open(arguments.corpus)
        yield time_training(arguments.preset, corpus, arguments.steps, arguments.options)
    if arguments.only != "training":
        yield time_lstms()


def time_training(preset: str, corpus: ck.Corpus, steps: int, options: dict[str, Any]) -> Table:
    """Each path trains on the same minibatches, and is scored on the same held-out ones."""
    scorer = ck.create_model(preset, corpus, **options)
    split = max(1 - steps * scorer.settings.batch_size / len(Triples(corpus)), 0.2)
    training, held_out = scorer.make_batches(corpus, split, training=False)
    tokens = np.mean([(batch["spellings"] >= 0).sum() for batch in training.epoch(0)])
    scored = list(islice(held_out.epoch(0), VALIDATION_TRIPLES // scorer.settings.batch_size))

    losses = "Validation loss", "Its neighbour loss"
    table = Table(preset, ["Path", "Triples/s", "Tokens/s", "Ratio", *losses])
    table.formats = dict.fromkeys(["Triples/s", "Tokens/s"], "{:,.0f}") | {"Ratio": "{:.2f}"}
    table.formats |= dict.fromkeys(losses, "{:.4f}")
    rates = []
    for name, execution in PATHS.items():
        model = ck.create_model(preset, corpus, **options)
        model.compile(**execution)
        rates.append(1 / step_seconds(model, corpus, split))
        scorer.set_weights(model.get_weights())
        logs = [scorer.test_on_batch(batch, return_dict=True) for batch in scored]
        means = (np.mean([one[key] for one in logs]) for key in ("loss", "neighbor_loss"))
        speeds = rates[-1] * model.settings.batch_size, rates[-1] * tokens
        table.add(name, *speeds, rates[-1] / rates[0], *means)
    return table


def step_seconds(model: Any, corpus: ck.Corpus, split: float) -> float:
    """The median over an epoch of `fit`, which also makes the minibatches."""
    ends = []
    clock = keras.callbacks.LambdaCallback(
        on_train_batch_end=lambda *_, **__: ends.append(
            (int(model.optimizer.iterations), time.perf_counter())
        )
    )
    model.fit(
        corpus, epochs=1, validation_split=split, validation_freq=[], callbacks=[clock], verbose=0
    )
    steps, seconds = np.diff(ends, axis=0).T
    return float(np.median(seconds / steps))


def time_lstms() -> Table:
    """One step forward and backward on the Keras graph. The two layers take turns."""
    times = ["`keras.layers.LSTM`", "`PeepholeLSTM`"]
    table = Table("lstm", ["Rows, steps, units", *times, "Ratio"])
    table.formats = dict.fromkeys(times, "{:.1f} ms") | {"Ratio": "{:.2f}"}
    for shape in LSTM_SHAPES:
        steps = [lstm_step(layer, *shape) for layer in (keras.layers.LSTM, ck.layers.PeepholeLSTM)]
        seconds = [[timed(step) for step in steps] for _ in range(41)]
        stock, ours = np.median(seconds[1:], axis=0)
        table.add(", ".join(map(str, shape)), 1e3 * stock, 1e3 * ours, ours / stock)
    return table


def lstm_step(layer: type[keras.Layer], rows: int, steps: int, units: int) -> Callable[[], object]:
    model = keras.Sequential([keras.Input((steps, FEATURES)), layer(units, return_sequences=True)])
    model.compile("sgd", loss=lambda _, states: keras.ops.mean(states**2), jit_compile=True)
    inputs = np.random.default_rng(0).normal(size=(rows, steps, FEATURES)).astype("float32")
    return partial(model.train_on_batch, inputs, np.zeros(rows, "float32"))


def timed(function: Callable[[], object]) -> float:
    start = time.perf_counter()
    function()
    return time.perf_counter() - start
