"""A model's score on a benchmark, and the difference between two. Both keep every item."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np

from cmw_keras.display import Table, Tabular
from cmw_keras.errors import InputError
from cmw_keras.evaluation import statistics
from cmw_keras.evaluation.benchmark import Benchmark
from cmw_keras.evaluation.report import comparisons_table, results_table


@dataclass(frozen=True, eq=False, repr=False)
class Result(Tabular):
    """What `evaluate` returns. Scores are fractions, and NaN where too little is covered.

    Attributes:
        method: "spearman", "3cosadd", "3cosmul", "boundary_f1", or a search measure.
        unknown: What became of items with an unknown word: "skip" or "wrong".
        outcomes: For each item, the cosine, the query's score, or 1 for a right answer. It is 0
            where not `known`. For segmentations it is `[words, 3]`: the right, predicted and gold
            boundaries.
        known: For each item, whether all its words have vectors, or morphs.
        runs: From `mean_result`, the outcomes of each run. `outcomes` is then their mean.
    """

    benchmark: Benchmark
    method: str
    unknown: str
    outcomes: np.ndarray
    known: np.ndarray
    seed: int = 0
    runs: tuple[np.ndarray, ...] = ()

    @property
    def name(self) -> str:
        """The benchmark's name."""
        return self.benchmark.name

    @property
    def covered(self) -> int:
        """How many items are `known`."""
        return int(self.known.sum())

    @property
    def total(self) -> int:
        """How many items the benchmark has."""
        return len(self.benchmark)

    @cached_property
    def score(self) -> float:
        """Spearman's correlation, accuracy, boundary F1, or the search measure."""
        return statistics.estimate(_scored(self))

    @property
    def precision(self) -> float:
        """The share of predicted boundaries that are right. NaN but for segmentations."""
        return self._share_right(of=1)

    @property
    def recall(self) -> float:
        """The share of gold boundaries that are found. NaN but for segmentations."""
        return self._share_right(of=2)

    def _share_right(self, of: int) -> float:
        if self.benchmark.segmentations is None:
            return math.nan
        totals = _scored(self).outcomes.sum(axis=(0, 1))
        return float(totals[0] / totals[of]) if totals[of] else math.nan

    @cached_property
    def interval(self) -> tuple[float, float]:
        """The 95% bootstrap interval of `score`. For analogies it resamples word pairs."""
        return statistics.interval(_scored(self), self.seed)

    @cached_property
    def categories(self) -> dict[str, "Result"]:
        """A result for each category of the benchmark, such as "semantic" and "syntactic".

        Segmentations have "alphabetic" and "other".
        """
        return {
            name: replace(
                self,
                benchmark=self.benchmark.category(name),
                outcomes=self.outcomes[positions],
                known=self.known[positions],
                runs=tuple(run[positions] for run in self.runs),
            )
            for name, positions in self.benchmark.categories.items()
        }

    def to_dict(self) -> dict[str, Any]:
        """The scores as a dict that is ready for JSON, with None for NaN."""
        if self.benchmark.segmentations is None:
            return _to_dict(self, self, score=self.score)
        return _to_dict(self, self, score=self.score, precision=self.precision, recall=self.recall)

    def table(self) -> Table:
        """The table that a notebook and the command line show."""
        return results_table([self])

    def __repr__(self) -> str:
        return _describe(self, f"{self.method} {self.score:.3f}")


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Tabular):
    """What `compare` returns. `a` and `b` are the two results on the items that both cover."""

    a: Result
    b: Result

    @property
    def name(self) -> str:
        """The benchmark's name."""
        return self.a.name

    @property
    def covered(self) -> int:
        """How many items both sides cover."""
        return self.a.covered

    @property
    def total(self) -> int:
        """How many items the benchmark has."""
        return self.a.total

    @property
    def difference(self) -> float:
        """The score of `a` less that of `b`."""
        return self.a.score - self.b.score

    @cached_property
    def interval(self) -> tuple[float, float]:
        """The 95% paired bootstrap interval of `difference`."""
        return statistics.interval(_scored(self.a, self.b), self.a.seed)

    @cached_property
    def categories(self) -> dict[str, "Comparison"]:
        """A comparison for each category of the benchmark."""
        return {
            name: Comparison(a, self.b.categories[name]) for name, a in self.a.categories.items()
        }

    def to_dict(self) -> dict[str, Any]:
        """The scores as a dict that is ready for JSON, with None for NaN."""
        return _to_dict(self, self.a, a=self.a.score, b=self.b.score, difference=self.difference)

    def table(self) -> Table:
        """The table that a notebook and the command line show."""
        return comparisons_table([self])

    def __repr__(self) -> str:
        return _describe(self, f"difference {self.difference:+.3f}")


