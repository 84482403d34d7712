"""An epoch of a corpus as batches for the Keras graph."""

import math
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from functools import partial

import joblib
import numpy as np

from cmw_keras import backend
from cmw_keras.corpus.layout import damaged
from cmw_keras.kernels.word2vec.merging import Processes
from cmw_keras.models.joint.batches.blocks import Blocks
from cmw_keras.models.joint.batches.buffers import BufferedBatches, Buffers
from cmw_keras.models.joint.batches.minibatches import MinibatchMaker, spread
from cmw_keras.models.joint.steps import SMALL_STEP_TOKENS, StepPlan
from cmw_keras.prefetch import in_order
from cmw_keras.training.feed import Batch
from cmw_keras.training.replicas import WHOLE, Share

MOST_THREADS = 8


class GraphBatches(BufferedBatches):
    """Cuts each buffer into blocks, and shuffles those into minibatches of a fixed shape.

    Every epoch has the same number of batches, but subsampling is random. So a trial cut fixes
    each buffer's number of batches, with room to spare that is filled with padding.

    Several processes each make their own blocks of every step. Where steps are large, the host's
    speed matters, so each reads only its own documents. Otherwise all cut the same text, and the
    result is that of one process.

    Args:
        plan: Gives the blocks of words in a minibatch. Upper levels get what keeps them abreast.
        training: If False, each batch is one minibatch, since scoring does not split a batch.
    """

    def __init__(
        self, buffers: Buffers, maker: MinibatchMaker, plan: StepPlan, *, training: bool
    ) -> None:
        large = training and plan.tokens > SMALL_STEP_TOKENS
        readers = backend.process_group() if large else Processes()
        super().__init__(buffers.shared_by(readers.count))
        self._maker, self._readers, self._rank = maker, readers.count, readers.ranks[0]
        random, trials = np.random.default_rng([buffers.seed, 0]), []
        with _threads() as threads:
            jobs = [
                partial(self._cut, buffer, own, bool(buffers.first_rows))
                for buffer, own in enumerate(random.spawn(len(self.buffers)))
            ]
            for cut in in_order(jobs, threads, MOST_THREADS // 2):
                trials.append(list(map(len, cut.values())))
        blocks = dict(zip(cut, readers.gather_numbers([trials]).max(axis=0).T, strict=True))
        width = math.ceil(plan.blocks / readers.count)
        # A count of blocks varies by well under its square root.
        steps = np.ceil((blocks["word"] + np.sqrt(blocks["word"]) + 2) / width).astype(int)
        longest = min(steps.max(), plan.steps_per_batch) if training else 1
        self._steps = min(range(longest, longest // 2, -1), key=lambda n: (-steps % n).sum())
        self.counts = -(-steps // self._steps)
        self._widths = {level: math.ceil(max(own / steps)) or 1 for level, own in blocks.items()}
        self._widths["word"] = width

        blank = {level: np.full((1, width), -1) for level, width in self._widths.items()}
        self.signature: Mapping[str, tuple[backend.Shape, str]] = {
            name: (
                (self._steps, readers.count * array.shape[1], *array.shape[2:]),
                array.dtype.name,
            )
            for name, array in maker.inputs(cut, blank, random).items()
        }

    def epoch(self, index: int) -> Iterator[Batch]:
        return self.shares(index, 0, WHOLE)

    def shares(self, index: int, first: int, share: Share) -> Iterator[Batch]:
        """This process's part of each of the epoch's batches, from the `first` on."""
        if self._readers > 1:  # What it reads is for its own replicas alone.
            share = Share(len(share.own), range(len(share.own)))
        with _threads() as threads:
            buffers = (
                partial(self._jobs, index, buffer, skipped, share)
                for buffer, skipped in self.buffers_from(index, first)
            )
            jobs = (job for own in in_order(buffers, threads, MOST_THREADS // 2) for job in own)
            yield from in_order(jobs, threads, MOST_THREADS)

    def _cut(self, buffer: int, random: np.random.Generator, units: bool) -> dict[str, Blocks]:
        try:
            return self._maker.cut(self.buffers.read(buffer, self._rank), random, units=units)
        except IndexError as error:
            raise damaged(self.buffers.corpus.path) from error

    def _jobs(
        self, index: int, buffer: int, skipped: int, share: Share
    ) -> list[Callable[[], Batch]]:
        """What makes each of a buffer's batches. Each has its own random stream, for any thread."""
        random = self.buffers.random(index, buffer, self._rank)
        count, units = self.counts[buffer], self.buffers.uses_units(index)
        cut = self._cut(buffer, random, units)
        while len(cut["word"]) > count * self._steps * self._widths["word"]:
            cut = self._cut(buffer, random, units)  # Subsampling kept unusually many words.
        numbers = {
            level: spread(random.permutation(len(blocks)), count * self._steps, self._widths[level])
            for level, blocks in cut.items()
        }
        jobs: list[Callable[[], Batch]] = [
            partial(
                self._maker.inputs,
                cut,
                {level: rows[first : first + self._steps] for level, rows in numbers.items()},
                own,
                self.buffers.shard_sizes(buffer),
                share,
            )
            for first, own in zip(np.arange(count) * self._steps, random.spawn(count), strict=True)
        ]
        return jobs[skipped:]


def _threads() -> ThreadPoolExecutor | nullcontext[None]:
    """An accelerator outruns one thread's batches. Without one, the cores have training to do."""
    if backend.has_accelerator():
        return ThreadPoolExecutor(min(MOST_THREADS, joblib.cpu_count()))
    return nullcontext()
