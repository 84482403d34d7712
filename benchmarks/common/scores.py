"""The difference between two scores, as the text of a table's cell."""

from cmw_keras.evaluation import Result, compare_results


def difference(first: Result, second: Result) -> str:
    """The first score less the second, with a paired 95% interval. Bold if that excludes 0."""
    comparison = compare_results(first, second)
    low, high = (100 * end for end in comparison.interval)
    mark = "**" if low > 0 or high < 0 else ""
    return f"{mark}{100 * comparison.difference:+.1f}{mark} ({low:+.1f}, {high:+.1f})"