def mean_result(results: Sequence[Result]) -> Result:
    """The mean of one model's results from several seeds, on the items that all of them cover.

    Its interval includes the variation between the seeds, and so does that of a comparison.

    Args:
        results: From `evaluate` or `evaluate_search`, on one benchmark and by one method.

    Example:
        >>> plain = mean_result([evaluate(model, benchmark) for model in plain_models])
        >>> joint = mean_result([evaluate(model, benchmark) for model in joint_models])
        >>> compare_results(joint, plain).interval
    """
    if not results:
        raise InputError("mean_result needs at least one result.")
    first = results[0]
    for other in results[1:]:
        _check_same_items(first, other)
        if (first.method, first.unknown) != (other.method, other.unknown):
            raise InputError(
                f"Cannot average results scored differently: {first.method} with "
                f"unknown={first.unknown!r}, and {other.method} with unknown={other.unknown!r}."
            )
    known = np.all([result.known for result in results], axis=0)
    if first.unknown == "skip":
        results = [_only(result, known) for result in results]
    runs = tuple(run for result in results for run in _runs(result))
    outcomes = np.mean(runs, axis=0)
    return Result(first.benchmark, first.method, first.unknown, outcomes, known, first.seed, runs)


def compare_results(a: Result, b: Result) -> Comparison:
    """Pairs two results on one benchmark, without scoring either model again.

    Args:
        a: From `evaluate`, `evaluate_search` or `mean_result`.
        b: The result to subtract.
    """
    _check_same_items(a, b)
    if a.benchmark.kind == "search" and a.method != b.method:
        raise InputError(f"Cannot pair results by different measures: {a.method} and {b.method}.")
    both = a.known & b.known
    return Comparison(_only(a, both), replace(_only(b, both), benchmark=a.benchmark))


def _check_same_items(a: Result, b: Result) -> None:
    first, second = a.benchmark, b.benchmark
    same_ratings = np.array_equal(np.asarray(first.ratings), np.asarray(second.ratings))
    if (
        first.items != second.items
        or first.segmentations != second.segmentations
        or first.judgements != second.judgements
        or not same_ratings
    ):
        raise InputError(f"Cannot pair results on different items: {a.name} and {b.name}.")


def _only(result: Result, known: np.ndarray) -> Result:
    """The result with all other items skipped."""
    outcomes, *runs = ((values.T * known).T for values in (result.outcomes, *result.runs))
    return replace(result, outcomes=outcomes, runs=tuple(runs), known=known, unknown="skip")


def _runs(result: Result) -> tuple[np.ndarray, ...]:
    return result.runs or (result.outcomes,)


def _scored(*results: Result) -> statistics.Scored:
    benchmark = results[0].benchmark
    counted = results[0].known | (results[0].unknown == "wrong")
    # A benchmark made by hand for another kind of accuracy has no word pairs.
    has_pairs = benchmark.kind == "analogy" and all(len(item) == 4 for item in benchmark.items)
    return statistics.Scored(
        np.array([run[counted] for result in results for run in _runs(result)]),
        [len(_runs(result)) for result in results],
        None if benchmark.ratings is None else benchmark.ratings[counted],
        list(compress(benchmark.items, counted)) if has_pairs else None,
    )


def _to_dict(report: Result | Comparison, settings: Result, **scores: float) -> dict[str, Any]:
    return {
        "name": report.name,
        "kind": settings.benchmark.kind,
        "method": settings.method,
        "unknown": settings.unknown,
        **{key: None if math.isnan(score) else score for key, score in scores.items()},
        "interval": None if math.isnan(report.interval[0]) else list(report.interval),
        "covered": report.covered,
        "total": report.total,
        "categories": {name: part.to_dict() for name, part in report.categories.items()},
    }


def _describe(report: Result | Comparison, score: str) -> str:
    low, high = report.interval
    return (
        f"<{report.name}: {score} (95%: {low:.3f} to {high:.3f}), "
        f"{report.covered:,} of {report.total:,} covered>"
    )
