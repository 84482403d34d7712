"""How several processes, each with a copy of the table, keep their copies equal.

Each trains for a while on its own text. Then they merge:

1. Each takes the changes out of its table, and sends each row's to the process that owns the row.
2. Each merges the changes of its own rows, as `curvature` explains.
3. Each gathers all the merged changes, and adds them to its table.

So a process sends and receives at most two compressed copies of the table, however many there are.
"""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Self

import numpy as np

from cmw_keras.kernel import changes
from cmw_keras.kernel.changes import Records, Rows
from cmw_keras.kernel.curvature import Curvature
from cmw_keras.kernel.levels import aligned_zeros

LEAST_PARTS = 32  # so that so many threads have work


class Processes:
    """Those that train one model. This base plays them all in turn, and so needs no network.

    Attributes:
        count: How many there are.
        ranks: The numbers of those that are played here. Every array passed in has one item for
            each, and is int32.
    """

    def __init__(self, count: int = 1) -> None:
        self.count = count
        self.ranks: Sequence[int] = range(count)

    def all_to_all(self, array: np.ndarray) -> np.ndarray:
        """`[ranks, count, ...]`, what each has for each process, to what each gets from each."""
        return np.ascontiguousarray(array.swapaxes(0, 1))

    def all_gather(self, array: np.ndarray) -> np.ndarray:
        """`[ranks, ...]` to `[count, ...]`."""
        return array

    def gather_numbers(self, numbers: Any) -> np.ndarray:
        """`all_gather` for float64 `[ranks, numbers]`."""
        return self.all_gather(np.array(numbers, np.float64).view(np.int32)).view(np.float64)


class Merger:
    """Merges the changes to the first rows of a table, on up to so many threads.

    Args:
        is_target: For each of those rows, whether it is only ever predicted.
        depth: The length of a typical Huffman path, or 1.

    Example:
        with Merger(processes, is_target, width, threads=2) as merger:
            merger.begin(rows)
            for place, rank in enumerate(processes.ranks):
                ...  # The kernel trains `rows` on this rank's text.
                merger.take(rows, kernel.take_progress(), place)
            merger.merge(rows)
    """

    def __init__(
        self,
        processes: Processes,
        is_target: np.ndarray,
        width: int,
        *,
        depth: float = 1.0,
        threads: int = 1,
    ) -> None:
        self._processes, self._width, rows = processes, width, len(is_target)
        self._is_target, self._depth = is_target, depth
        self._curvatures: dict[int, Curvature] = {}
        self._own_parts = -(-LEAST_PARTS // processes.count)
        self._parts = processes.count * self._own_parts
        self._table, self._sums = aligned_zeros(rows, width), np.zeros(rows, np.float32)
        ranks, shape = len(processes.ranks), changes.part_shape(rows, width, self._parts)
        self._taken = np.zeros((ranks, self._parts, *shape), np.int32)
        self._merged = np.zeros((ranks, self._own_parts, *shape), np.int32)
        self._counts = np.zeros(ranks)
        self._pool = ThreadPoolExecutor(threads, "cmw-keras-merge")
        self._threads = threads

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._pool.shutdown()

    def begin(self, now: Rows) -> None:
        """Remembers the rows, which must be the same in all processes."""
        bounds = np.linspace(0, len(self._table), self._threads + 1, dtype=int)

        def copy(rows: slice) -> None:
            self._table[rows] = now.table[rows]

        self._each(copy, map(slice, bounds, bounds[1:]))
        if len(now.sums):
            self._sums[:] = now.sums[: len(self._sums)]

    def take(self, now: Rows, progress: np.ndarray, place: int) -> None:
        """Takes out the changes since `begin`, as those of `processes.ranks[place]`."""
        before = Rows(self._table, self._sums)
        self._curvatures[place] = Curvature.estimate(
            now.table, self._is_target, progress, self._depth
        )

        def take_part(part: int) -> int:
            out = Records.of(self._taken[place, part])
            return changes.take_changes(
                now, before, progress, part, self._parts, out, self._scratch()
            )

        self._counts[place] = max(self._each(take_part, range(self._parts)))

    def merge(self, now: Rows) -> None:
        """Adds all the processes' changes. All must call it."""
        processes, sent = self._processes, self._shortened(self._taken)
        by_owner = sent.reshape(len(sent), processes.count, self._own_parts, *sent.shape[2:])
        for place, received in enumerate(processes.all_to_all(by_owner)):
            self._counts[place] = self._merge_own(Records.of(received), place)
        merged = processes.all_gather(self._shortened(self._merged))
        parts = map(Records.of, merged.reshape(self._parts, *merged.shape[2:]))
        self._each(lambda part: changes.apply_changes(now, part), parts)

    def _merge_own(self, received: Records, place: int) -> int:
        count, curvature = self._processes.count, self._curvatures[place]

        def merge_part(part: int) -> int:
            scratch = self._scratch(), np.zeros(count, np.int64), np.empty(count, np.float32)
            out = Records.of(self._merged[place, part])
            return changes.merge_changes(received, part, curvature, out, *scratch)

        return max(self._each(merge_part, range(self._own_parts)))

    def _shortened(self, records: np.ndarray) -> np.ndarray:
        """`[ranks, parts, records, fields]`, with only as many records as any process needs."""
        count = int(self._processes.gather_numbers(self._counts[:, None]).max())
        # Each new length costs the transport a compilation, so there are four to a doubling.
        count = min(count + -count % (1 << max(0, count.bit_length() - 3)), records.shape[2])
        short = aligned_zeros(*records.shape[:2], count, records.shape[3], dtype="int32")
        short[:] = records[:, :, :count]
        return short

    def _scratch(self) -> np.ndarray:
        return np.empty(self._width, np.float32)

    def _each(self, job: Callable[[Any], Any], items: Iterable[Any]) -> list[Any]:
        return list(self._pool.map(job, items))
