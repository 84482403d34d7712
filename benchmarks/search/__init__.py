"""Scores the search index beside BM25, and times it beside bm25s and tantivy.

The part `speed` needs an idle machine.
"""

import argparse
from collections.abc import Iterator

from benchmarks import Table
from benchmarks.common.data import add_data_argument
from benchmarks.common.timing import add_repeats_argument


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parts = ["scores", "speed"]
    add_data_argument(parser)
    add_repeats_argument(parser)
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    parser.add_argument("--documents", type=int, default=30_000, help="for the part `speed`")


def run(arguments: argparse.Namespace) -> Iterator[Table]:
    # The timed processes import this package, and must not import these modules' libraries too.
    from benchmarks.search import scores, speed

    if "scores" in arguments.parts:
        yield from scores.tables(arguments.data)
    if "speed" in arguments.parts:
        yield speed.table(arguments.data, arguments.documents, arguments.repeats)
