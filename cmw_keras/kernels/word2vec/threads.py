"""The loop that each thread runs for a batch.

A thread takes its own worker's part of each phase, and then any part that nobody has begun.
So a busy machine slows training without stalling it, and the result depends only on the number
of workers.
"""

import numpy as np
from numpy import ndarray

from cmw_keras.kernels.compiling import entry_point, inlined
from cmw_keras.kernels.intrinsics import atomic_add, atomic_load, atomic_max, yield_processor
from cmw_keras.kernels.word2vec import rounds
from cmw_keras.kernels.word2vec.blocks import Block
from cmw_keras.kernels.word2vec.levels import Level, Parameters
from cmw_keras.kernels.word2vec.rounds import Round
from cmw_keras.kernels.word2vec.sampling import Sample

_LIST, _FIND, _TRAIN, _MERGE = range(4)
# The counters, each in a row of its own. Each worker's row, after these, has the phases begun.
_PARTS_DONE, _WORKERS_DONE, _FIRST_WORKER = range(3)
_SPINS = 2000  # A few microseconds. After them, a waiting thread lets others have its core.


def new_counters(workers: int) -> ndarray:
    return np.zeros((_FIRST_WORKER + workers, 16), np.int64)


def abandon(counters: ndarray) -> None:
    """Lets the other threads out of their loops, after this one has failed."""
    counters[:] = 1 << 60


@inlined
def _add_summed_steps(round: Round, worker: int, summed_steps: ndarray) -> None:
    """Adds the round's summed steps by row. Every used row gets some, so 0 means unchanged."""
    for local_id in range(1, round.states[worker].id_count):
        row = round.rows[worker, local_id]
        summed_steps[row] += round.summed_steps[worker, local_id] + np.float32(1e-20)


@entry_point
def work(
    parameters: Parameters,
    round: Round,
    level: Level,
    sample: Sample,
    block: Block,
    rates: tuple[float, float],
    block_rows: int,
    counters: ndarray,
    home: int,
    repeatable: bool,
    summed_steps: ndarray,
) -> None:
    """Trains on the sample, in rounds, together with the other threads.

    Without `repeatable`, it trains the worker `home` alone, in place, and waits for nobody.
    `summed_steps` adds up those of the rounds. It is `[workers, rows]`, or `[workers, 0]` not to.
    """
    workers, phase = len(round.states), 0
    while True:
        for offset in range(workers if repeatable else 1):
            worker, kind = (home + offset) % workers, phase % 4
            row, state = _FIRST_WORKER + worker, round.states[worker]
            if (
                atomic_load(counters, row, 0) > phase
                or atomic_max(counters, row, 0, phase + 1) > phase
            ):
                continue
            if kind == _LIST:
                rounds.list_rows(round, level, sample, worker, block_rows)
                if repeatable:
                    rounds.sort_by_owner(round, worker)
            elif kind == _TRAIN:
                if repeatable:
                    rounds.copy_shared(parameters, round, worker)
                rounds.train_round(parameters, round, level, sample, worker, block, rates)
                if summed_steps.shape[1]:
                    _add_summed_steps(round, worker, summed_steps[worker])
            elif kind == _FIND and repeatable:
                rounds.find_shared(round, worker)
            elif repeatable:
                rounds.merge_shared(parameters, round, worker)
            if kind == _MERGE and state.stop == sample.sizes[worker]:
                if not repeatable:
                    return
                if state.first < state.stop or phase == _MERGE:
                    atomic_add(counters, _WORKERS_DONE, 0, 1)
            atomic_add(counters, _PARTS_DONE, 0, 1)
        phase, spins = phase + 1, 0
        while repeatable and atomic_load(counters, _PARTS_DONE, 0) < phase * workers:
            spins += 1
            if spins > _SPINS:
                yield_processor()
        if phase % 4 == 0 and atomic_load(counters, _WORKERS_DONE, 0) >= workers:
            return
