"""Takes one whole optimizer step of `cmw_wikipedia`, for its time and peak memory.

The corpus needs trees, and 51,200 triples or more. The peak is read as Linux reports it.
"""

import argparse
import resource
import time
from collections.abc import Iterator

import cmw_keras as ck
from benchmarks import Table


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("corpus")


def run(arguments: argparse.Namespace) -> Iterator[Table]:
    corpus = ck.Corpus.open(arguments.corpus)
    model = ck.create_model("cmw_wikipedia", corpus)
    if len(model.make_batches(corpus, 0, training=True)[0].triples) < model.settings.batch_size:
        raise SystemExit("The corpus has too few triples for one step.")
    start = time.perf_counter()
    model.fit(corpus, epochs=1, steps_per_epoch=model.settings.accumulation_steps, verbose=2)
    minutes = (time.perf_counter() - start) / 60
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    table = Table("step", ["Triples", "Target words", "Minutes", "Peak, GB"])
    table.add(model.settings.batch_size, len(model.vocabulary), minutes, peak)
    yield table
