"""Whether shards, or steps of a GPU's size, cost quality. Another seed shows what noise is."""

from typing import Any

from benchmarks.runs import Runs, argument_parser, print_header, print_row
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


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--groups", nargs="+", choices=GROUPS, default=list(GROUPS))
    arguments = parser.parse_args()
    runs = Runs(arguments)
    print_header("Run", *SETS)
    for preset, options, changes in map(GROUPS.__getitem__, arguments.groups):
        base = runs.train(preset, reuse=True, execution=GRAPH, **options)
        print_row(f"`{preset}`", *base.scores(SETS))
        for change in changes:
            other = runs.train(preset, reuse=True, execution=GRAPH, **options | change)
            name = ", ".join(f"`{key}={value}`" for key, value in change.items())
            print_row(name, *other.differences(base, SETS))


if __name__ == "__main__":
    main()
