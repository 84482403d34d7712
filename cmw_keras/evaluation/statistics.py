"""Scores over items, and their bootstrap intervals."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from cmw_keras.evaluation.lookup import fold

RESAMPLES = 2000
BATCH_VALUES = 1 << 18


@dataclass(frozen=True)
class Scored:
    """The items that count, as scored by one model or by two, each trained once or more.

    The statistic is the mean of a model's runs. With two models, it is first minus second.

    Attributes:
        outcomes: `[runs, items]`: cosines where there are `ratings`, else a query's score, or 1
            for a right answer and 0 for a wrong one. For segmentations it is `[runs, words, 3]`:
            right, predicted and gold boundaries.
        runs: How many of the runs belong to each model.
        analogies: The four words of each item, if they are analogies.
    """

    outcomes: np.ndarray
    runs: Sequence[int]
    ratings: np.ndarray | None = None
    analogies: Sequence[tuple[str, ...]] | None = None

    def by_model(self, values: np.ndarray) -> list[np.ndarray]:
        return np.split(values, np.cumsum(self.runs)[:-1])

    def contrast(self, values: np.ndarray) -> np.ndarray:
        """`[runs, ...]` to `[...]`."""
        first, *others = (model_values.mean(axis=0) for model_values in self.by_model(values))
        return first - sum(others)


def estimate(scored: Scored) -> float:
    """Spearman's correlation, accuracy or F1. NaN if there are too few items to define it."""
    return float(scored.contrast(_run_scores(scored)))


def interval(scored: Scored, seed: int) -> tuple[float, float]:
    """The middle 95% of the statistic over items drawn with replacement, alike for each run.

    Where a model has several runs, it is widened by the standard error of their mean.
    """
    scores = _run_scores(scored)
    if math.isnan(middle := scored.contrast(scores)):
        return math.nan, math.nan
    random = np.random.default_rng(seed)
    draws = np.concatenate(list(_resample(scored, random)))
    repeated = [run_scores for run_scores in scored.by_model(scores) if np.ptp(run_scores) > 0]
    if repeated:
        draws = middle + _add_run_error(draws - middle, repeated, random)
    low, high = np.nanpercentile(draws, [2.5, 97.5])
    return float(low), float(high)


def _run_scores(scored: Scored) -> np.ndarray:
    outcomes = scored.outcomes
    if not outcomes.size or np.isnan(outcomes).any():
        return np.full(len(outcomes), math.nan)
    if outcomes.ndim == 3:
        return f1(*outcomes.sum(axis=1).T)
    if scored.ratings is None:
        return outcomes.mean(axis=1)
    return _spearman(outcomes, scored.ratings, np.ones((len(scored.ratings), 1)))[:, 0]


def _resample(scored: Scored, random: np.random.Generator) -> Iterator[np.ndarray]:
    """The statistic on each resample, in batches."""
    outcomes, items = scored.outcomes, scored.outcomes.shape[1]
    if scored.ratings is not None:
        for counts in _counts(items, random):
            yield scored.contrast(_spearman(outcomes, scored.ratings, counts))
    elif scored.analogies is not None:
        yield from _resample_word_pairs(scored.contrast(outcomes), scored.analogies, random)
    elif outcomes.ndim == 3:
        # A resample's totals depend only on how often it draws each distinct set of counts.
        values, counts = np.unique(outcomes, axis=1, return_counts=True)
        totals = random.multinomial(items, counts / items, RESAMPLES) @ values
        yield scored.contrast(f1(*np.moveaxis(totals, -1, 0)))
    else:
        # A resample's mean depends only on how often it draws each value.
        values, counts = np.unique(scored.contrast(outcomes), return_counts=True)
        for size in batch_sizes(len(values)):
            yield random.multinomial(items, counts / items, size) @ values / items


