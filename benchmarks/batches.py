"""How fast one core makes the Keras graph's batches, at a GPU's step size.

Speeds are the corpus's words for each second of processor time, reading included. With several
processes, it makes the first one's share, and counts the words of them all.
"""

import argparse
import time
from collections.abc import Iterator
from typing import Any
from unittest import mock

import numpy as np

import cmw_keras as ck
from benchmarks import Table
from cmw_keras.models.joint.steps import GPU_STEP_TOKENS
from cmw_keras.training.replicas import Share

ROWS = [
    ("skipgram_plain", "negative_sampling"),
    ("skipgram_plain", "hierarchical_softmax"),
    ("skipgram_joint", "negative_sampling"),
    ("skipgram_joint", "hierarchical_softmax"),
]
PROCESSES = (1, 2, 8)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("corpus", help="from cmw-keras prepare --lowercase --no-punctuation")


def words_per_second(model: Any, corpus: ck.Corpus, processes: int) -> float:
    first = mock.Mock(count=processes, ranks=[0], gather_numbers=np.array)
    with mock.patch("cmw_keras.backend.process_group", lambda: first):
        batches, _ = model.make_batches(corpus, 0.0, training=True)
    start = time.process_time()
    for _ in batches.shares(0, 0, Share(processes, range(1))):
        pass
    return batches.words / (time.process_time() - start)


def run(arguments: argparse.Namespace) -> Iterator[Table]:
    corpus = ck.Corpus.open(arguments.corpus)
    formats = {f"{count} process{'es' * (count > 1)}": "{:,.0f}M" for count in PROCESSES}
    table = Table("speed", ["Preset", "Output", *formats], formats=formats)
    for preset, output in ROWS:
        options = {"output": output, "tokens_per_step": GPU_STEP_TOKENS}
        model = ck.create_model(preset, corpus, **options)
        speeds = (words_per_second(model, corpus, count) / 1e6 for count in PROCESSES)
        table.add(f"`{preset}`", output.replace("_", " "), *speeds)
    yield table
