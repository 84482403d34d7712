"""How several workers train one table and get the same result however they are timed.

They go in rounds of a few hundred nodes each. A round has four phases, and every worker
finishes one before any starts the next:

1. `list_rows`: each lists the rows that its nodes use.
2. `find_shared`: each finds, among the rows that it owns, those that several listed.
3. `train_round`: each trains, on private copies of the shared rows and on the others in place.
4. `merge_shared`: each adds the copies' changes to the rows that it owns, in a fixed order.

Every phase is divided among all the workers, so none of the work is serial.
"""

from typing import NamedTuple, Self

import numpy as np
from numpy import float32, ndarray

from cmw_keras.kernels.compiling import compiled, inlined
from cmw_keras.kernels.vectors import Upcoming, add_sum
from cmw_keras.kernels.word2vec.blocks import Block, LocalRows
from cmw_keras.kernels.word2vec.levels import BLOCK, Level, Parameters
from cmw_keras.kernels.word2vec.pairing import pair_block
from cmw_keras.kernels.word2vec.sampling import Sample
from cmw_keras.kernels.word2vec.update import BlockStep, train_block

MOST_LOCAL_IDS = 1 << 16
CACHED_ROWS = 256  # A row is taken to have left the cache once so many others were fetched.
# Changes are summed until their summed steps (rate times absolute error) reach this. Beyond it,
# each copy of a busy row has gone most of the way alone, and their sum would overshoot.
MOST_SUMMED_STEP = 2.0

# Padded, so that no two workers' states share a cache line.
STATE = np.dtype(
    {
        "names": ["first", "stop", "id_count", "loss", "predictions"],
        "formats": ["i8", "i8", "i8", "f8", "f8"],
        "itemsize": 128,
    }
)


