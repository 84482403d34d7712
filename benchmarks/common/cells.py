"""Figures with their uncertainty, as the text of a table's cell."""

from collections.abc import Iterable

import cmw_keras as ck


def difference(first: "ck.evaluation.Result", second: "ck.evaluation.Result") -> str:
    """The first score less the second, with a paired 95% interval. Bold if that excludes 0."""
    comparison = ck.evaluation.compare_results(first, second)
    low, high = (100 * end for end in comparison.interval)
    mark = "**" if low > 0 or high < 0 else ""
    return f"{mark}{100 * comparison.difference:+.1f}{mark} ({low:+.1f}, {high:+.1f})"


def span(values: Iterable[float], template: str = "{:.1f}") -> str:
    """The lowest and the highest value, or just one if they are shown alike."""
    ordered = sorted(values)
    ends = dict.fromkeys(template.format(end) for end in (ordered[0], ordered[-1]))
    return " to ".join(ends)
