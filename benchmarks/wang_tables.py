"""Wang et al.'s Tables 1 and 2, with intervals over the test items and the seeds.

The defaults are the paper's method. Finished runs are kept in the results folder, so a later call
goes on where this one stopped, or adds rows and seeds.
"""

import argparse
from collections.abc import Iterator
from typing import Any

from benchmarks import Table
from benchmarks.seeded_runs import SeededRuns, Seeds, add_seeded_arguments, shown

SHOWN = ["WS-353", "RG", "MC", "SCWS", "RW", "Google"]
PAPER = {
    "skipgram_plain": (68.7, 78.1, 71.5, 58.1, 37.2, 69.1),
    "skipgram_paragraph_vector": (69.2, 77.8, 72.9, 58.0, 39.6, 69.0),
    "skipgram_joint": (71.2, 78.6, 73.8, 57.9, 41.7, 71.4),
    "cbow_plain": (61.7, 77.8, 64.5, 57.2, 33.8, 65.7),
    "cbow_paragraph_vector": (62.4, 79.1, 65.8, 56.9, 34.2, 66.2),
    "cbow_joint": (64.2, 79.2, 66.4, 57.2, 37.1, 67.8),
    "concat_plain": (70.1, 76.0, 72.3, 54.6, 35.2, 70.2),
    "concat_paragraph_vector": (70.0, 77.1, 72.5, 57.2, 37.9, 70.6),
    "concat_joint": (71.7, 77.5, 74.8, 57.0, 39.4, 71.8),
    "glove": (68.6, 77.5, 77.2, 52.7, 39.2, 71.6),
}
GLOVE: dict[str, Any] = {"epochs": 25}
LONGER_STEPS: dict[str, Any] = {"upper_weight": 20, "row_limit": 200}
# In the paper, the first of each pair is ahead on most sets.
CLAIMS = [
    *(
        (f"{context}_joint", f"{context}_{other}")
        for other in ("plain", "paragraph_vector")
        for context in ("skipgram", "cbow", "concat")
    ),
    ("skipgram_plain", "cbow_plain"),
    ("concat_plain", "skipgram_plain"),
    ("skipgram_joint", "glove"),
]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_seeded_arguments(parser)
    parser.add_argument("--presets", nargs="+", choices=PAPER, default=list(PAPER), metavar="NAME")
    parser.add_argument("--output", default="hierarchical_softmax")
    parser.add_argument(
        "--one-seed", nargs="*", default=["concat", "glove"], help="the contexts that get only one"
    )
    parser.add_argument(
        "--longer-steps",
        type=int,
        default=3,
        metavar="SEEDS",
        help="of skipgram_joint with the settings that make its upper losses fall",
    )


def train(runs: SeededRuns, preset: str, arguments: argparse.Namespace) -> Seeds:
    seeds = 1 if preset.partition("_")[0] in arguments.one_seed else None
    settings = GLOVE if preset == "glove" else {"output": arguments.output}
    return runs.repeat(preset, seeds=seeds, **settings)


def run(arguments: argparse.Namespace) -> Iterator[Table]:
    runs = SeededRuns(arguments)
    done = {preset: train(runs, preset, arguments) for preset in arguments.presets}

    scores = Table(f"scores-{arguments.output}", ["Ours (the paper's)", "Seeds", *SHOWN])
    for preset, own in done.items():
        pairs = zip(own.scores(SHOWN), PAPER[preset], strict=True)
        scores.add(f"`{preset}`", own.count, *(f"{ours:.1f} ({theirs})" for ours, theirs in pairs))
    results = [own.results[name] for name in SHOWN]
    scores.add("Covered", None, *(f"{one.covered:,} of {one.total:,}" for one in results))
    yield scores

    differences = Table(f"differences-{arguments.output}", ["Model", "Minus", *SHOWN])
    for first, second in CLAIMS:
        if first in done and second in done:
            cells = done[first].differences(done[second], SHOWN)
            differences.add(f"`{first}`", f"`{second}`", *cells)
    yield differences

    if arguments.longer_steps:
        plain = train(runs, "skipgram_plain", arguments)
        losses = ["Sentence loss", "Paragraph loss"]
        table = Table(
            "longer-steps",
            ["`skipgram_joint` minus plain", "Seeds", *losses, *SHOWN],
            formats=dict.fromkeys(losses, "{:.2f}"),
        )
        for settings, seeds in [({}, None), (LONGER_STEPS, arguments.longer_steps)]:
            own = runs.repeat("skipgram_joint", seeds=seeds, output=arguments.output, **settings)
            upper = own.losses["sentence_loss"], own.losses["paragraph_loss"]
            cells = own.differences(plain, SHOWN)
            table.add(shown(settings) or "Default", own.count, *upper, *cells)
        yield table
