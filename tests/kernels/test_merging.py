"""Merging several processes' changes, against a dense NumPy version."""

import numpy as np
import pytest

from cmw_keras.kernels.word2vec.changes import Rows
from cmw_keras.kernels.word2vec.curvature import CURVATURE_PER_ERROR, Curvature
from cmw_keras.kernels.word2vec.merging import Merger, Processes

ROWS, WIDTH = 700, 13
IS_TARGET = np.arange(ROWS) >= 300


class Recording(Processes):
    sent = 0

    def exchange(self, sent):
        self.sent += sent[0][1].size
        return super().exchange(sent)


def start():
    random = np.random.default_rng(0)
    lengths = np.where(IS_TARGET[:, None], 0.7 ** np.arange(WIDTH), 0.7 ** np.arange(WIDTH)[::-1])
    return (random.normal(size=(ROWS, WIDTH)) * lengths).astype("f4")


def merged(changes, summed_steps, processes=None, threads=1, adagrad=False):
    """What the merge adds to the table and to Adagrad's sums, each of which a user raises by 1."""
    rows = Rows(start(), np.ones(ROWS if adagrad else 0, "f4"))
    with Merger(processes or Processes(len(changes)), IS_TARGET, WIDTH, threads=threads) as merger:
        merger.begin(rows)
        for place, (change, steps) in enumerate(zip(changes, summed_steps, strict=True)):
            rows.table[steps > 0] += change[steps > 0]
            rows.sums[(steps > 0)[: len(rows.sums)]] += 1
            merger.take(rows, steps.astype("f4"), place)
            np.testing.assert_array_equal(rows.table, start())
        merger.merge(rows)
    return rows.table - start(), rows.sums - 1


@pytest.mark.parametrize("count", [2, 3, 40])
def test_the_sum_is_scaled_by_the_curvature_in_each_direction(count):
    random = np.random.default_rng(count)
    changes = random.normal(0, 0.01, (count, ROWS, WIDTH))
    summed_steps = np.exp(random.uniform(-4, 4, ROWS)) * (random.random((count, ROWS)) < 0.6)
    found, _ = merged(changes, summed_steps)
    np.testing.assert_array_equal(found, merged(changes, summed_steps, threads=3)[0])

    plain = (changes * (summed_steps > 0)[..., None]).sum(axis=0)
    expected, weights = plain.copy(), summed_steps.sum(axis=0)
    for side in IS_TARGET, ~IS_TARGET:
        others = start()[~side] * np.sqrt(weights[~side] / weights[~side].sum())[:, None]
        values, directions = np.linalg.eigh(others.T @ others)
        x = summed_steps[:, side, None] * values * CURVATURE_PER_ERROR
        scales = np.expm1(-x.sum(axis=0)) / np.minimum(np.expm1(-x).sum(axis=0), -1e-30)
        expected[side] = (plain[side] @ directions * scales) @ directions.T
    assert np.linalg.norm(found - expected) < 0.4 * np.linalg.norm(plain - expected)


@pytest.mark.parametrize(
    ("summed_steps", "times"), [([1e-4] * 4, 4), ([1e9] * 4, 1), ([0, 1e9, 0, 0], 1), ([0] * 4, 0)]
)
def test_rare_rows_are_added_busy_ones_averaged_and_a_lone_change_is_kept(summed_steps, times):
    change = np.random.default_rng(1).normal(0, 0.01, (ROWS, WIDTH))
    found, _ = merged([change] * 4, np.outer(summed_steps, np.ones(ROWS)))
    np.testing.assert_allclose(found, times * change, atol=times * 4e-4)


def test_adagrads_steps_shrink_as_if_one_process_had_added_all_the_squares():
    change = np.random.default_rng(1).normal(0, 0.01, (ROWS, WIDTH))
    found, sums = merged([change] * 8, np.full((8, ROWS), 1e-4), adagrad=True)
    # The mean of 1 / sqrt(sum), as the sum goes from 1 to 9, and as it goes from 1 to 2.
    together, apart = (np.mean(np.linspace(1, end, 10_000) ** -0.5) for end in (9, 2))
    np.testing.assert_allclose(found, 8 * change * together / apart, atol=2e-3)
    assert (sums == 8).all()


def test_only_the_rows_that_were_used_are_sent():
    sizes, change = [], np.ones((ROWS, WIDTH))
    for step in 1, 16:
        merged([change] * 2, [1.0 * (np.arange(ROWS) % step == 0)] * 2, processes := Recording(2))
        sizes.append(processes.sent)
    assert sizes[1] < sizes[0] / 8


def test_a_change_that_is_not_a_number_stays_so():
    changes = np.zeros((2, ROWS, WIDTH))
    changes[1, 5, 2] = np.nan
    found, _ = merged(changes, np.ones((2, ROWS)))
    assert np.flatnonzero(np.isnan(found).any(axis=1)).tolist() == [5]


def test_the_top_directions_are_found_in_a_wide_table():
    random = np.random.default_rng(2)
    table = random.normal(size=(2000, 100)).astype("f4")
    table[:1000, 7] *= 10
    table[1000:, 9] *= 5
    found = Curvature.estimate(table, np.arange(2000) >= 1000, np.ones(2000, "f4"), depth=16)
    assert abs(found.directions[0, 0, 9]) > 0.99 and abs(found.directions[1, 0, 7]) > 0.99
    np.testing.assert_allclose(found.values[:, 0] / CURVATURE_PER_ERROR, [4 * 25, 100], rtol=0.15)
