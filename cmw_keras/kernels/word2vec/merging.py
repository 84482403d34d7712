"""How several processes, each with a copy of the table, keep their copies equal.

Each trains for a while on its own text. Then they merge:

1. Each takes the changes out of its table, and sends each row's to the process that owns the row.
2. Each merges the changes of its own rows, as `curvature` explains.
3. Each gathers all the merged changes, and adds them to its table.

So a process sends and receives at most two compressed copies of the table, however many there are.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import product
from typing import Any, Self

import numpy as np

from cmw_keras.kernels.background import KernelPool
from cmw_keras.kernels.memory import aligned_zeros
from cmw_keras.kernels.word2vec import changes
from cmw_keras.kernels.word2vec.changes import Records, Rows
from cmw_keras.kernels.word2vec.curvature import Curvature

LEAST_PARTS = 32  # so that so many threads have work


class Processes:
    """The processes that train one model. This base plays all in turn, and needs no network.

    Attributes:
        count: How many there are.
        ranks: The numbers of those that are played here.
    """

    def __init__(self, count: int = 1) -> None:
        self.count = count
        self.ranks: Sequence[int] = range(count)

    def exchange(self, sent: Sequence[Sequence[np.ndarray]]) -> list[list[np.ndarray]]:
        """Sends what each of the `ranks` has for each process, and returns what it gets from each.

        The arrays are int32, and all have one shape.
        """
        return list(map(list, zip(*sent, strict=True)))

    def gather(self, arrays: Iterable[np.ndarray]) -> list[np.ndarray]:
        """Returns every process's array, given that of each of the `ranks`."""
        return self.exchange([[array] * self.count for array in arrays])[0]

    def gather_numbers(self, numbers: Any) -> np.ndarray:
        """Gathers `[ranks, ...]` numbers, and returns float64 `[count, ...]`."""
        return np.stack(self.gather(np.array(numbers, "f8").view(np.int32))).view("f8")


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
                merger.take(rows, kernel.take_summed_steps(), place)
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
        self._owned_parts = -(-LEAST_PARTS // processes.count)
        self._parts = processes.count * self._owned_parts
        self._table, self._sums = aligned_zeros(rows, width), np.zeros(rows, np.float32)
        records, fields = changes.record_shape(rows, width, self._parts)

        def for_each(owners: Iterable[int]) -> list[np.ndarray]:
            return [
                aligned_zeros(records, self._owned_parts, fields, dtype="int32") for _ in owners
            ]

        # They are kept between merges, because new memory costs more than filling it does.
        self._taken = [for_each(range(processes.count)) for _ in processes.ranks]
        self._received = np.zeros((processes.count, records, self._owned_parts, fields), np.int32)
        self._merged, self._counts = for_each(processes.ranks), np.zeros(len(processes.ranks))
        self._threads = threads

    def __enter__(self) -> Self:
        """Starts the threads. It can be entered again, and keeps its memory meanwhile."""
        self._pool = KernelPool(self._threads, "cmw-keras-merge")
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

    def take(self, now: Rows, summed_steps: np.ndarray, place: int) -> None:
        """Takes out the changes since `begin`, as those of `processes.ranks[place]`."""
        before = Rows(self._table, self._sums)
        self._curvatures[place] = Curvature.estimate(
            now.table, self._is_target, summed_steps, self._depth
        )

        def take_part(part: int) -> int:
            out = Records.of(self._taken[place][part // self._owned_parts])
            return changes.take_changes(
                now, before, summed_steps, part, self._parts, out, self._scratch()
            )

        self._counts[place] = max(self._each(take_part, range(self._parts)))

    def merge(self, now: Rows) -> None:
        """Adds all the processes' changes. All must call it."""
        processes, length = self._processes, self._longest()
        sent = [[records[:length] for records in taken] for taken in self._taken]
        for place, received in enumerate(processes.exchange(sent)):
            np.stack(received, out=self._received[:, :length])
            self._counts[place] = self._merge_owned(now.sums, place)
        length = self._longest()
        merged = map(Records.of, processes.gather(records[:length] for records in self._merged))
        parts = product(merged, range(self._owned_parts))
        self._each(lambda part: changes.apply_changes(now, *part), parts)

    def _merge_owned(self, sums: np.ndarray, place: int) -> int:
        count, curvature = self._processes.count, self._curvatures[place]
        received, out = Records.of(self._received), Records.of(self._merged[place])

        def merge_part(part: int) -> int:
            scratch = self._scratch(), np.zeros(count, np.int64), np.empty(count, np.float32)
            return changes.merge_changes(received, part, curvature, sums, out, *scratch)

        return max(self._each(merge_part, range(self._owned_parts)))

    def _longest(self) -> int:
        """Returns a number of records that is enough for every part of every process."""
        count = int(self._processes.gather_numbers(self._counts[:, None]).max())
        # Each new length costs the transport a compilation, so there are four to a doubling.
        return count + -count % (1 << max(0, count.bit_length() - 3))

    def _scratch(self) -> np.ndarray:
        return np.empty(self._width, np.float32)

    def _each(self, job: Callable[[Any], Any], items: Iterable[Any]) -> list[Any]:
        return self._pool.run(partial(job, item) for item in items)
