"""Changes one thing in `cmw_text` at a time, with paired intervals against the preset."""

import argparse
import dataclasses
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import cmw_keras as ck
from benchmarks import Table
from benchmarks import text_methods as methods
from benchmarks import text_tasks as tasks
from benchmarks.runs import difference
from benchmarks.text_scores import score
from cmw_keras.evaluation import Result

ENCODING: dict[str, dict[str, Any]] = {  # These need no new training.
    "No topics: `topic_share=0`": {"topic_share": 0},
    "No hashes: `hashed_share=0`": {"hashed_share": 0},
    "`lead_weight=0`": {"lead_weight": 0},
}
NARROWER = (512, 128)
TRAINING: dict[str, dict[str, Any]] = {
    "No training: LSA and hashes alone": {"epochs": 0},
    '`start="random"`': {"start": "random"},
    "`prefixes=()`": {"prefixes": ()},
    "`lead_spans=0`": {"lead_spans": 0},
    "Neighbouring sentences: `window=48`": {"window": 48},
    "The whole passage: `window=400`": {"window": 400},
}


def variants(
    preset: ck.TextEncoder, task: tasks.Task, retrain: bool
) -> Iterator[tuple[str, ck.TextEncoder]]:
    for name, change in ENCODING.items():
        changed = dataclasses.replace(preset.export, options={**preset.export.options, **change})
        yield name, ck.TextEncoder(changed)
    for dimension in NARROWER:
        yield f"Made compact at {dimension} dimensions", preset.compact(dimension=dimension)
    for name, change in TRAINING.items() if retrain else ():
        yield name, methods.trained(task, 1, **change).text_encoder()


def changes(data: Path, task: tasks.Task, retrain: bool) -> dict[str, str]:
    def scored(encoder: ck.TextEncoder) -> Result:
        return score(data, task, *map(encoder.encode_quietly, (task.texts, task.others)))

    base = scored(preset := methods.trained(task, 1).text_encoder())
    return {name: difference(scored(own), base) for name, own in variants(preset, task, retrain)}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("data", type=Path, help="text_tasks.py names the files in it")
    parser.add_argument(
        "--tasks", nargs="+", choices=tasks.TITLES, default=["cranfield", "scifact", "r8"]
    )
    parser.add_argument("--quick", action="store_true", help="only changes that need no training")


def run(arguments: argparse.Namespace) -> Iterator[Table]:
    data, names = arguments.data, arguments.tasks
    columns = [changes(data, tasks.load(data, name), not arguments.quick) for name in names]
    table = Table("changes", ["", *(tasks.TITLES[name] for name in names)])
    for change in columns[0]:
        table.add(change, *(column[change] for column in columns))
    yield table
