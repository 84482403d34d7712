"""Whether shards, or steps of a GPU's size, cost quality. Another seed shows what noise is."""

import argparse
from collections.abc import Iterator
from typing import Any

from benchmarks import Table
from benchmarks.runs import Runs, add_run_arguments
from cmw_keras.models.glove.settings import GPU_STEP_TILES
from cmw_keras.models.joint.steps import GPU_STEP_TOKENS

SETS = ["WS-353", "SCWS", "RW", "Google", "MSR"]
SAMPLED = {"output": "negative_sampling"}
LARGE = {"tokens_per_step": GPU_STEP_TOKENS}

# A preset, the settings of its reference run, and the changes to those.
GROUPS: dict[str, tuple[str, dict[str, Any], list[dict[str, Any]]]] = {
    "joint": (
        "skipgram_joint",
        SAMPLED | {"tokens_per_step": 1024, "unit_memory": None},
        [{"seed": 1}, {"unit_memory": 64}, LARGE | {"unit_memory": 256}],
    ),
    "tree": ("skipgram_plain", {"tokens_per_step": 256}, [LARGE]),
    "cbow": ("cbow_plain", SAMPLED | {"tokens_per_step": 512}, [LARGE]),
    "concat": ("concat_plain", SAMPLED | {"tokens_per_step": 1024}, [LARGE]),
    "cmw_joint": ("cmw_joint", {"tokens_per_step": 1024}, [LARGE]),
    "glove": (
        "glove",
        {"learning_rate": 0.15, "tiles_per_step": 1},
        [{"tiles_per_step": GPU_STEP_TILES}],
    ),
}
GRAPH = {"fused": False}  # The kernel takes its own steps.


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_run_arguments(parser)
    parser.add_argument("--groups", nargs="+", choices=GROUPS, default=list(GROUPS))


def run(arguments: argparse.Namespace) -> Iterator[Table]:
    runs, table = Runs(arguments), Table("scores", ["Run", *SETS])
    for preset, options, changes in map(GROUPS.__getitem__, arguments.groups):
        base = runs.train(preset, reuse=True, execution=GRAPH, **options)
        table.add(f"`{preset}`", *base.scores(SETS))
        for change in changes:
            other = runs.train(preset, reuse=True, execution=GRAPH, **options | change)
            name = ", ".join(f"`{key}={value}`" for key, value in change.items())
            table.add(name, *other.differences(base, SETS))
    yield table
