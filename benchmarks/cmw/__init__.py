"""Li and Lyons's experiments, CMW's stems, and the speed of its CPU kernel."""

import argparse
from collections.abc import Iterator

from benchmarks import Table
from benchmarks.cmw import scores, shakespeare, speed, stems, train

PARTS = {
    "shakespeare": shakespeare,
    "train": train,
    "scores": scores,
    "stems": stems,
    "speed": speed,
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parts = parser.add_subparsers(dest="part", required=True)
    for name, module in PARTS.items():
        summary = (module.__doc__ or "").partition("\n")[0]
        module.add_arguments(parts.add_parser(name, help=summary, description=module.__doc__))


def run(arguments: argparse.Namespace) -> Iterator[Table]:
    return PARTS[arguments.part].run(arguments)
