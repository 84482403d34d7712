"""Changes one thing at a time in `cmw_joint`, and scores the half that chose no setting."""

import argparse
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

import cmw_keras as ck
from benchmarks import Table
from benchmarks.probes import SETS, Probes
from cmw_keras.evaluation import Result, compare_results

TRAINING: dict[str, dict[str, Any]] = {
    "The preset": {},
    "`stems=0`": {"stems": 0},
    "`edges=(4, 6, -3)`": {"edges": (4, 6, -3)},
    "`weight_decay=0`": {"weight_decay": 0},
    "`window=5`": {"window": 5, "negatives": 3},
    '`hierarchy="plain"`': {"hierarchy": "plain"},
    "5 epochs": {"epochs": 5},
}
POSTPROCESSING: dict[str, dict[str, Any]] = {
    "The preset": {},
    "`retrofitting=0`": {"retrofitting": 0},
    '`mixing="sum"`': {"mixing": "sum"},
    "`output_weight=0`": {"output_weight": 0},
    "`whitening=0`": {"whitening": 0},
}


def trained_vectors(corpus: ck.Corpus) -> Iterator[tuple[str, ck.WordVectors]]:
    """No row changes the character model or the stems, so all share them."""
    first = ck.create_model("cmw_joint", corpus, dimension=1)
    first.fit(corpus, epochs=1, steps_per_epoch=1, verbose=0)
    stems = list(first.stems_of(first.vocabulary.words))
    for label, changes in TRAINING.items():
        options = dict(changes)
        epochs = options.pop("epochs", first.recommended_epochs)
        model = ck.create_model("cmw_joint", corpus, **options)
        model.speller.set_weights(first.speller.get_weights())
        model.character_loss.assign(first.character_loss)
        model.assign_stems(stems)
        model.compile(threads=1)  # so that the result is the same on any number of cores
        model.fit(corpus, epochs=epochs, verbose=0)
        yield label, model.word_vectors()


def postprocessed_vectors(path: Path) -> Iterator[tuple[str, ck.WordVectors]]:
    model = ck.load_model(path, compile=False)
    saved = model.settings
    for label, changes in POSTPROCESSING.items():
        model.settings = saved.override(changes)
        yield label, model.word_vectors()


def cell(result: Result, base: Result) -> str:
    """In bold if its paired 95% interval against the preset excludes zero."""
    low, high = (0, 0) if result is base else compare_results(result, base).interval
    return f"**{100 * result.score:.1f}**" if low > 0 or high < 0 else f"{100 * result.score:.1f}"


def table_of(name: str, rows: Mapping[str, dict[str, Result]]) -> Table:
    table, base = Table(name, ["", *SETS, "Mean"]), rows["The preset"]
    for label, results in rows.items():
        mean = 100 * np.mean([result.score for result in results.values()])
        table.add(label, *(cell(results[key], base[key]) for key in SETS), mean)
    return table


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("corpus", help="each change to training is trained on it")
    parser.add_argument("model", type=Path, help="a saved cmw_joint, for the other changes")
    parser.add_argument("data", type=Path, help="the folder that holds similarity/ and analogy/")
    parts = ["postprocessing", "training"]
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)


def run(arguments: argparse.Namespace) -> Iterator[Table]:
    corpus = ck.Corpus.open(arguments.corpus)
    probes = Probes.read(arguments.data, corpus, "other")
    parts = {
        "postprocessing": postprocessed_vectors(arguments.model),
        "training": trained_vectors(corpus),
    }
    for name in arguments.parts:
        yield table_of(name, {label: probes.score(own, SETS) for label, own in parts[name]})
