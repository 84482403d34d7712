"""The kernel as Python sees it."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any

import numpy as np

from cmw_keras.kernels.word2vec import threads
from cmw_keras.kernels.word2vec.blocks import Block
from cmw_keras.kernels.word2vec.levels import BLOCK, Level, Parameters
from cmw_keras.kernels.word2vec.rounds import MOST_SLOTS, Round
from cmw_keras.kernels.word2vec.sampling import Groups, Sample, Sampler, draw

SLOTS = 4096  # The rows that a worker may use in a round, unless one block needs more.


def spare_rows(levels: Iterable[Level], workers: int) -> int:
    """The rows that a table needs after its own, for repeatable workers' copies."""
    return workers * _slots(levels) if workers > 1 else 0


def _slots(levels: Iterable[Level]) -> int:
    return min(MOST_SLOTS, max(SLOTS, *(2 * level.most_rows for level in levels)))


class Kernel:
    """Trains levels of a table on several threads.

    Args:
        weights: Its table ends in `spare_rows`, if `repeatable`.
        levels: By name.
        workers: The parts into which each batch is divided. The result depends on this.
        round_nodes: How many nodes each worker trains before they merge their changes.
        repeatable: False updates all rows in place, without locks, as word2vec does.
        most_threads: By default, one for each worker. The result does not depend on this.
        tracks_progress: Whether `take_progress` will be called.

    Example:
        with Kernel(weights, {"word": level}, workers=2) as kernel:
            loss, predictions = kernel.train("word", sampler, groups, (0.025, 0.024), seed=0)
    """

    def __init__(
        self,
        weights: Parameters,
        levels: dict[str, Level],
        *,
        workers: int = 1,
        round_nodes: int = 256,
        repeatable: bool = True,
        most_threads: int | None = None,
        tracks_progress: bool = False,
    ) -> None:
        self.weights, self.levels, self._workers = weights, levels, workers
        self._repeatable = repeatable and workers > 1
        rows, width = weights.table.shape
        rows -= spare_rows(levels.values(), workers) * self._repeatable
        for level in levels.values():
            level.check(rows)
        self._block_rows = {name: level.most_rows for name, level in levels.items()}
        slots, links = _slots(levels.values()), max(level.most_links for level in levels.values())
        if max(self._block_rows.values()) + 1 >= slots:
            raise ValueError(f"A block may use at most {MOST_SLOTS - 2} rows.")
        self._round = Round.empty(workers, BLOCK * max(1, round_nodes // BLOCK), rows, slots)
        count = min(workers, most_threads or workers) if self._repeatable else workers
        draws = max(level.shared_negatives for level in levels.values())
        self._blocks = [Block.empty(links, draws, slots, width) for _ in range(count)]
        self._progress = np.zeros((workers, rows * tracks_progress), np.float32)
        self._pool = ThreadPoolExecutor(max(1, count - 1), "cmw-keras-kernel")

    def __enter__(self) -> "Kernel":
        return self

    def __exit__(self, *error: object) -> None:
        self._pool.shutdown()

    def train(
        self, name: str, sampler: Sampler, groups: Groups, rates: tuple[float, float], seed: Any
    ) -> tuple[float, float]:
        """Trains a level on a batch. Returns its summed loss, and how many predictions it made."""
        return self.train_on(name, self.sample(name, sampler, groups, seed), rates)

    def sample(self, name: str, sampler: Sampler, groups: Groups, seed: Any) -> Sample:
        """Raises `IndexError` for a token, a parent or a group that is out of range."""
        level, (ids, starts, stops, parents) = self.levels[name], groups
        damaged = IndexError(f"The {name} level has an id that is out of range.")
        if not (
            len(starts) == len(stops) == len(parents)
            and ((starts >= 0) & (starts <= stops) & (stops <= len(ids))).all()
            and len(sampler.nodes) == len(sampler.keep)
            and (not level.shared_negatives or 0 < sampler.noise <= level.nodes)
        ):
            raise damaged
        parts = groups.split(self._workers)
        nodes = max(int((part.stops - part.starts).sum()) for part in parts)
        sample = Sample.empty(self._workers, nodes, level.shared_negatives)
        seeds = np.random.default_rng(seed).integers(1 << 63, size=self._workers).tolist()

        def draw_share(thread: int) -> bool:
            share = range(thread, self._workers, len(self._blocks))
            return all(draw(sample, own, level, sampler, parts[own], seeds[own]) for own in share)

        if not all(self._on_all_threads(draw_share)):
            raise damaged
        return sample

    def train_on(
        self, name: str, sample: Sample, rates: tuple[float, float]
    ) -> tuple[float, float]:
        states, counters = self._round.states, threads.new_counters(self._workers)
        states["stop"] = states["loss"] = states["predictions"] = 0
        start, end = map(float, rates)

        def work(thread: int) -> None:
            try:
                threads.work(
                    self.weights,
                    self._round,
                    self.levels[name],
                    sample,
                    self._blocks[thread],
                    (start, end),
                    self._block_rows[name],
                    counters,
                    thread * self._workers // len(self._blocks),
                    self._repeatable,
                    self._progress,
                )
            except Exception:
                threads.abandon(counters)
                raise

        self._on_all_threads(work)
        return float(states["loss"].sum()), float(states["predictions"].sum())

    def take_progress(self) -> np.ndarray:
        """Each row's rate times mistakes, summed since the last call. 0 if it was not used."""
        progress = self._progress.sum(axis=0)
        self._progress[:] = 0
        return progress

    def _on_all_threads(self, job: Callable[[int], Any]) -> list[Any]:
        """The calling thread is the first. Even after Ctrl-C, none is left writing."""
        if not threads.work.overloads:  # It compiles where Ctrl-C can stop it.
            return [job(thread) for thread in range(len(self._blocks))]
        others = [self._pool.submit(job, thread) for thread in range(1, len(self._blocks))]
        try:
            return [job(0), *(other.result() for other in others)]
        finally:
            wait(others)
