"""Trains `cmw_small` with Adam, and saves it for `scores`. It prints its losses, and no table."""

import argparse
import json
from collections.abc import Iterator
from pathlib import Path

import cmw_keras as ck
from benchmarks import Table

HELD_OUT = 0.02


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
    model.fit(corpus, epochs=arguments.epochs, validation_split=HELD_OUT, verbose=2)
    model.save_for_inference(arguments.model)
    return iter(())
