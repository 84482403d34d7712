"""Compares `glove` with its authors' program, on the same counts and for the same epochs.

Build the program from https://github.com/stanfordnlp/GloVe. Only its `glove` step is used.
"""

import argparse
import re
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import joblib
import numpy as np
from scipy import sparse

import cmw_keras as ck
from benchmarks import Table
from benchmarks.seeded_runs import SeededRuns, Seeds, add_seeded_arguments
from cmw_keras.corpus import Vocabulary
from cmw_keras.corpus.cooccurrence import count_by_distance

SHOWN = ["WS-353", "SCWS", "Google", "MSR"]
WINDOW, MIN_COUNT = 5, 5
RECORD = np.dtype([("word", "i4"), ("context", "i4"), ("count", "f8")])  # Ids count from 1.


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_seeded_arguments(parser)
    parser.add_argument("program", type=Path, help="the authors' `glove` executable")
    parser.add_argument("--glove-epochs", type=int, default=25)


def shuffled_cells(corpus: ck.Corpus, vocabulary: Vocabulary) -> np.ndarray:
    """Our counts, in the program's format."""
    bands = count_by_distance(corpus, vocabulary, WINDOW).bands()
    lower = sparse.vstack([band for _, band in bands])
    cells = (lower + sparse.tril(lower, -1).T).tocoo()
    records = np.empty(cells.nnz, RECORD)
    records["word"], records["context"], records["count"] = cells.row + 1, cells.col + 1, cells.data
    return records[np.random.default_rng(0).permutation(len(records))]


def run_program(runs: SeededRuns, program: Path, epochs: int, x_max: float) -> Seeds:
    name = f"authors' glove,dimension={runs.dimension},epochs={epochs},x_max={x_max}"
    if runs.is_finished(name):
        return runs.load_seeds([name])
    vocabulary = Vocabulary.from_corpus(runs.corpus, min_count=MIN_COUNT)
    with tempfile.TemporaryDirectory() as folder:
        shuffled_cells(runs.corpus, vocabulary).tofile(Path(folder, "cells"))
        lines = (f"w{row} {count}\n" for row, count in enumerate(vocabulary.counts))
        Path(folder, "words").write_text("".join(lines))
        options = (
            f"-input-file cells -vocab-file words -save-file vectors -binary 1 -iter {epochs} "
            f"-vector-size {runs.dimension} -x-max {x_max} "
            f"-threads {runs.threads or joblib.cpu_count()}"
        )
        start = time.perf_counter()
        log = subprocess.check_output(
            [program.resolve(), *options.split()], cwd=folder, stderr=subprocess.STDOUT, text=True
        )
        seconds = (time.perf_counter() - start) / epochs
        # Word vectors, then context vectors, each with its bias last.
        tables = np.fromfile(Path(folder, "vectors.bin")).reshape(2, len(vocabulary), -1)
    vectors = ck.WordVectors(vocabulary.words, tables.sum(axis=0)[:, :-1])
    runs.finish(name, seconds, vectors, {"loss": [*map(float, re.findall(r"cost: (\S+)", log))]})
    return runs.load_seeds([name])


def run(arguments: argparse.Namespace) -> Iterator[Table]:
    runs, epochs = SeededRuns(arguments), arguments.glove_epochs
    columns = ["`x_max`", "Model", "Loss", *SHOWN]
    table = Table("scores", columns, formats={"Loss": "{:.4f}"})
    for x_max in (100, 10):
        theirs = run_program(runs, arguments.program, epochs, x_max)
        table.add(x_max, "The authors' program", theirs.losses["loss"], *theirs.scores(SHOWN))
        for rate in (0.05, 0.15):
            ours = runs.repeat("glove", epochs=epochs, x_max=x_max, learning_rate=rate)
            cells = ours.differences(theirs, SHOWN)
            table.add(None, f"`glove` at rate {rate}", ours.losses["loss"], *cells)
    skipgram = runs.repeat("skipgram_plain", output="negative_sampling")
    table.add(None, "`skipgram_plain`", None, *skipgram.scores(SHOWN))
    yield table
