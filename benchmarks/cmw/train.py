"""Trains `cmw_small` with Adam, and saves it for `scores`. The table is named after the file."""

import argparse
import json
from collections.abc import Iterator
from pathlib import Path

import cmw_keras as ck
from benchmarks import Table

HELD_OUT = 0.02
MOST_ROWS = 5


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("corpus", type=Path, help="with trees")
    parser.add_argument("model", type=Path, help="the .keras file to write")
    parser.add_argument("--epochs", type=int, default=1)
    parser.add_argument("--settings", type=json.loads, default={}, help="as a JSON object")
    parser.add_argument("--teacher", type=Path, help="a model whose word vectors it first learns")


def run(arguments: argparse.Namespace) -> Iterator[Table]:
    corpus = ck.Corpus.open(arguments.corpus)
    teacher = arguments.teacher and ck.TextEncoder.load(arguments.teacher).word_vectors()
    model = ck.create_model("cmw_small", corpus, teacher=teacher, **arguments.settings)
    losses = model.fit(
        corpus, epochs=arguments.epochs, validation_split=HELD_OUT, verbose=2
    ).history
    model.save_for_inference(arguments.model)

    formats = dict.fromkeys(["Neighbour loss", "On held-out triples"], "{:.3f}")
    table = Table(arguments.model.stem, ["Epoch", *formats], formats=formats)
    shown = {1, *(arguments.epochs * row // MOST_ROWS for row in range(1, MOST_ROWS + 1))} - {0}
    for epoch in sorted(shown):
        table.add(epoch, losses["neighbor_loss"][epoch - 1], losses["val_neighbor_loss"][epoch - 1])
    yield table
