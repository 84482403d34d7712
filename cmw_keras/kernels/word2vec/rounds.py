"""How several workers train one table and get the same result however they are timed.

They go in rounds of so many nodes each:

1. `plan_round` finds the rows that several workers will use. It reads no weight, so a thread does
   it for a later round whenever it would otherwise wait.
2. `train_round`: each worker trains, on private copies of those rows and on the others in place.
3. `merge_copies`: the copies' changes are added to the rows, in a fixed order.
"""

from typing import NamedTuple, Self

import numpy as np
from numpy import float32, ndarray, uint32, uint64

from cmw_keras.kernels.compiling import compiled, inlined
from cmw_keras.kernels.fetching import fetch_all, fetch_row
from cmw_keras.kernels.intrinsics import prefetch_to_write
from cmw_keras.kernels.memory import aligned_zeros
from cmw_keras.kernels.word2vec.levels import BLOCK, Level, Parameters
from cmw_keras.kernels.word2vec.pairing import list_rows, train_on_negatives, train_on_tree
from cmw_keras.kernels.word2vec.sampling import Sample, nodes_of
from cmw_keras.kernels.word2vec.steps import FETCHED, Step
from cmw_keras.kernels.word2vec.update import FIRST_SLOT, Worker

# Changes are summed until their summed steps (rate times absolute error) reach this. Beyond it,
# each copy of a busy row has gone most of the way alone, and their sum would overshoot.
MOST_SUMMED_STEP = 2.0
_AHEAD = 4  # How many rows are prefetched ahead of the one that is copied or merged.


class Plans(NamedTuple):
    """The copies that the next few rounds need. Round `n` has plan `n % plans`.

    A copy's number is `worker * slots + slot`, with slots from `FIRST_SLOT` on.

    Attributes:
        nodes: How many each worker takes in a round.
        slots: How many each worker has.
        first_copy: The table's row for copy 0.
        counts: `[plans, workers + 1]`, the slots that each worker uses, and the shared rows.
        originals: `[plans, copies]`, the row that each is a copy of.
        earlier: `[plans, copies]`, the previous worker's copy of the same row, or 0.
        lasts: `[plans, shared rows]`, the last copy of each.
        summed_steps: `[copies]`, the rate times the absolute error, over this round's steps.
    """

    nodes: int
    slots: int
    first_copy: int
    counts: ndarray
    originals: ndarray
    earlier: ndarray
    lasts: ndarray
    summed_steps: ndarray

    @classmethod
    def empty(cls, workers: int, nodes: int, slots: int, rows: int) -> Self:
        plans = 4 + workers // 4
        counts = np.zeros((plans, workers + 16), np.int64)
        lists = np.zeros((3, plans, workers * slots), uint32)
        return cls(nodes, slots, rows, counts, *lists, aligned_zeros(workers * slots))  # type: ignore[call-arg]


class Planner(NamedTuple):
    """A thread's memory of who uses each row. It is empty if the thread makes no plans.

    Attributes:
        turns: `[rows + 1]`: twice the number of the last worker's turn that used the row, plus 1 if
            it gave that worker a copy. The last entry is twice the turns so far.
        copies: `[rows]`, that copy.
    """

    turns: ndarray
    copies: ndarray

    @classmethod
    def empty(cls, rows: int) -> Self:
        return cls(np.zeros(rows + 1, uint32), np.zeros(rows, uint32))


