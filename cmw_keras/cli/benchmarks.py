"""`evaluate` and `compare`."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated, Literal, TypeVar

import typer

from cmw_keras import evaluation
from cmw_keras.cli import output
from cmw_keras.cli.inputs import Encoding, VectorsFile, load_for_benchmarks
from cmw_keras.evaluation import Benchmark, Comparison, Result

Files = Annotated[list[Path], typer.Argument(help="Similarity, analogy or segmentation files.")]
Method = Annotated[
    Literal["3cosadd", "3cosmul"],
    typer.Option(case_sensitive=False, help="How analogies are answered."),
]
ScoreColumn = Annotated[
    str | None, typer.Option(help="The ratings' column, by name or number, if it is ambiguous.")
]
Report = TypeVar("Report", Result, Comparison)

_POLICIES = {"skip": "are skipped", "wrong": "count as wrong, or as a cosine of 0"}


def evaluate(
    model: VectorsFile,
    benchmarks: Files,
    method: Method = "3cosadd",
    unknown: Annotated[
        Literal["skip", "wrong"], typer.Option(help="What to do with unknown words.")
    ] = "skip",
    score_column: ScoreColumn = None,
    encoding: Encoding = "utf-8",
    as_json: output.Json = False,
) -> None:
    """Score a model or vector file on benchmarks."""
    read = _read(benchmarks, score_column, encoding)
    results = [
        evaluation.evaluate(scored, each, method=method, unknown=unknown)
        for scored, each in zip(load_for_benchmarks(model, read), read, strict=True)
    ]
    if as_json:
        output.show_json([result.to_dict() for result in results])
        return
    kinds = {each.kind for each in read}
    headers = ["Benchmark", "Measure", ">Score", ">95% interval", ">Covered"]
    if "segmentation" in kinds:
        headers += [">Precision", ">Recall"]
    output.show_table(headers, (_row(*named) for named in _with_categories(results)))
    policy = f" Items with an unknown word {_POLICIES[unknown]}."
    output.say("Scores are x 100." + (policy if kinds != {"segmentation"} else ""))


def compare(
    a: VectorsFile,
    b: VectorsFile,
    benchmarks: Files,
    method: Method = "3cosadd",
    score_column: ScoreColumn = None,
    encoding: Encoding = "utf-8",
    as_json: output.Json = False,
) -> None:
    """Test whether two models differ on benchmarks."""
    read = _read(benchmarks, score_column, encoding)
    sides = zip(load_for_benchmarks(a, read), load_for_benchmarks(b, read), read, strict=True)
    comparisons = [evaluation.compare(*pairing, method=method) for pairing in sides]
    if as_json:
        output.show_json([comparison.to_dict() for comparison in comparisons])
        return
    output.say(f"A is {a}, B is {b}.")
    rows = []
    for name, both in _with_categories(comparisons):
        scores = map(percent, [both.a.score, both.b.score, both.difference])
        rows.append([name, *scores, interval(both), coverage(both)])
    output.show_table(["Benchmark", ">A", ">B", ">A - B", ">95% interval", ">Covered"], rows)
    measures = " or ".join(dict.fromkeys(both.a.method for both in comparisons))
    output.say(
        f"Scores are x 100 ({measures}), on the items that both cover.\n"
        "An interval that holds 0 does not show a difference."
    )


def percent(fraction: float) -> str:
    return "n/a" if math.isnan(fraction) else f"{100 * fraction:.1f}"


def interval(report: Result | Comparison) -> str:
    return "n/a" if math.isnan(report.interval[0]) else " to ".join(map(percent, report.interval))


def coverage(report: Result | Comparison) -> str:
    return f"{report.covered:,}/{report.total:,}"


def _row(name: str, result: Result) -> list[str]:
    row = [name, result.method, percent(result.score), interval(result), coverage(result)]
    if result.benchmark.kind == "segmentation":
        row += [percent(result.precision), percent(result.recall)]
    return row


def _read(paths: list[Path], score_column: str | None, encoding: str) -> list[Benchmark]:
    return [
        evaluation.read_benchmark(path, score_column=score_column, encoding=encoding)
        for path in paths
    ]


def _with_categories(reports: Sequence[Report]) -> Iterator[tuple[str, Report]]:
    for report in reports:
        yield report.name, report
        yield from ((f"  {name}", part) for name, part in report.categories.items())