def _resample_word_pairs(
    values: np.ndarray, analogies: Sequence[tuple[str, ...]], random: np.random.Generator
) -> Iterator[np.ndarray]:
    """Means of `values`, in which a question counts once for each way to draw its two pairs."""
    first, second = _word_pairs(analogies)
    pairs = int(second.max()) + 1
    # A question that rests on one pair alone takes an extra last pair, which is drawn once.
    cells, shape = (first, np.where(first == second, pairs, second)), (pairs + 1, pairs + 1)
    tables = [
        sparse.csr_array((entries, cells), shape) for entries in (values, np.ones(len(values)))
    ]
    for counts in _counts(pairs, random):
        counts = np.pad(counts, ((0, 1), (0, 0)), constant_values=1)
        total, questions = ((counts * (table @ counts)).sum(axis=0) for table in tables)
        with np.errstate(invalid="ignore"):
            means = total / questions
        yield means


def _word_pairs(analogies: Sequence[tuple[str, ...]]) -> np.ndarray:
    """`[2, questions]`: a number for a : b and one for c : d, the lower first.

    A pair is the same in either order. One that meets only one other pair takes that one's
    number, so a set whose questions share nothing is resampled by question.
    """
    keys = {word: fold(word) for word in {word for question in analogies for word in question}}
    numbers: dict[frozenset[str], int] = {}
    pairs = np.sort(
        [
            [numbers.setdefault(frozenset((keys[x], keys[y])), len(numbers)) for x, y in halves]
            for halves in ((question[:2], question[2:]) for question in analogies)
        ]
    )
    lone = np.bincount(np.unique(pairs, axis=0).ravel()) == 1
    second = np.where(lone[pairs[:, 1]], *pairs.T)
    first = np.where(lone[pairs[:, 0]], second, pairs[:, 0])
    return np.unique([first, second], return_inverse=True)[1].reshape(2, -1)


def _add_run_error(
    errors: np.ndarray, scores: list[np.ndarray], random: np.random.Generator
) -> np.ndarray:
    """Adds the error of each model's mean score to the items' `errors`.

    A few runs give only a rough variance, so the sum is stretched from the normal distribution's
    95% to Student's, with the Welch-Satterthwaite degrees of freedom.
    """
    from scipy.special import ndtri, stdtrit  # Slow to import, and only this needs it.

    variances = np.array([run_scores.var(ddof=1) / len(run_scores) for run_scores in scores])
    freedoms = np.array([len(run_scores) - 1 for run_scores in scores])
    freedom = (np.nanvar(errors) + variances.sum()) ** 2 / (variances**2 / freedoms).sum()
    errors = errors + random.normal(0, math.sqrt(variances.sum()), len(errors))
    return errors * stdtrit(freedom, 0.975) / ndtri(0.975)


def _counts(items: int, random: np.random.Generator) -> Iterator[np.ndarray]:
    """Batches of `[items, resamples]`: how often each item is drawn."""
    for size in batch_sizes(items):
        cells = random.integers(items, size=(size, items)) * size + np.arange(size)[:, None]
        yield np.bincount(cells.ravel(), minlength=cells.size).reshape(items, size).astype(float)


def batch_sizes(values: int) -> list[int]:
    """The resamples in each batch, if one has so many values."""
    size = max(BATCH_VALUES // values, 1)
    return [min(size, RESAMPLES - start) for start in range(0, RESAMPLES, size)]


def f1(right: np.ndarray, predicted: np.ndarray, gold: np.ndarray) -> np.ndarray:
    """From counts of boundaries or classes. NaN where there are none."""
    with np.errstate(invalid="ignore"):
        return 2 * right / (predicted + gold)


def _spearman(outcomes: np.ndarray, ratings: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """`[runs, resamples]`, where each item is there `counts` times, `[items, resamples]`."""

    def dot(x: np.ndarray, y: np.ndarray) -> np.ndarray:
        return np.einsum("ir,ir,ir->r", counts, x, y)

    human = _centered_ranks(ratings, counts)
    spread, models = dot(human, human), (_centered_ranks(cosines, counts) for cosines in outcomes)
    with np.errstate(invalid="ignore"):
        return np.array(
            [dot(human, ranks) / np.sqrt(spread * dot(ranks, ranks)) for ranks in models]
        )


def _centered_ranks(values: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Each item's rank in each resample, less the middle rank. Ties share their mean rank."""
    places = np.unique(values, return_inverse=True)[1]
    tied = sparse.csr_array((np.ones(len(values)), (places, np.arange(len(values))))) @ counts
    return (tied.cumsum(axis=0) - (tied + len(values)) / 2)[places]
