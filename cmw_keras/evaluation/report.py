"""Results and comparisons as tables."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

from cmw_keras.display import Table

_POLICIES = {"skip": "are skipped", "wrong": "count as wrong, or as a cosine of 0"}


def results_table(results: Sequence[Any]) -> Table:
    kinds = {result.benchmark.kind for result in results}
    headers = ["Benchmark", "Measure", ">Score", ">95% interval", ">Covered"]
    if "segmentation" in kinds:
        headers += [">Precision", ">Recall"]
    rows = []
    for name, result in _with_categories(results):
        scores = percent(result.score), interval(result.interval)
        row = [name, result.method, *scores, coverage(result)]
        if result.benchmark.kind == "segmentation":
            row += [percent(result.precision), percent(result.recall)]
        rows.append(row)
    caption = "Scores are x 100."
    if kinds - {"segmentation", "search"}:
        caption += f" Items with an unknown word {_POLICIES[results[0].unknown]}."
    return Table(headers, rows, caption)


def comparisons_table(comparisons: Sequence[Any]) -> Table:
    rows = []
    for name, both in _with_categories(comparisons):
        scores = map(percent, [both.a.score, both.b.score, both.difference])
        rows.append([name, *scores, interval(both.interval), coverage(both)])
    measures = " or ".join(dict.fromkeys(both.a.method for both in comparisons))
    return Table(
        ["Benchmark", ">A", ">B", ">A - B", ">95% interval", ">Covered"],
        rows,
        f"Scores are x 100 ({measures}), on the items that both cover.\n"
        "An interval that holds 0 does not show a difference.",
    )


def percent(fraction: float) -> str:
    return "n/a" if math.isnan(fraction) else f"{100 * fraction:.1f}"


def interval(bounds: tuple[float, float]) -> str:
    return "n/a" if math.isnan(bounds[0]) else " to ".join(map(percent, bounds))


def coverage(report: Any) -> str:
    return f"{report.covered:,}/{report.total:,}"


def _with_categories(reports: Sequence[Any]) -> Iterator[tuple[str, Any]]:
    for report in reports:
        yield report.name, report
        yield from ((f"  {name}", part) for name, part in report.categories.items())