@compiled
def plan_round(
    plans: Plans, planner: Planner, level: Level, sample: Sample, number: int, listed: ndarray
) -> None:
    """Gives a copy to each user of each row that several workers use in the round."""
    plan, workers, turns = number % len(plans.counts), len(sample.sizes), planner.turns
    first_turn, first, shared = turns[-1] + 2, number * plans.nodes, 0
    for worker in range(workers):
        nodes, turn = nodes_of(sample, worker), first_turn + 2 * worker
        plans.counts[plan, worker] = FIRST_SLOT
        start = max(0, first - level.window)
        for block in range(first, min(first + plans.nodes, len(nodes.ids)), BLOCK):
            for row in listed[: list_rows(listed, level, nodes, block, start)]:
                last = turns[row]
                # Unsigned, a turn of an earlier round counts as later than this one.
                if uint64(last - first_turn) >= uint64(turn - first_turn):
                    turns[row] = max(last, turn)  # No other worker has used it.
                    continue
                if last % 2 == 0:  # Its first user needs a copy after all.
                    planner.copies[row] = 0
                    _add_copy(plans, planner, plan, (last - first_turn) // 2, row)
                    plans.lasts[plan, shared] = row
                    shared += 1
                _add_copy(plans, planner, plan, worker, row)
                turns[row] = turn + 1
            start = block + BLOCK + level.window
    for k in range(shared):  # from rows to their last copies
        plans.lasts[plan, k] = planner.copies[plans.lasts[plan, k]]
    plans.counts[plan, workers] = shared
    turns[-1] = first_turn + 2 * workers


@inlined
def _add_copy(plans: Plans, planner: Planner, plan: int, worker: int, row: int) -> None:
    copy = worker * plans.slots + plans.counts[plan, worker]
    plans.counts[plan, worker] += 1
    plans.originals[plan, copy], plans.earlier[plan, copy] = row, planner.copies[row]
    planner.copies[row] = copy


@compiled
def train_round(
    parameters: Parameters,
    plans: Plans,
    level: Level,
    sample: Sample,
    number: int,
    worker: int,
    step: Step,
    rates: tuple[float, float],
    summed_steps: ndarray,
) -> None:
    """Trains on a worker's nodes. The rate goes linearly between `rates` over its whole sample."""
    plan, nodes = number % len(plans.counts), nodes_of(sample, worker)
    first_slot = worker * plans.slots
    copies = slice(first_slot, first_slot + max(plans.counts[plan, worker], FIRST_SLOT))
    originals = plans.originals[plan, copies]
    trained = Worker(plans.first_copy + first_slot, plans.summed_steps[copies], summed_steps)
    _make_copies(parameters, originals, step.slots, trained)
    for key in range(FETCHED):  # Another worker may have taken any row since.
        step.state[0].fetched[key] = 0
    first = number * plans.nodes
    stop = min(first + plans.nodes, len(nodes.ids))
    for block in range(first - BLOCK, stop, BLOCK):  # The first turn only fetches.
        if block + BLOCK < stop:
            start = max(0, first - level.window) if block < first else block + BLOCK + level.window
            count = list_rows(step.listed, level, nodes, block + BLOCK, start)
            _fetch_rows(parameters, step.listed[:count], step, trained.first_copy)
        if block < first:
            continue
        step.state[0].rate = rates[0] + (rates[1] - rates[0]) * block / len(nodes.ids)
        if len(level.paths.starts):
            train_on_tree(parameters, level, nodes, block, step, trained)
        else:
            train_on_negatives(parameters, level, nodes, block, step, trained)
    for row in originals[FIRST_SLOT:]:
        step.slots[row] = 0


@inlined
def _make_copies(
    parameters: Parameters, originals: ndarray, slots: ndarray, worker: Worker
) -> None:
    table = parameters.table
    for slot in range(FIRST_SLOT, len(originals)):
        row, copy = originals[slot], worker.first_copy + slot
        if slot + _AHEAD < len(originals):
            fetch_row(table, np.int64(originals[slot + _AHEAD]), np.False_)
            fetch_row(table, copy + _AHEAD, np.True_)
        values, copied = table[row], table[copy]
        for column in range(len(values)):
            copied[column] = values[column]
        if len(parameters.sums):
            parameters.sums[copy] = parameters.sums[row]
        slots[row], worker.copy_steps[slot] = slot, 0


@inlined
def _fetch_rows(parameters: Parameters, listed: ndarray, step: Step, first_copy: int) -> None:
    """Has the coming steps prefetch these rows, but for those that were fetched lately."""
    fetched, cold = step.state[0].fetched, uint64(0)
    for k in range(len(listed) if len(step.slots) else 0):
        slot = step.slots[listed[k]]
        listed[k] = first_copy + slot if slot else listed[k]
    for row in listed:
        key = row & uint32(FETCHED - 1)
        listed[cold], cold, fetched[key] = row, cold + uint64(fetched[key] != row), row
    for row in listed[: cold if len(parameters.sums) else uint64(0)]:
        prefetch_to_write(parameters.sums, row)
    fetch_all(step.upcoming[0], parameters.table, listed[:cold])


@compiled
def merge_copies(parameters: Parameters, plans: Plans, number: int, part: int, parts: int) -> None:
    """Adds the copies' changes to one of so many parts of the shared rows."""
    table, sums, plan = parameters.table, parameters.sums, number % len(plans.counts)
    shared = plans.counts[plan, parts]
    earlier, originals = plans.earlier[plan], plans.originals[plan]
    lasts = plans.lasts[plan, shared * part // parts : shared * (part + 1) // parts]
    for k in range(len(lasts)):
        copy = lasts[min(k + _AHEAD, len(lasts) - 1)]
        fetch_row(table, np.int64(originals[copy]), np.True_)
        while copy:
            fetch_row(table, plans.first_copy + copy, np.False_)
            copy = earlier[copy]

        copy, count, total, most = lasts[k], 0, 0.0, MOST_SUMMED_STEP
        row = originals[copy]
        while copy:
            count, total = count + 1, total + plans.summed_steps[copy]
            copy, most = earlier[copy], max(most, plans.summed_steps[copy])
        scale = float32(1 if total <= most else most / total)

        copy, keep, values = lasts[k], float32(1 - count * scale), table[row]
        sum_before = sums[row] if len(sums) else float32(0)
        while copy:
            copied = table[plans.first_copy + copy]
            for column in range(len(values) if total else 0):
                values[column] = keep * values[column] + scale * copied[column]
            if len(sums):
                sums[row] += sums[plans.first_copy + copy] - sum_before
            copy, keep = earlier[copy], float32(1)
