"""Rankings of collections whose relevant documents are known."""

import tempfile
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

import cmw_keras as ck
from benchmarks import Table
from benchmarks.common.cells import difference
from benchmarks.common.data import read_records
from benchmarks.common.models import trained_cmw_text
from benchmarks.search.engines import BM25S
from cmw_keras.evaluation import Result

# Each has its folder, and the fields that make a document.
COLLECTIONS = {
    "Cranfield": ("cranfield", ["title", "text"]),
    "NPL": ("npl", ["title", "text"]),
    "SciFact": ("scifact", ["title", "text"]),
    "Cranfield, titles": ("cranfield", ["title"]),
    "SciFact, titles": ("scifact", ["title"]),
}

Ranking = Iterable[tuple[Any, float]]  # labels and scores


@dataclass(frozen=True)
class Collection:
    folder: Path
    labels: list[str]
    texts: list[str]
    queries: dict[str, str]

    @classmethod
    def read(cls, folder: Path, fields: list[str]) -> "Collection":
        documents = read_records(folder / "docs.jsonl.bz2")
        return cls(
            folder,
            [document["id"] for document in documents],
            ["\n".join(document[field] for field in fields).strip() for document in documents],
            {query["id"]: query["text"] for query in read_records(folder / "queries.jsonl")},
        )

    def score(self, rankings: Iterable[Ranking]) -> Result:
        found = dict(zip(self.queries, map(dict, rankings), strict=True))
        return ck.evaluate_search(found, self.queries, self.folder / "qrels.tsv")

    def labelled(self, rows: np.ndarray, scores: np.ndarray) -> Ranking:
        return zip([self.labels[row] for row in rows], scores.tolist(), strict=True)


def tables(data: Path) -> Iterator[Table]:
    warnings.filterwarnings("ignore", message=".* have no words")  # two of Cranfield's documents
    collections = {
        title: Collection.read(data / "retrieval" / name, fields)
        for title, (name, fields) in COLLECTIONS.items()
    }
    columns = []
    thresholds = Table("thresholds", ["Best score", "Its own queries", "Of another subject"])
    for title, collection in collections.items():
        encoder = trained_cmw_text(collection.texts).text_encoder()
        index = encoder.index(collection.texts, labels=collection.labels)
        columns.append(score_column(collection, index))
        foreign = collections["Cranfield" if title.startswith("SciFact") else "SciFact"]
        thresholds.add(title, best_scores(index, collection), best_scores(index, foreign))
    scores = Table("scores", ["nDCG@10", *collections])
    for label in columns[0]:
        scores.add(label, *(column[label] for column in columns))
    yield scores
    yield thresholds


def score_column(collection: Collection, index: ck.Index) -> dict[str, Any]:
    queries = list(collection.queries.values())
    ours = collection.score(index.search(queries))
    engines = BM25S(), BM25S(k1=0.9, b=0.4)
    bm25 = max((bm25_result(collection, engine) for engine in engines), key=lambda r: r.score)
    results = {
        "Our index": ours,
        'With `mode="keywords"`': collection.score(index.search(queries, mode="keywords")),
        'With `mode="vectors"`': collection.score(index.search(queries, mode="vectors")),
        "bm25s": bm25,
    }
    lead = {"Our lead over bm25s": difference(ours, bm25)}
    return {label: 100 * result.score for label, result in results.items()} | lead


def bm25_result(collection: Collection, engine: BM25S) -> Result:
    with tempfile.TemporaryDirectory() as folder:
        engine.build(collection.texts, Path(folder))
        found = map(engine.load(Path(folder)), collection.queries.values())
        return collection.score(collection.labelled(rows[0], scores[0]) for rows, scores in found)


def best_scores(index: ck.Index, source: Collection) -> str:
    """The median of each query's best score, and the range of the middle 90%."""
    rankings = index.search(list(source.queries.values()), topn=1)
    scores = [ranking[0][1] if ranking else 0 for ranking in rankings]
    low, middle, high = np.percentile(scores, [5, 50, 95])
    return f"{middle:.2f} ({low:.2f} to {high:.2f})"
