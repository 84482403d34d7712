"""Figures with their uncertainty, as the text of a table's cell."""

from collections.abc import Iterable

import cmw_keras as ck


def difference(first: "ck.evaluation.Result", second: "ck.evaluation.Result") -> str:
    """The first score less the second, with a paired 95% interval. Bold if that excludes 0."""
    comparison = ck.evaluation.compare_results(first, second)
    low, high = (100 * end for end in comparison.interval)
    mark = "**" if low > 0 or high < 0 else ""
    return f"{mark}{100 * comparison.difference:+.1f}{mark} ({low:+.1f}, {high:+.1f})"


def with_interval(result: "ck.evaluation.Result", decimals: int = 0) -> str:
    """The score, and the ends of its 95% interval with so many decimals."""
    low, high = (f"{100 * end:.{decimals}f}" for end in result.interval)
    return f"{100 * result.score:.1f} ({low}, {high})"


def span(values: Iterable[float], template: str = "{:.1f}") -> str:
    """The lowest and the highest value, or just one if they are shown alike."""
    ordered = sorted(values)
    ends = dict.fromkeys(template.format(end) for end in (ordered[0], ordered[-1]))
    return " to ".join(ends)
