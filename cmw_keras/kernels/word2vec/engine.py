"""The kernel as Python sees it."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import numpy as np

from cmw_keras.kernels.background import KernelPool
from cmw_keras.kernels.word2vec import threads
from cmw_keras.kernels.word2vec.blocks import Block
from cmw_keras.kernels.word2vec.levels import BLOCK, Level, Parameters
from cmw_keras.kernels.word2vec.rounds import MOST_LOCAL_IDS, Round
from cmw_keras.kernels.word2vec.sampling import Groups, Sample, Sampler, draw

LOCAL_IDS = 4096  # The rows that a worker may use in a round, unless one block needs more.


def spare_rows(levels: Iterable[Level], workers: int) -> int:
    """Returns how many rows must follow a table's weights, for repeatable workers' copies."""
    return workers * _id_count(levels) if workers > 1 else 0


def _id_count(levels: Iterable[Level]) -> int:
    return min(MOST_LOCAL_IDS, max(LOCAL_IDS, *(2 * level.most_rows for level in levels)))


class Kernel:
    """Trains levels of a table on several threads.

    Args:
        weights: Its table ends in `spare_rows`, if `repeatable`.
        levels: By name.
        workers: The parts into which each batch is divided. The result depends on this.
        round_nodes: How many nodes each worker trains before they merge their changes.
        repeatable: False updates all rows in place, without locks, as word2vec does.
        most_threads: By default, one for each worker. The result does not depend on this.
        tracks_summed_steps: Whether `take_summed_steps` will be called.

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
        tracks_summed_steps: bool = False,
    ) -> None:
        self.weights, self.levels, self._workers = weights, levels, workers
        self._repeatable = repeatable and workers > 1
        rows, width = weights.table.shape
        if self._repeatable:
            rows -= spare_rows(levels.values(), workers)
        for level in levels.values():
            level.check(rows)
        self._block_rows = {name: level.most_rows for name, level in levels.items()}
        id_count = _id_count(levels.values())
        pairs = max(level.most_pairs for level in levels.values())
        if max(self._block_rows.values()) + 1 >= id_count:
            raise ValueError(f"A block may use at most {MOST_LOCAL_IDS - 2} rows.")
        self._round = Round.empty(workers, BLOCK * max(1, round_nodes // BLOCK), rows, id_count)
        count = min(workers, most_threads or workers) if self._repeatable else workers
        draws = max(level.shared_negatives for level in levels.values())
        self._blocks = [Block.empty(pairs, draws, id_count, width) for _ in range(count)]
        self._summed_steps = np.zeros((workers, rows if tracks_summed_steps else 0), np.float32)
        self._pool = KernelPool(max(1, count - 1), "cmw-keras-kernel")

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
        """Draws a batch's windows and negatives. An id out of range raises `IndexError`."""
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
            return all(
                draw(sample, worker, level, sampler, parts[worker], seeds[worker])
                for worker in share
            )

        if not all(self._on_all_threads(draw_share)):
            raise damaged
        return sample

    def train_on(
        self, name: str, sample: Sample, rates: tuple[float, float]
    ) -> tuple[float, float]:
        """Trains a level on a sample. Returns its summed loss, and how many predictions it made."""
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
                    self._summed_steps,
                )
            except Exception:
                threads.abandon(counters)
                raise

        self._on_all_threads(work)
        return float(states["loss"].sum()), float(states["predictions"].sum())

    def take_summed_steps(self) -> np.ndarray:
        """Returns each row's summed step (rate times absolute error) since the last call, or 0."""
        summed_steps = self._summed_steps.sum(axis=0)
        self._summed_steps[:] = 0
        return summed_steps

    def _on_all_threads(self, job: Callable[[int], Any]) -> list[Any]:
        """Runs the job with each thread's number. The calling thread is number 0."""
        jobs = (partial(job, thread) for thread in range(1, len(self._blocks)))
        with self._pool.running(jobs) as others:
            return [job(0), *(other.result() for other in others)]
