"""Processor time to build, load and query an index of Wikipedia's paragraphs."""

import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import islice
from multiprocessing import get_context
from pathlib import Path
from typing import Any

from xopen import xopen

from benchmarks import Table
from benchmarks.common.models import trained_cmw_text
from benchmarks.common.timing import (
    Times,
    add_speeds,
    duration,
    in_turns,
    processor_seconds,
    speed_table,
)
from benchmarks.search.engines import BM25S, Engine, Ours, Search, Tantivy

QUERIES, QUERY_WORDS = 100, 6


def table(data: Path, count: int, repeats: int) -> Table:
    texts = list(islice(paragraphs(data), count))
    queries = sample_queries(texts)
    with tempfile.TemporaryDirectory() as folder:
        model = Path(folder, "model.keras")
        trained_cmw_text(texts[:100])  # imports Keras, and compiles the kernel
        training = processor_seconds(
            lambda: trained_cmw_text(texts).save_for_inference(model, dtype="int8")
        )
        engines: dict[str, Engine] = {"ours": Ours(model), "bm25s": BM25S(), "tantivy": Tantivy()}
        jobs = {name: partial(time_engine, each, texts, queries) for name, each in engines.items()}
        runs = in_turns(jobs, repeats)
    speeds, ours = speed_table("speed", f"{len(texts):,} paragraphs"), runs.pop("ours")
    speeds.add("Ours alone", "Train `cmw_text`", duration(training))
    for name, theirs in runs.items():
        add_speeds(speeds, f"Against {name}", ours, theirs)
    return speeds


def paragraphs(data: Path) -> Iterator[str]:
    for path in sorted(data.glob("wikipedia/*/wiki_*")):
        with xopen(path, encoding="utf-8") as file:
            yield from (line for line in file if len(line.split()) > 1 and line[0] != "<")


def sample_queries(texts: list[str]) -> list[str]:
    """Words from the middle of paragraphs, without stop words, which tantivy would not drop."""
    from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

    queries = []
    for text in texts[:: max(1, len(texts) // (10 * QUERIES))]:
        words = [w for w in text.lower().split() if w.isalpha() and w not in ENGLISH_STOP_WORDS]
        if len(words) >= 3 * QUERY_WORDS:
            queries.append(" ".join(words[QUERY_WORDS : 2 * QUERY_WORDS]))
    return queries[:QUERIES]


def time_engine(engine: Engine, texts: list[str], queries: list[str]) -> Times:
    with tempfile.TemporaryDirectory() as folder:
        building = in_new_process(processor_seconds, partial(engine.build, texts, Path(folder)))
        return {"Build": building} | in_new_process(time_queries, engine, Path(folder), queries)


def time_queries(engine: Engine, folder: Path, queries: list[str]) -> Times:
    def a_query(search: Search) -> float:
        times = []
        for query in queries:
            start = time.process_time()
            search(query)
            times.append(time.process_time() - start)
        return statistics.median(times)

    start = time.process_time()
    search = engine.load(folder)
    times = {"Import and load": time.process_time() - start, "A query": a_query(search)}
    by_keywords = partial(search, mode="keywords") if isinstance(engine, Ours) else search
    return times | {'A query, ours with `mode="keywords"`': a_query(by_keywords)}


def in_new_process(function: Callable[..., Any], *arguments: Any) -> Any:
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        return process.submit(function, *arguments).result()
