"""Trains methods on collections, and keeps each one's vectors and times for `scores.py`.

python -m benchmarks texts DATA CACHE --methods cmw_text lsa --tasks cranfield r8
python -m benchmarks texts DATA CACHE --methods cmw_text,start=random,epochs=10

What the cache has is not run again. The peers need the `benchmarks` extra.
"""

import argparse
import dataclasses
import json
import time
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse
from threadpoolctl import threadpool_limits

from benchmarks import text_methods as methods
from benchmarks import text_tasks as tasks
from cmw_keras.cli.train import parse_settings


def keep(path: str, matrix: Any) -> None:
    if sparse.issparse(matrix):
        sparse.save_npz(f"{path}.npz", matrix, compressed=False)
    else:
        np.save(f"{path}.npy", matrix)


def clocks() -> np.ndarray:
    return np.array([time.process_time(), time.perf_counter()])


def run(method: str, task: tasks.Task, stem: Path, threads: int) -> None:
    name, *assignments = method.split(",")
    train, settings = methods.METHODS[name], parse_settings(assignments)
    few = [text[:400] for text in task.texts[:100]]
    train(dataclasses.replace(task, texts=few), threads, **settings)  # imports and compiles
    with threadpool_limits(threads):
        start = clocks()
        encode = train(task, threads, **settings)
        trained = clocks()
        others = encode(task.others)
        seconds = {"train": list(trained - start), "encode": list(clocks() - trained)}
        keep(f"{stem}-others", others)
        if name != "bm25" and task.name != "sts":
            keep(f"{stem}-texts", encode(task.texts))
    Path(f"{stem}.json").write_text(json.dumps(seconds))
    print(stem.name, "CPU and clock seconds:", json.dumps(seconds), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("cache", type=Path)
    parser.add_argument("--methods", nargs="+", default=list(methods.METHODS))
    parser.add_argument("--tasks", nargs="+", default=tasks.NAMES)
    parser.add_argument("--threads", type=int, default=1)
    arguments = parser.parse_args()
    arguments.cache.mkdir(parents=True, exist_ok=True)
    for name in arguments.tasks:
        task = tasks.load(arguments.data, name)
        for method in arguments.methods:
            stem = arguments.cache / f"{name}-{method}"
            if (method != "bm25" or name in tasks.SEARCH) and not Path(f"{stem}.json").exists():
                run(method, task, stem, arguments.threads)


if __name__ == "__main__":
    main()