class Round(NamedTuple):
    """Each worker's part of the current round. It gives the rows that it uses local ids, from 1.

    Attributes:
        nodes: The most that a worker takes in a round.
        first_copy: The table's rows from here on are copies, one for each worker and local id.
        states: `[workers]`: its range of nodes, number of local ids, and the batch's totals.
        local_ids: `[workers, rows]`, each row's local id, or 0.
        rows, working_rows: `[workers, local ids]`, the row, and where the worker trains it.
        summed_steps: `[workers, local ids]`, rate times absolute error, over the row's steps.
        fetches, fetch_starts: The rows to prefetch, and where each block's begin.
        fetched: `[workers, local ids]`, the row's last place in `fetches`.
        fetch_span: `[workers, 2]`, the part of `fetches` that is under way.
        by_owner, owner_starts: Each worker's local ids by owner, and where each owner's begin.
        next_user: Beside `by_owner`, the next entry for the same row, in a ring of its users. An
            entry is a place in a worker's `by_owner`, as `worker * MOST_LOCAL_IDS + place`.
        last_user: `[rows]`, scratch for owners.
        copies, ones: `[workers, workers]`, scratch for merging.
    """

    nodes: int
    first_copy: int
    states: ndarray
    local_ids: ndarray
    rows: ndarray
    working_rows: ndarray
    summed_steps: ndarray
    fetches: ndarray
    fetch_starts: ndarray
    fetched: ndarray
    fetch_span: ndarray
    by_owner: ndarray
    owner_starts: ndarray
    next_user: ndarray
    last_user: ndarray
    copies: ndarray
    ones: ndarray

    @classmethod
    def empty(cls, workers: int, nodes: int, rows: int, id_count: int) -> Self:
        def each(count: int, dtype: type) -> ndarray:
            return np.zeros((workers, count), dtype)

        return cls(
            nodes=nodes,
            first_copy=rows,
            states=np.zeros(workers, STATE),
            local_ids=each(rows, np.uint16),
            rows=each(id_count, np.uint32),
            working_rows=each(id_count, np.uint32),
            summed_steps=each(id_count, float32),
            fetches=each(2 * id_count, np.uint32),
            fetch_starts=each(nodes // BLOCK + 32, np.uint32),
            fetched=each(id_count, np.int32),
            fetch_span=each(32, np.uint32),
            by_owner=each(id_count, np.uint32),
            owner_starts=each(workers + 32, np.uint32),
            next_user=each(id_count, np.int32),
            last_user=np.zeros(rows, np.int32),
            copies=each(workers + 32, np.uint32),
            ones=np.ones(workers, float32),
        )


@inlined
def _listed(round: Round, worker: int, counts: tuple[int, int], row: int) -> tuple[int, int]:
    """Gives the row a local id, and a fetch, if it needs them. Returns the new `counts` of both."""
    user, at, (count, fetches) = np.uint32(worker), np.uint32(row), counts
    # Arithmetic stands in for branches here, which the processor could not predict.
    is_new = round.local_ids[user, at] == 0
    round.local_ids[user, at] += count * is_new
    round.rows[user, np.uint32(count)], local_id = at, round.local_ids[user, at]
    is_cold = is_new | (fetches - round.fetched[user, local_id] > CACHED_ROWS)
    round.fetched[user, local_id] += (fetches - round.fetched[user, local_id]) * is_cold
    round.fetches[user, np.uint32(fetches)] = local_id
    return count + is_new, min(fetches + is_cold, round.fetches.shape[1] - 1)


@compiled
def list_rows(round: Round, level: Level, sample: Sample, worker: int, block_rows: int) -> None:
    """Takes the worker's next blocks, for as long as their rows are sure to have local ids."""
    state, local_ids, rows = round.states[worker], round.local_ids[worker], round.rows[worker]
    ids, size, paths = sample.ids[worker], sample.sizes[worker], level.paths
    for row in rows[1 : state.id_count]:
        local_ids[row] = 0
    first = stop = state.stop
    listed, counts, blocks = max(0, first - level.window), (np.int64(1), np.int64(0)), 0
    while stop < min(size, first + round.nodes) and counts[0] + block_rows < len(rows):
        round.fetch_starts[worker, blocks] = counts[1]
        for node in sample.negatives[worker, stop // BLOCK]:
            counts = _listed(round, worker, counts, level.targets + node)
        for parent in sample.parents[worker, stop : min(size, stop + BLOCK)]:
            if parent >= 0:
                counts = _listed(round, worker, counts, level.parents + parent)
        stop, blocks = min(size, stop + BLOCK), blocks + 1
        for node in ids[listed : min(size, stop + level.window)]:
            counts = _listed(round, worker, counts, level.inputs + node)
            for k in range(level.subwords.shape[1]):
                if level.subwords[node, k] >= 0:
                    counts = _listed(round, worker, counts, level.subwords[node, k])
            if not len(paths.starts):
                counts = _listed(round, worker, counts, level.targets + node)
                continue
            for row in paths.rows[paths.starts[node] : paths.starts[node + 1]]:
                counts = _listed(round, worker, counts, row)
        listed = stop + level.window
    count, starts = counts[0], round.fetch_starts[worker]
    starts[blocks] = starts[blocks + 1] = starts[-1] = counts[1]
    for local_id in range(1, count):
        round.working_rows[worker, local_id] = rows[local_id]
        round.summed_steps[worker, local_id] = 0
    state.first, state.stop, state.id_count = first, stop, count


@inlined
def _owner(row: int, workers: int) -> int:
    """Returns the worker that merges a row. It is the same for a cache line of `last_user`."""
    return ((row >> 4) * 0x9E3779B1 & 0xFFFFFFFF) * workers >> 32


@compiled
def sort_by_owner(round: Round, worker: int) -> None:
    """Sorts the worker's local ids by their rows' owners, with a counting sort."""
    workers, rows, starts = len(round.states), round.rows[worker], round.owner_starts[worker]
    for owner in range(workers + 2):
        starts[owner] = 0
    for row in rows[1 : round.states[worker].id_count]:
        starts[_owner(row, workers) + 2] += 1
    for owner in range(workers):
        starts[owner + 2] += starts[owner + 1]
    for local_id in range(1, round.states[worker].id_count):
        after = _owner(rows[local_id], workers) + 1
        round.by_owner[worker, starts[after]] = local_id
        starts[after] += 1


@inlined
def _owned(round: Round, worker: int, owner: int) -> range:
    """Returns the places in the worker's `by_owner` that are the owner's."""
    return range(round.owner_starts[worker, owner], round.owner_starts[worker, owner + 1])


@compiled
def find_shared(round: Round, owner: int) -> None:
    """Joins each row's entries in a ring, in the workers' order. A lone entry leads to itself."""
    workers, next_user = len(round.states), round.next_user
    for worker in range(workers):
        for place in _owned(round, worker, owner):
            round.last_user[round.rows[worker, round.by_owner[worker, place]]] = -1
    for worker in range(workers):
        for place in _owned(round, worker, owner):
            row = round.rows[worker, round.by_owner[worker, place]]
            entry, last = worker * MOST_LOCAL_IDS + place, round.last_user[row]
            next_user[worker, place] = round.last_user[row] = entry
            if last >= 0:
                before = last // MOST_LOCAL_IDS, last % MOST_LOCAL_IDS
                next_user[worker, place], next_user[before] = next_user[before], entry


@compiled
def copy_shared(parameters: Parameters, round: Round, worker: int) -> None:
    """Gives the worker a private copy of each row that others use too."""
    table = parameters.table
    copy = round.first_copy + worker * round.rows.shape[1]
    for place in range(round.states[worker].id_count - 1):
        if round.next_user[worker, place] != worker * MOST_LOCAL_IDS + place:
            local_id = round.by_owner[worker, place]
            row = round.rows[worker, local_id : local_id + 1]
            add_sum(table, copy, float32(0), float32(1), round.ones, table, row)
            if len(parameters.sums):
                parameters.sums[copy] = parameters.sums[row[0]]
            round.working_rows[worker, local_id], copy = copy, copy + 1


@compiled
def train_round(
    parameters: Parameters,
    round: Round,
    level: Level,
    sample: Sample,
    worker: int,
    block: Block,
    rates: tuple[float, float],
) -> None:
    """Trains the worker's blocks. The rate goes linearly between `rates` over its whole sample."""
    state = round.states[worker]
    local = LocalRows(round.local_ids[worker], round.working_rows[worker])
    fetches, starts = round.fetches[worker], round.fetch_starts[worker]
    upcoming = Upcoming(fetches, round.fetch_span[worker])
    for k in range(starts[-1]):  # from local ids to rows
        fetches[k] = local.rows[fetches[k]]
    for number, first in enumerate(range(state.first, state.stop, BLOCK)):
        rate = rates[0] + (rates[1] - rates[0]) * first / sample.sizes[worker]
        upcoming.span[0], upcoming.span[1] = starts[number + 1], starts[number + 2]
        step = BlockStep(rate, level.weight, round.summed_steps[worker], upcoming)
        hidden_count, predictions = pair_block(block, local, level, sample, worker, first)
        state.loss += train_block(parameters, level, block, hidden_count, step)
        state.predictions += predictions


@compiled
def merge_shared(parameters: Parameters, round: Round, owner: int) -> None:
    """Adds the copies' changes to each shared row that is the owner's, in the workers' order."""
    table, sums, copies = parameters.table, parameters.sums, round.copies[owner]
    for worker in range(len(round.states)):
        for place in _owned(round, worker, owner):
            entry, last = round.next_user[worker, place], worker * MOST_LOCAL_IDS + place
            if entry >= last:
                continue  # Only the last of several users leads back to an earlier one.
            row = np.int64(round.rows[worker, round.by_owner[worker, place]])
            count, total, most, previous = 0, 0.0, MOST_SUMMED_STEP, -1
            while previous != last:
                user, at = entry // MOST_LOCAL_IDS, entry % MOST_LOCAL_IDS
                local_id = round.by_owner[user, at]
                copies[count] = round.working_rows[user, local_id]
                summed_step = round.summed_steps[user, local_id]
                count, total, most = count + 1, total + summed_step, max(most, summed_step)
                previous, entry = entry, round.next_user[user, at]
            if total != 0:
                scale = float32(min(1.0, most / total))
                add_sum(
                    table, row, float32(1 - count * scale), scale, round.ones, table, copies[:count]
                )
            if len(sums):
                before = sums[row]
                for copy in copies[:count]:
                    sums[row] += sums[copy] - before
