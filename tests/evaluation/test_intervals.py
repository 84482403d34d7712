import itertools

import numpy as np
import pytest
from scipy import stats

from cmw_keras.errors import InputError
from cmw_keras.evaluation import Benchmark, Result, compare_results, mean_result, statistics

PAIRS = 24
FIRST, SECOND = np.array(list(itertools.permutations(range(PAIRS), 2))).T
QUESTIONS = [(f"x{i}", f"y{i}", f"x{j}", f"y{j}") for i, j in zip(FIRST, SECOND, strict=True)]
ANALOGIES = Benchmark("all pairs", QUESTIONS, categories={"some": np.arange(100)})


def result(benchmark, outcomes, known=None, method="3cosadd"):
    known = np.ones(len(benchmark), bool) if known is None else known
    return Result(benchmark, method, "skip", np.asarray(outcomes, float) * known, known)


def answers(random):
    """Each pair is easy or hard in all its questions. Half are right on average."""
    ease = random.normal(size=PAIRS)
    return ease[FIRST] + ease[SECOND] + random.normal(size=len(QUESTIONS)) > 0


def holds(report, value):
    return report.interval[0] <= value <= report.interval[1]


def test_analogy_intervals_equal_rebuilding_the_questions_from_drawn_pairs():
    random = np.random.default_rng(0)
    a, b = answers(random), answers(random)
    both = compare_results(result(ANALOGIES, a), result(ANALOGIES, b))
    for report, values in [(both.a, 1.0 * a), (both, 1.0 * a - b)]:
        table = np.full((PAIRS, PAIRS), np.nan)
        table[FIRST, SECOND] = values
        drawn = random.integers(PAIRS, size=(2000, PAIRS))
        means = np.nanmean(table[drawn[:, :, None], drawn[:, None, :]], axis=(1, 2))
        assert report.interval == pytest.approx(np.percentile(means, [2.5, 97.5]), abs=0.025)


def test_analogy_intervals_cover_the_true_score(monkeypatch):
    monkeypatch.setattr(statistics, "RESAMPLES", 300)
    random = np.random.default_rng(1)
    covered = [holds(result(ANALOGIES, answers(random)), 0.5) for _ in range(100)]
    assert 88 <= sum(covered) < 100  # Resampling questions covers about 40.


def test_a_word_pair_is_the_same_reversed_or_in_capitals():
    right = answers(np.random.default_rng(2))
    twice = Benchmark("twice", QUESTIONS + [(b.upper(), a, d, c) for a, b, c, d in QUESTIONS])
    expected = result(ANALOGIES, right).interval
    assert result(twice, np.tile(right, 2)).interval == pytest.approx(expected)


@pytest.mark.parametrize(("count", "words"), [(1, "abcd"), (400, "abcd"), (400, "a")])
def test_questions_that_share_no_pair_are_resampled_one_by_one(count, words):
    apart = Benchmark("apart", [tuple(f"{w}{i}" for w in words) for i in range(count)])
    right = np.arange(count) % 4 == 0
    expected = np.array(stats.binom.interval(0.95, count, right.mean())) / count
    assert result(apart, right).interval == pytest.approx(expected, abs=0.006)


def test_a_mean_result_averages_scores_on_the_items_that_every_run_covers():
    random = np.random.default_rng(3)
    ratings = random.integers(8, size=50).astype(float)
    rated = Benchmark("rated", [(f"a{i}", f"b{i}") for i in range(50)], ratings)
    cosines = np.round(ratings + random.normal(size=(3, 50)) * [[1], [3], [9]])
    runs = [
        result(rated, run_cosines, np.arange(50) != i, "spearman")
        for i, run_cosines in enumerate(cosines)
    ]
    scores = [stats.spearmanr(run_cosines[3:], ratings[3:]).statistic for run_cosines in cosines]
    mean = mean_result(runs)
    assert (mean.score, mean.covered) == (pytest.approx(np.mean(scores)), 47)
    assert compare_results(mean, runs[0]).difference == pytest.approx(np.mean(scores) - scores[0])
    assert mean_result([mean_result(runs[:2]), runs[2]]).interval == mean.interval
    assert mean_result(runs[:1] * 3).interval == pytest.approx(runs[0].interval)


def test_a_category_of_a_mean_is_the_mean_of_that_category():
    runs = [result(ANALOGIES, answers(np.random.default_rng(seed))) for seed in range(3)]
    part = mean_result([run.categories["some"] for run in runs])
    assert mean_result(runs).categories["some"].interval == part.interval


def test_seeds_that_differ_alike_on_every_item_give_welchs_interval():
    queries = Benchmark("queries", [(str(i), "") for i in range(9)], judgements=[{}] * 9)
    a, b = [0.50, 0.56, 0.53], [0.41, 0.45, 0.52, 0.40]
    means = [
        mean_result([result(queries, [score] * 9) for score in run_scores]) for run_scores in (a, b)
    ]
    expected = stats.ttest_ind(a, b, equal_var=False).confidence_interval()
    assert compare_results(*means).interval == pytest.approx(tuple(expected), abs=0.008)


@pytest.mark.parametrize("seed_spread", [0.01, 0.1, 1])
def test_intervals_over_three_seeds_cover_the_true_difference(monkeypatch, seed_spread):
    monkeypatch.setattr(statistics, "RESAMPLES", 300)
    random = np.random.default_rng(4)
    queries = Benchmark("queries", [(str(i), "") for i in range(40)], judgements=[{}] * 40)

    def model():
        runs = random.normal(size=40) + seed_spread * random.normal(size=(3, 1))
        return mean_result([result(queries, run) for run in runs])

    assert 88 <= sum(holds(compare_results(model(), model()), 0) for _ in range(100)) < 100


def test_results_that_cannot_be_averaged_are_refused():
    one = result(ANALOGIES, np.zeros(len(QUESTIONS)))
    with pytest.raises(InputError, match="at least one"):
        mean_result([])
    with pytest.raises(InputError, match="different items"):
        mean_result([one, one.categories["some"]])
    with pytest.raises(InputError, match="scored differently"):
        mean_result([one, result(ANALOGIES, one.outcomes, method="3cosmul")])
