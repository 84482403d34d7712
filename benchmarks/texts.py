"""Scores and times `cmw_text` and its peers on search, classification and sentence pairs.

A method may have settings, as in cmw_text,start=random,epochs=10. Each run's vectors and times are
kept in the cache, and are not made again, so empty it after changing the code.
"""

import argparse
import dataclasses
import json
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse
from threadpoolctl import threadpool_limits

from benchmarks import Table, text_scores
from benchmarks import text_methods as methods
from benchmarks import text_tasks as tasks
from benchmarks.runs import difference
from cmw_keras.cli.train import parse_settings
from cmw_keras.evaluation import Result, compare_results

OURS, HYBRID = text_scores.OURS, "hybrid"
PEERS = ["bm25", "tfidf", "lsa", "doc2vec", "fasttext"]  # those that learn from the task alone
TITLES = {
    "bm25": "BM25",
    "tfidf": "tf-idf",
    "lsa": "LSA",
    "doc2vec": "Doc2Vec",
    "fasttext": "FastText, averaged",
    OURS: "`cmw_text`",
    HYBRID: "`cmw_text` with BM25",
    "minilm": "all-MiniLM-L6-v2, pretrained",
}
Results = dict[str, dict[str, Result]]  # by task, then by method


def keep(path: str, matrix: Any) -> None:
    if sparse.issparse(matrix):
        sparse.save_npz(f"{path}.npz", matrix, compressed=False)
    else:
        np.save(f"{path}.npy", matrix)


def kept(path: str) -> Any:
    if Path(f"{path}.npz").exists():
        return sparse.load_npz(f"{path}.npz")
    return np.load(f"{path}.npy") if Path(f"{path}.npy").exists() else None


def clocks() -> np.ndarray:
    return np.array([time.process_time(), time.perf_counter()])


def train_and_keep(method: str, task: tasks.Task, stem: Path, threads: int) -> None:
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


def score_methods(
    data: Path, task: tasks.Task, vectors: dict[str, tuple[Any, Any]]
) -> dict[str, Result]:
    results = {
        name: text_scores.best_score(data, task, name, *own) for name, own in vectors.items()
    }
    if "bm25" in vectors and OURS in vectors:
        texts, queries = vectors[OURS]
        both = text_scores.hybrid(vectors["bm25"][1], text_scores.cosines(queries, texts))
        results[HYBRID] = text_scores.search(data, task, both)
    return results


def by_method(name: str, results: Results, cell: Callable[[str, dict[str, Result]], Any]) -> Table:
    """A row for each method and a column for each task."""
    table = Table(name, ["", *map(tasks.TITLES.get, results, results)])
    present = dict.fromkeys(method for own in results.values() for method in own)
    for method in filter(present.__contains__, TITLES | present):
        cells = (cell(method, own) if method in own else None for own in results.values())
        table.add(TITLES.get(method, method), *cells)
    return table


def score_cell(method: str, results: dict[str, Result]) -> float | str:
    """Ours is bold if it beats all of `PEERS` by more than the paired interval."""
    peers = [results[name] for name in results if name in PEERS]
    own, score = results[method], 100 * results[method].score
    if method == OURS and peers and all(compare_results(own, one).interval[0] > 0 for one in peers):
        return f"**{score:.1f}**"
    return score


def lead_cell(method: str, results: dict[str, Result]) -> str | None:
    return difference(results[OURS], results[method]) if method != OURS else None


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("data", type=Path, help="text_tasks.py names the files in it")
    parser.add_argument("cache", type=Path)
    parser.add_argument("--methods", nargs="+", default=list(methods.METHODS))
    parser.add_argument("--tasks", nargs="+", choices=tasks.TITLES, default=list(tasks.TITLES))
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--linear", action="store_true", help="also fit a ridge classifier")
    parser.add_argument("--timed", default="scifact", help="the task whose times make a table")


def run(arguments: argparse.Namespace) -> Iterator[Table]:
    arguments.cache.mkdir(parents=True, exist_ok=True)
    results: Results = {}
    linear: Results = {}
    for name in arguments.tasks:
        task, vectors = tasks.load(arguments.data, name), {}
        columns = [f"Train on {tasks.TITLES[name]}", f"Encode {len(task.others):,} new texts"]
        times = Table("time", ["CPU seconds", *columns], formats={columns[1]: "{:.2f}"})
        for method in arguments.methods:
            if method == "bm25" and name not in tasks.SEARCH:
                continue
            stem = arguments.cache / f"{name}-{method}"
            if not Path(f"{stem}.json").exists():
                train_and_keep(method, task, stem, arguments.threads)
            vectors[method] = kept(f"{stem}-texts"), kept(f"{stem}-others")
            seconds = json.loads(Path(f"{stem}.json").read_text())
            times.add(TITLES.get(method, method), seconds["train"][0], seconds["encode"][0])
        if name == arguments.timed:
            yield times
        results[name] = score_methods(arguments.data, task, vectors)
        if arguments.linear and name in tasks.CLASSIFICATION:
            linear[name] = {key: text_scores.linear_score(task, *vectors[key]) for key in vectors}
    yield by_method("scores", results, score_cell)
    if OURS in arguments.methods:
        yield by_method("lead", results, lead_cell)
    if linear:
        yield by_method("linear", linear, score_cell)
