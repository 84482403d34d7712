"""Trains `cmw_shakespeare` as published, with each optimizer: Figure 10, and generated text."""

import argparse
import math
import multiprocessing
import os
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import NamedTuple

from matplotlib.figure import Figure

import cmw_keras as ck
from benchmarks import Table
from benchmarks.cmw.paper import NEW_WORDS
from benchmarks.common.gpu import SHARED_GPU

OPTIMIZERS = {"sgd": "SGD", "adagrad": "Adagrad", "adadelta": "Adadelta"}
LOSSES = {"neighbor": "Neighbour words", "character": "Characters", "text": "Running text"}
ROUND_STEPS = 250  # between validations
CONVERGED_STEPS = 1000  # by which the paper has every optimizer converge
VALIDATION_TRIPLES = 1024
BLOCK_PARAGRAPHS, HELD_OUT_EVERY = 200, 20
TEMPERATURES = 0.5, 1.0


class Outcome(NamedTuple):
    """The losses by round, bits a held-out character, and new words by temperature."""

    history: dict[str, list[float]]
    bits: float
    new_shares: list[float]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("corpus", type=Path, help="with trees, case and punctuation")
    parser.add_argument("figure", type=Path, help="the picture to write")
    parser.add_argument(
        "--steps", type=int, nargs=3, default=[5000] * 3, help="of SGD, Adagrad and Adadelta"
    )
    parser.add_argument("--jobs", type=int, default=1, help="models to train at once")


def run(arguments: argparse.Namespace) -> Iterator[Table]:
    os.environ.update(SHARED_GPU)
    with ProcessPoolExecutor(arguments.jobs, multiprocessing.get_context("spawn")) as pool:
        results = pool.map(partial(train, arguments.corpus), OPTIMIZERS, arguments.steps)
        outcomes = dict(zip(OPTIMIZERS.values(), results, strict=True))
    yield losses_table(outcomes)
    yield generation_table(outcomes)
    curves(outcomes).savefig(arguments.figure, dpi=110)


def train(path: Path, optimizer: str, steps: int) -> Outcome:
    training, held_out = hold_out_blocks(ck.Corpus.open(path))
    model = ck.create_model("cmw_shakespeare", training, optimizer=optimizer)
    history = model.fit(
        training,
        epochs=math.ceil(steps / ROUND_STEPS),
        steps_per_epoch=ROUND_STEPS,
        validation_split=0.2,
        validation_steps=VALIDATION_TRIPLES // model.settings.batch_size,
        verbose=2,
    )
    samples = [model.generate_from(training, temperature=one) for one in TEMPERATURES]
    print(f"{optimizer} at {TEMPERATURES[0]}: {samples[0].texts[0]}", flush=True)
    bits = model.bits_per_character(held_out)
    return Outcome(history.history, bits, [one.new_share for one in samples])


def hold_out_blocks(corpus: ck.Corpus) -> tuple[ck.Corpus, ck.Corpus]:
    """Sets every 20th block of 200 paragraphs aside. The rest keeps its trees."""
    passage = corpus.read(range(corpus.num_sentences))
    assert passage.heads is not None
    training: list[list[str]] = []
    held_out: list[list[str]] = []
    trees, paragraphs = {}, passage.paragraphs.tolist()
    for row, words in enumerate(corpus.sentences()):
        start, stop = passage.offsets[row : row + 2]
        trees[tuple(words)] = passage.heads[start:stop].tolist()
        block = paragraphs[row] // BLOCK_PARAGRAPHS + 1
        side = training if block % HELD_OUT_EVERY else held_out
        side.append(words)
        if paragraphs[row + 1 : row + 2] != [paragraphs[row]]:
            side.append([])  # ends the paragraph

    def known_trees(sentences: list[list[str]]) -> list[list[int]]:
        return [trees[tuple(words)] for words in sentences]

    return ck.Corpus.from_sentences(training, parser=known_trees), ck.Corpus.from_sentences(
        held_out
    )


def losses_table(outcomes: dict[str, Outcome]) -> Table:
    formats = dict.fromkeys(LOSSES.values(), "{:.3f}")
    table = Table("optimizers", ["Optimizer", "Steps", *formats], formats=formats)
    for name, outcome in outcomes.items():
        last = len(outcome.history["loss"])
        for rounds in sorted({1, min(CONVERGED_STEPS // ROUND_STEPS, last), last}):
            losses = (outcome.history[f"val_{part}_loss"][rounds - 1] for part in LOSSES)
            table.add(name, rounds * ROUND_STEPS, *losses)
    return table


def generation_table(outcomes: dict[str, Outcome]) -> Table:
    shares = [f"New words at temperature {one}" for one in TEMPERATURES]
    formats = {"Bits a character": "{:.2f}"} | dict.fromkeys([*shares, "In the paper"], "{:.1%}")
    table = Table("generation", ["Optimizer", *formats], formats=formats)
    for name, outcome in outcomes.items():
        published = NEW_WORDS["Shakespeare"] if name == "SGD" else None
        table.add(name, outcome.bits, *outcome.new_shares, published)
    return table


def curves(outcomes: dict[str, Outcome]) -> Figure:
    figure = Figure(figsize=(11, 3.4), layout="constrained")
    for axes, (part, title) in zip(figure.subplots(1, 3), LOSSES.items(), strict=True):
        for colour, (name, outcome) in enumerate(outcomes.items()):
            for prefix, style, side in ("", ":", "training"), ("val_", "-", "validation"):
                losses = outcome.history[f"{prefix}{part}_loss"]
                steps = [ROUND_STEPS * (done + 1) for done in range(len(losses))]
                axes.plot(steps, losses, f"C{colour}{style}", label=f"{name}, {side}")
        axes.set(xlabel="Steps", ylabel="Cross entropy, nats", title=title)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside right center", frameon=False)
    return figure
