"""Scores over items, and their bootstrap intervals.

Each function takes `outcomes` of shape `[models, items]`: cosines where there are `ratings`, else
a query's score, or 1 for a right answer and 0 for a wrong one. For segmentations, the shape is
`[models, words, 3]`: right, predicted and gold boundaries. With two models, the statistic is first
minus second.
"""

import math

import numpy as np

RESAMPLES = 2000
BATCH_VALUES = 1 << 18


def estimate(outcomes: np.ndarray, ratings: np.ndarray | None) -> float:
    """Spearman's correlation, accuracy or F1. NaN if there are too few items to define it."""
    if not outcomes.size:
        return math.nan
    if outcomes.ndim == 3:
        return float(_f1(outcomes.sum(axis=1)))
    if ratings is None:
        return float(_contrast(outcomes).mean())
    return float(_spearman(outcomes, ratings, np.arange(len(ratings))[None])[0])


def interval(outcomes: np.ndarray, ratings: np.ndarray | None, seed: int) -> tuple[float, float]:
    """The middle 95% of the statistic over items drawn with replacement, alike for each model."""
    if math.isnan(estimate(outcomes, ratings)):
        return math.nan, math.nan
    random, items = np.random.default_rng(seed), outcomes.shape[1]
    if outcomes.ndim == 3:
        # A resample's totals depend only on how often it draws each distinct set of counts.
        values, counts = np.unique(outcomes, axis=1, return_counts=True)
        draws = _f1(random.multinomial(items, counts / items, RESAMPLES) @ values)
    elif ratings is None:
        # A resample's mean depends only on how often it draws each value.
        values, counts = np.unique(_contrast(outcomes), return_counts=True)
        tallies = (random.multinomial(items, counts / items, size) for size in _sizes(len(values)))
        draws = np.concatenate([tally @ values / items for tally in tallies])
    else:
        samples = (random.integers(items, size=(size, items)) for size in _sizes(items))
        draws = np.concatenate([_spearman(outcomes, ratings, sample) for sample in samples])
    low, high = np.nanpercentile(draws, [2.5, 97.5])
    return float(low), float(high)


def _sizes(values: int) -> list[int]:
    """The resamples in each batch, if one has so many values."""
    size = max(BATCH_VALUES // values, 1)
    return [min(size, RESAMPLES - start) for start in range(0, RESAMPLES, size)]


def _contrast(values: np.ndarray) -> np.ndarray:
    return values[0] - values[1] if len(values) == 2 else values[0]


def _f1(totals: np.ndarray) -> np.ndarray:
    """The statistic from counts of boundaries, `[models, ..., 3]`."""
    right, predicted, gold = np.moveaxis(totals, -1, 0)
    with np.errstate(invalid="ignore"):
        return _contrast(2 * right / (predicted + gold))


def _spearman(outcomes: np.ndarray, ratings: np.ndarray, samples: np.ndarray) -> np.ndarray:
    """The statistic on each row of `samples`, which are positions, `[resamples, items]`."""
    from scipy.stats import rankdata  # Slow to import, and only similarity needs it.

    middle = (samples.shape[1] + 1) / 2
    human = rankdata(ratings[samples], axis=-1) - middle
    model = rankdata(outcomes[:, samples], axis=-1) - middle
    spread = np.sqrt((human**2).sum(axis=-1) * (model**2).sum(axis=-1))
    with np.errstate(invalid="ignore"):
        return _contrast((human * model).sum(axis=-1) / spread)
