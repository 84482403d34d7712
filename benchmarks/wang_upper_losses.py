"""Which settings make the sentence and paragraph losses of `skipgram_joint` fall."""

import argparse
import math
from collections.abc import Iterator
from typing import Any

from benchmarks import Table
from benchmarks.seeded_runs import SeededRuns, add_seeded_arguments, shown
from benchmarks.wang_tables import LONGER_STEPS

SHOWN = ["WS-353", "Google"]
LEVELS = ["word", "sentence", "paragraph"]
SETTINGS: list[dict[str, Any]] = [
    {},
    {"warmup_epochs": 2},
    {"upper_negatives": 0},
    {"upper_negatives": 5},
    {"upper_weight": 20},
    LONGER_STEPS,
    {"upper_weight": 20, "row_limit": 400},
]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_seeded_arguments(parser)


def run(arguments: argparse.Namespace) -> Iterator[Table]:
    runs = SeededRuns(arguments)
    columns = [f"`{level}_loss`" for level in LEVELS] + ["Untrained"]
    table = Table(
        "losses", ["Settings", *columns, *SHOWN], formats=dict.fromkeys(columns, "{:.2f}")
    )
    plain = runs.repeat("skipgram_plain", output="negative_sampling")
    for settings in SETTINGS:
        own = runs.repeat("skipgram_joint", output="negative_sampling", **settings)
        untrained = (1 + settings.get("upper_negatives", 1)) * math.log(2)
        losses = (own.losses[f"{level}_loss"] for level in LEVELS)
        table.add(shown(settings) or "Default", *losses, untrained, *own.differences(plain, SHOWN))
    yield table
