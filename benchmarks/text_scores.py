"""Scores the vectors of texts on a task: search, nearest labels or sentence pairs."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.linear_model import RidgeClassifier
from sklearn.preprocessing import normalize

import cmw_keras as ck
from benchmarks import text_tasks as tasks
from cmw_keras.evaluation import Benchmark, Result, read_benchmark

OURS = "cmw_text"
NEIGHBOURS = 10


def cosines(queries: Any, documents: Any) -> np.ndarray:
    products = normalize(queries) @ normalize(documents).T
    return products.toarray() if sparse.issparse(products) else products


def hybrid(bm25: np.ndarray, ours: np.ndarray) -> np.ndarray:
    """The recipe of docs/guides/search.md."""

    def standard(x: np.ndarray) -> np.ndarray:
        return x / (x.std(axis=1, keepdims=True) + 1e-9)

    return standard(ours) + 0.7 * standard(bm25)


def search(data: Path, task: tasks.Task, scores: np.ndarray) -> Result:
    folder, best = data / "retrieval" / task.name, np.argpartition(-scores, 10)[:, :10]
    run = {
        query: {task.labels[row]: own[row] for row in rows}
        for query, own, rows in zip(task.other_labels, scores, best, strict=True)
    }
    return ck.evaluate_search(run, folder / "queries.jsonl", folder / "qrels.tsv")


def accuracy(task: tasks.Task, predicted: Any) -> Result:
    right = np.asarray(predicted) == np.array(task.other_labels)
    benchmark = Benchmark(task.name, [(label,) for label in task.other_labels])
    return Result(benchmark, "accuracy", "wrong", right.astype(float), np.ones(len(right), bool))


def nearest_labels(task: tasks.Task, texts: Any, others: Any) -> Iterator[str]:
    """The commonest among the nearest texts. The nearer one wins a tie."""
    for first in range(0, others.shape[0], 2000):
        for own in cosines(others[first : first + 2000], texts):
            rows = np.argpartition(-own, NEIGHBOURS)[:NEIGHBOURS]
            votes = Counter(task.labels[row] for row in rows[np.argsort(-own[rows])])
            yield votes.most_common(1)[0][0]


def score(data: Path, task: tasks.Task, texts: Any, others: Any) -> Result:
    if task.name == "sts":
        benchmark = read_benchmark(data / "sentences/stsb-dev.tsv")
        pairs = cosines(others[::2], others[1::2]).diagonal().round(6)
        return Result(benchmark, "spearman", "wrong", pairs, np.ones(len(pairs), bool))
    if task.name in tasks.SEARCH:
        return search(data, task, others if texts is None else cosines(others, texts))
    return accuracy(task, list(nearest_labels(task, texts, others)))


def best_score(data: Path, task: tasks.Task, method: str, texts: Any, others: Any) -> Result:
    """A peer's dense vectors are scored both as they are and centred."""
    results = [score(data, task, texts, others)]
    if not (method.startswith((OURS, "bm25")) or sparse.issparse(others)):
        mean = (others if texts is None else texts).mean(axis=0)
        results.append(score(data, task, None if texts is None else texts - mean, others - mean))
    return max(results, key=lambda result: result.score)


def linear_score(task: tasks.Task, texts: Any, others: Any) -> Result:
    model = RidgeClassifier(alpha=0.5).fit(normalize(texts), task.labels)
    return accuracy(task, model.predict(normalize(others)))
