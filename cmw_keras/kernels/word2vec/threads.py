"""The loop that each thread runs for a batch.

A round has two phases: training and merging. A thread takes its own worker's part of each, and
then any part that nobody has begun. So a busy machine slows training without stalling it, and the
result depends only on the number of workers.
"""

import numpy as np
from numpy import ndarray

from cmw_keras.kernels.compiling import entry_point, inlined
from cmw_keras.kernels.intrinsics import atomic_add, atomic_load, atomic_max, yield_processor
from cmw_keras.kernels.word2vec.levels import Level, Parameters
from cmw_keras.kernels.word2vec.rounds import (
    Planner,
    Plans,
    merge_copies,
    plan_round,
    train_round,
)
from cmw_keras.kernels.word2vec.sampling import Sample
from cmw_keras.kernels.word2vec.steps import Step

# The counters, each in a row of its own. After these, each worker's row has the phases that it has
# begun, and each plan's has the rounds up to the one that it holds.
_PARTS_DONE, _PLANS_BEGUN, _FIRST_WORKER = range(3)
_SPINS = 2000  # A few microseconds. After them, a waiting thread lets others have its core.


def new_counters(workers: int, plans: Plans) -> ndarray:
    return np.zeros((_FIRST_WORKER + workers + len(plans.counts), 16), np.int64)


def abandon(counters: ndarray) -> None:
    """Lets the other threads out of their loops, after this one has failed."""
    counters[:] = 1 << 60


@inlined
def _claims(counters: ndarray, row: int, number: int) -> bool:
    """Whether this thread is the first to take the task with this number."""
    return (
        atomic_load(counters, row, 0) <= number
        and atomic_max(counters, row, 0, number + 1) <= number
    )


@entry_point
def work(
    parameters: Parameters,
    plans: Plans,
    planner: Planner,
    level: Level,
    sample: Sample,
    step: Step,
    rates: tuple[float, float],
    counters: ndarray,
    home: int,
    rounds: int,
    totals: ndarray,
    summed_steps: ndarray,
) -> None:
    """Trains on the sample in so many rounds, together with the other threads.

    If `step` has no slots for copies, it trains the worker `home` alone, in place.

    Args:
        totals: `[workers, 2 or more]`, adds up each one's loss and predictions.
        summed_steps: `[workers, rows]`, adds up those. It has no columns if nobody needs them.
    """
    workers, ring, state = len(sample.sizes), len(plans.counts), step.state[0]
    together = len(step.slots) > 0
    for phase in range(2 * rounds if together else 1):
        number, spins = phase // 2, 0
        while together:
            done = atomic_load(counters, _PARTS_DONE, 0)
            planned = atomic_load(counters, _FIRST_WORKER + workers + number % ring, 0) > number
            if planned and done >= phase * workers:
                break
            later = atomic_load(counters, _PLANS_BEGUN, 0)
            can_plan = len(planner.copies) and later < min(rounds, done // (2 * workers) + ring)
            if can_plan and _claims(counters, _PLANS_BEGUN, later):
                plan_round(plans, planner, level, sample, later, step.listed)
                atomic_max(counters, _FIRST_WORKER + workers + later % ring, 0, later + 1)
            elif (spins := spins + 1) > _SPINS:
                yield_processor()
        for offset in range(workers if together else 1):
            worker = (home + offset) % workers
            if not _claims(counters, _FIRST_WORKER + worker, phase):
                continue
            if phase % 2:
                merge_copies(parameters, plans, number, worker, workers)
            else:
                state.loss = state.predictions = 0
                by_row = summed_steps[worker]
                train_round(parameters, plans, level, sample, number, worker, step, rates, by_row)
                totals[worker, 0] += state.loss
                totals[worker, 1] += state.predictions
            atomic_add(counters, _PARTS_DONE, 0, 1)
