"""The command-line arguments that several benchmarks take."""

import argparse
from pathlib import Path


def add_corpus_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "corpus", type=Path, help="from cmw-keras prepare --lowercase --no-punctuation"
    )


def add_data_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("data", type=Path, help="the folder of public data")


def add_cache_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--cache",
        type=Path,
        default=Path("build/benchmarks"),
        help="a folder for finished runs; empty it after changing the library",
    )


def add_repeats_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--repeats", type=int, default=3, help="of each timing")
