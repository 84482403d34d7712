"""Times `PeepholeLSTM` against Keras's LSTM, and `cmw_small` against itself without packing.

    python -m benchmarks cmw_speed corpus.h5

The corpus comes from `cmw-keras prepare`, with trees. Run nothing else meanwhile. Rivals take
turns, and compilation is left out of every time.
"""

import argparse
import json
import statistics
import time
from collections.abc import Callable
from functools import partial
from itertools import islice
from typing import Any

import keras
import numpy as np

import cmw_keras as ck
from benchmarks.runs import print_header, print_row
from cmw_keras.models.cmw import CMW
from cmw_keras.models.cmw.alphabet import BOUNDARY
from cmw_keras.models.cmw.packs import Pack

LSTM_SHAPES = [(96, 32, 128), (16, 64, 128), (64, 64, 256), (128, 32, 300)]  # rows, steps, units
FEATURES = 32
PAIRED_BATCHES = 4
FIT_STEPS = 200


def median_seconds(rivals: list[Callable[[], object]], rounds: int) -> list[float]:
    seconds = np.zeros((1 + rounds, len(rivals)))
    for row in seconds:
        for place, rival in enumerate(rivals):
            start = time.perf_counter()
            rival()
            row[place] = time.perf_counter() - start
    return np.median(seconds[1:], axis=0).tolist()


def lstm_step(layer: type[keras.Layer], rows: int, steps: int, units: int) -> Callable[[], object]:
    model = keras.Sequential([keras.Input((steps, FEATURES)), layer(units, return_sequences=True)])
    model.compile("sgd", loss=lambda _, states: keras.ops.mean(states**2), jit_compile=True)
    inputs = np.random.default_rng(0).normal(size=(rows, steps, FEATURES)).astype("float32")
    return partial(model.train_on_batch, inputs, np.zeros(rows, "float32"))


def time_lstms() -> None:
    print_header("Rows, steps, units", "LSTM, ms", "PeepholeLSTM, ms", "Ratio")
    for shape in LSTM_SHAPES:
        steps = [lstm_step(layer, *shape) for layer in (keras.layers.LSTM, ck.layers.PeepholeLSTM)]
        stock, ours = median_seconds(steps, rounds=40)
        name = ", ".join(map(str, shape))
        print_row(name, f"{1e3 * stock:.1f}", f"{1e3 * ours:.1f}", f"{ours / stock:.2f}")


def unpacked(batch: Pack) -> Pack:
    """The same pack with a row for each token, padded to the longest word, and no spare rows."""
    flat, tokens = batch["characters"].ravel(), int((batch["spellings"] >= 0).sum())
    starts = batch["spellings"][0, :tokens]
    boundaries = np.flatnonzero(flat == BOUNDARY)
    stops = boundaries[np.searchsorted(boundaries, starts)]
    characters = np.zeros((1, tokens, (stops - starts).max() + 2), np.int32)
    for row, start, stop in zip(characters[0], starts, stops, strict=True):
        row[: stop - start + 2] = flat[start - 1 : stop + 1]
    spellings = np.arange(tokens, dtype=np.int32)[None] * characters.shape[2] + 1
    heads = batch["heads"][:, :tokens]
    return batch | {
        "characters": characters,
        "cuts": np.zeros_like(characters),
        "spellings": spellings,
        "heads": heads,
    }


def time_packing(model: CMW, corpus: ck.Corpus) -> None:
    packed = list(islice(model.make_batches(corpus, 0, training=True)[0].epoch(0), PAIRED_BATCHES))
    tokens = sum(int((batch["spellings"] >= 0).sum()) for batch in packed)
    rivals = {"A row for each token": list(map(unpacked, packed)), "Packed": packed}
    model.compile()
    seconds = median_seconds(
        [partial(train_on, model, batches) for batches in rivals.values()], rounds=7
    )
    print_header("Batches, made beforehand", "Tokens/s", "Ratio")
    for name, taken in zip(rivals, seconds, strict=True):
        print_row(name, f"{tokens / taken:,.0f}", f"{seconds[0] / taken:.2f}")


def train_on(model: CMW, batches: list[Pack]) -> None:
    for batch in batches:
        model.train_on_batch(batch)


def time_fit(model: CMW, corpus: ck.Corpus) -> None:
    """Includes making the batches. The first of four short epochs is for compilation."""
    batches, _ = model.make_batches(corpus, 0, training=True)
    shapes, tokens = set(), []
    for epoch in range(4):
        tokens.append(0)
        for batch in islice(batches.epoch(epoch), FIT_STEPS):
            shapes.add(batch["characters"].shape)
            tokens[-1] += int((batch["spellings"] >= 0).sum())
    ends: list[float] = []
    clock = keras.callbacks.LambdaCallback(on_epoch_end=lambda *_: ends.append(time.perf_counter()))
    model.fit(corpus, epochs=4, steps_per_epoch=FIT_STEPS, callbacks=[clock], verbose=0)
    rate = statistics.median(tokens[1:] / np.diff(ends))
    print(f"\nfit: {rate:,.0f} tokens/s; {len(shapes)} shapes in {4 * FIT_STEPS} steps or fewer")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus")
    parser.add_argument("--options", type=json.loads, default={}, help="settings, as JSON")
    arguments = parser.parse_args()
    corpus = ck.Corpus.open(arguments.corpus)
    create: Any = partial(ck.create_model, "cmw_small", corpus, **arguments.options)
    time_lstms()
    time_packing(create(), corpus)
    time_fit(create(), corpus)


if __name__ == "__main__":
    main()
