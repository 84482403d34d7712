"""An epoch of a corpus as batches for the Keras graph."""

import math
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from functools import partial

import joblib
import numpy as np

from cmw_keras import backend
from cmw_keras.models.joint.batches.blocks import Blocks
from cmw_keras.models.joint.batches.buffers import BufferedBatches, Buffers
from cmw_keras.models.joint.batches.minibatches import MinibatchMaker, spread
from cmw_keras.models.joint.steps import StepPlan
from cmw_keras.prefetch import in_order
from cmw_keras.training.feed import Batch

MOST_THREADS = 8


class GraphBatches(BufferedBatches):
    """Cuts each buffer into blocks, and shuffles those into minibatches of a fixed shape.

    Every epoch has the same number of batches, but subsampling is random. So a trial cut fixes
    each buffer's number of batches, with room to spare that is filled with padding.

    Args:
        plan: Gives the blocks of words in a minibatch. Upper levels get what keeps them abreast.
        training: If False, each batch is one minibatch, since scoring does not split a batch.
    """

    def __init__(
        self, buffers: Buffers, maker: MinibatchMaker, plan: StepPlan, *, training: bool
    ) -> None:
        super().__init__(buffers)
        self._maker = maker
        random, trials = np.random.default_rng([buffers.seed, 0]), []
        with _threads() as threads:
            jobs = [
                partial(self._cut, buffer, own, bool(buffers.first_rows))
                for buffer, own in enumerate(random.spawn(len(buffers)))
            ]
            for cut in in_order(jobs, threads, MOST_THREADS // 2):
                trials.append({level: len(blocks) for level, blocks in cut.items()})
        # A count of blocks varies by well under its square root.
        blocks = np.array([trial["word"] for trial in trials])
        steps = np.ceil((blocks + np.sqrt(blocks) + 2) / plan.blocks).astype(int)
        longest = min(steps.max(), plan.steps_per_batch) if training else 1
        self._steps = min(range(longest, longest // 2, -1), key=lambda n: (-steps % n).sum())
        self.counts = -(-steps // self._steps)
        self._widths = {
            level: math.ceil(max([trial[level] for trial in trials] / steps)) or 1 for level in cut
        } | {"word": plan.blocks}

        blank = {level: np.full((1, width), -1) for level, width in self._widths.items()}
        self.signature: Mapping[str, tuple[backend.Shape, str]] = {
            name: ((self._steps, *array.shape[1:]), array.dtype.name)
            for name, array in maker.inputs(cut, blank, random).items()
        }

    def epoch(self, index: int) -> Iterator[Batch]:
        with _threads() as threads:
            buffers = (partial(self._jobs, index, buffer) for buffer in self.buffers.order(index))
            jobs = (job for own in in_order(buffers, threads, MOST_THREADS // 2) for job in own)
            yield from in_order(jobs, threads, MOST_THREADS)

    def _cut(self, buffer: int, random: np.random.Generator, units: bool) -> dict[str, Blocks]:
        return self._maker.cut(self.buffers.read(buffer), random, units=units)

    def _jobs(self, index: int, buffer: int) -> list[Callable[[], Batch]]:
        """What makes each of a buffer's batches. Each has its own random stream, for any thread."""
        random = np.random.default_rng([self.buffers.seed, 3, index, buffer])
        count, units = self.counts[buffer], self.buffers.uses_units(index)
        cut = self._cut(buffer, random, units)
        while len(cut["word"]) > count * self._steps * self._widths["word"]:
            cut = self._cut(buffer, random, units)  # Subsampling kept unusually many words.
        numbers = {
            level: spread(random.permutation(len(blocks)), count * self._steps, self._widths[level])
            for level, blocks in cut.items()
        }
        return [
            partial(
                self._maker.inputs,
                cut,
                {level: rows[first : first + self._steps] for level, rows in numbers.items()},
                own,
                self.buffers.shard_sizes(buffer),
            )
            for first, own in zip(np.arange(count) * self._steps, random.spawn(count), strict=True)
        ]


def _threads() -> ThreadPoolExecutor | nullcontext[None]:
    """An accelerator outruns one thread's batches. Without one, the cores have training to do."""
    if backend.has_accelerator():
        return ThreadPoolExecutor(min(MOST_THREADS, joblib.cpu_count()))
    return nullcontext()
