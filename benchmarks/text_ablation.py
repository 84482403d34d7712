"""Changes one thing in `cmw_text` at a time, with paired intervals against the preset.

python -m benchmarks text_ablation DATA
"""

import argparse
import dataclasses
from pathlib import Path
from typing import Any

import cmw_keras as ck
from benchmarks import text_methods as methods
from benchmarks import text_tasks as tasks
from benchmarks.text_scores import difference, score
from cmw_keras.evaluation import Result

# These need no new training.
ENCODING: list[dict[str, Any]] = [{"topic_share": 0}, {"hashed_share": 0}, {"lead_weight": 0}]
NARROWER = (512, 288, 128)
TRAINING: list[dict[str, Any]] = [
    {"epochs": 0},
    {"start": "random"},
    {"prefixes": ()},
    {"lead_spans": 0},
    {"window": 48},
    {"window": 400},
]


def ablate(data: Path, task: tasks.Task) -> None:
    def scored(encoder: ck.TextEncoder) -> Result:
        return score(data, task, *map(encoder.encode_quietly, (task.texts, task.others)))

    def show(change: dict[str, Any], encoder: ck.TextEncoder) -> None:
        print(task.name, change, difference(scored(encoder), base), flush=True)

    preset = methods.trained(task, 1).text_encoder()
    base, (model, tables) = scored(preset), preset.parts()
    print(task.name, f"{100 * base.score:.1f}")
    for change in ENCODING:
        changed = dataclasses.replace(model, settings={**model.settings, **change})
        show(change, ck.TextEncoder(changed, tables))
    for dimension in NARROWER:
        show({"dimension": dimension}, preset.compact(dimension=dimension))
    for change in TRAINING:
        show(change, methods.trained(task, 1, **change).text_encoder())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--tasks", nargs="+", default=["cranfield", "scifact", "r8", "ohsumed"])
    arguments = parser.parse_args()
    for name in arguments.tasks:
        ablate(arguments.data, tasks.load(arguments.data, name))


if __name__ == "__main__":
    main()
