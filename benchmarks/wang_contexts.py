"""Compares `concat` and `recurrent` with skip-gram, CBOW and gensim's concatenating Doc2Vec."""

import argparse
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import joblib
from gensim.models import Doc2Vec

import cmw_keras as ck
from benchmarks import Table
from benchmarks.peers import lines
from benchmarks.seeded_runs import SeededRuns, Seeds, add_seeded_arguments, shown

SHOWN = ["WS-353", "SCWS", "Google", "MSR"]
DOC2VEC_RATE = 0.05
ROWS: list[tuple[str, dict[str, Any]]] = [
    ("cbow_plain", {}),
    ("concat_plain", {}),
    ("concat_paragraph_vector", {}),
    ("concat_joint", {}),
    ("concat_plain", {"dropout": 0}),
    ("concat_plain", {"dropout": 0, "both_sides": True}),
    ("skipgram_plain", {"context": "recurrent"}),
]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_seeded_arguments(parser)


def train_doc2vec(runs: SeededRuns, seed: int) -> str:
    """Gives the name of the run, which has our presets' window, subsampling and negatives."""
    name = f"Doc2Vec,alpha={DOC2VEC_RATE},dimension={runs.dimension},seed={seed}"
    if runs.is_finished(name):
        return name
    with tempfile.TemporaryDirectory() as folder:
        tokens = Path(folder, "tokens.txt")
        with tokens.open("w", encoding="utf-8") as file:
            file.writelines(f"{line}\n" for line in lines(runs.corpus, paragraphs=True))
        start = time.perf_counter()
        model = Doc2Vec(
            corpus_file=str(tokens),
            dm_concat=1,
            vector_size=runs.dimension,
            sample=1e-4,
            alpha=DOC2VEC_RATE,
            epochs=runs.epochs,
            seed=seed,
            workers=runs.threads or joblib.cpu_count(),
        )
    seconds = (time.perf_counter() - start) / runs.epochs
    runs.finish(name, seconds, ck.WordVectors(model.wv.index_to_key, model.wv.vectors), {})
    return name


def run(arguments: argparse.Namespace) -> Iterator[Table]:
    runs = SeededRuns(arguments)
    skipgram = runs.repeat("skipgram_plain", output="negative_sampling")
    table = Table("scores", ["Model", "Settings", *SHOWN])
    table.add("`skipgram_plain`", None, *skipgram.scores(SHOWN))

    def add(model: str, settings: str, own: Seeds) -> None:
        table.add(model, settings, *own.differences(skipgram, SHOWN))

    for preset, settings in ROWS:
        own = runs.repeat(preset, output="negative_sampling", **settings)
        add(f"`{preset}`", shown(settings), own)
    names = [train_doc2vec(runs, seed) for seed in range(runs.seeds)]
    add("gensim's Doc2Vec", "`dm_concat=1`", runs.load_seeds(names))
    yield table
