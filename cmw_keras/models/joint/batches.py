"""An epoch of a corpus as batches for a joint model."""

import math
from bisect import bisect_left
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from functools import partial

import joblib
import numpy as np

from cmw_keras import backend
from cmw_keras.corpus import Corpus, Passage
from cmw_keras.errors import InputError
from cmw_keras.models.joint.blocks import Blocks
from cmw_keras.models.joint.packs import Packer, spread
from cmw_keras.models.joint.shards import Shard, plan_shards, shifted
from cmw_keras.prefetch import in_order
from cmw_keras.training.feed import Batch

SPAN_TOKENS = 1 << 16
POOL_SPANS = 128
PACKS_PER_BATCH = 64
BATCH_TOKENS = 1 << 19  # Large steps get fewer to a batch.
MOST_THREADS = 8


class JointBatches:
    """Streams a corpus a pool at a time: spans from all over it, whose blocks are shuffled.

    Keras needs the same number of batches in every epoch, and subsampling is random. So a trial
    cut fixes each pool's number of batches, with room to spare that is filled with padding.

    Args:
        sentences: The part of the corpus to use.
        word_blocks: The blocks of words in a pack. Upper levels get what they need to keep up.
        first_rows: The row of the corpus's first unit at each level. None uses no unit vectors.
        slots: The rows of each unit table, if those hold one shard. Each pool is then a shard.
        units_from: The first epoch that uses unit vectors.
        training: If False, each batch is one pack, since scoring does not split a batch.
    """

    def __init__(
        self,
        corpus: Corpus,
        sentences: range,
        packer: Packer,
        *,
        word_blocks: int,
        first_rows: Mapping[str, int] | None,
        slots: Mapping[str, int],
        units_from: int,
        training: bool,
    ) -> None:
        self.corpus, self.sentences, self.first_rows = corpus, sentences, first_rows
        self._packer, self._seed, self._units_from = packer, packer.settings.seed, units_from
        spans = spans_within(corpus, sentences)
        self._shards = plan_shards(corpus, spans, slots, POOL_SPANS) if first_rows and slots else []
        pools = math.ceil(len(spans) / POOL_SPANS)
        self._pools = [shard.spans for shard in self._shards] or [
            spans[first::pools] for first in range(pools)
        ]
        self.words = corpus.tokens_in(sentences)

        random, trials = np.random.default_rng([self._seed, 0]), []
        with _threads() as threads:
            jobs = [
                partial(self._cut, pool, own, bool(first_rows))
                for pool, own in enumerate(random.spawn(len(self._pools)))
            ]
            for cut in in_order(jobs, threads, MOST_THREADS // 2):
                trials.append({level: len(blocks) for level, blocks in cut.items()})
        # A count of blocks varies by well under its square root.
        blocks = np.array([trial["word"] for trial in trials])
        packs = np.ceil((blocks + np.sqrt(blocks) + 2) / word_blocks).astype(int)
        fitting = BATCH_TOKENS // (word_blocks * packer.settings.length("word"))
        longest = max(1, min(packs.max(), PACKS_PER_BATCH, fitting)) if training else 1
        self._packs = min(range(longest, longest // 2, -1), key=lambda n: (-packs % n).sum())
        self._counts = -(-packs // self._packs)  # each pool's batches
        self.count = int(self._counts.sum())
        self._widths = {
            level: math.ceil(max([trial[level] for trial in trials] / packs)) or 1 for level in cut
        } | {"word": word_blocks}

        blank = {level: np.full((1, width), -1) for level, width in self._widths.items()}
        self.signature: Mapping[str, tuple[backend.Shape, str]] = {
            name: ((self._packs, *array.shape[1:]), array.dtype.name)
            for name, array in packer.pack(cut, blank, random).items()
        }

    def epoch(self, index: int) -> Iterator[Batch]:
        with _threads() as threads:
            pools = (partial(self._jobs, index, pool) for pool in self._order(index))
            jobs = (job for own in in_order(pools, threads, MOST_THREADS // 2) for job in own)
            yield from in_order(jobs, threads, MOST_THREADS)

    def shard_of(self, index: int, batch: int) -> Shard | None:
        """The shard that the tables must hold for this batch of this epoch, if any."""
        if not self._shards or index < self._units_from:
            return None
        order = self._order(index)
        return self._shards[order[np.cumsum(self._counts[order]).searchsorted(batch, "right")]]

    def _order(self, index: int) -> np.ndarray:
        return np.random.default_rng([self._seed, 1, index]).permutation(len(self._pools))

    def _read(self, pool: int) -> Iterator[Passage]:
        for passage in map(self.corpus.read, self._pools[pool]):
            if self._shards:
                yield self._shards[pool].local(passage)
            else:
                yield shifted(passage, self.first_rows) if self.first_rows else passage

    def _cut(self, pool: int, random: np.random.Generator, units: bool) -> dict[str, Blocks]:
        return self._packer.cut(list(self._read(pool)), random, units=units)

    def _jobs(self, index: int, pool: int) -> list[Callable[[], Batch]]:
        """What makes each of a pool's batches. Each has its own random stream, for any thread."""
        random = np.random.default_rng([self._seed, 3, index, pool])
        cut = self._cut(pool, random, bool(self.first_rows) and index >= self._units_from)
        count = self._counts[pool]
        numbers = {
            level: spread(random.permutation(len(blocks)), count * self._packs, self._widths[level])
            for level, blocks in cut.items()
        }
        noise = {level: self._shards[pool].size(level) for level in list(cut)[1:] if self._shards}
        return [
            partial(
                self._packer.pack,
                cut,
                {level: rows[first : first + self._packs] for level, rows in numbers.items()},
                own,
                noise,
            )
            for first, own in zip(np.arange(count) * self._packs, random.spawn(count), strict=True)
        ]


def _threads() -> ThreadPoolExecutor | nullcontext[None]:
    """An accelerator outruns one thread's batches. Without one, the cores have training to do."""
    if backend.has_accelerator():
        return ThreadPoolExecutor(min(MOST_THREADS, joblib.cpu_count()))
    return nullcontext()


def spans_within(corpus: Corpus, sentences: range) -> list[range]:
    clipped = (
        range(max(span.start, sentences.start), min(span.stop, sentences.stop))
        for span in corpus.spans(SPAN_TOKENS)
    )
    return [span for span in clipped if span]


def sentences_kept(corpus: Corpus, validation_split: float) -> int:
    """How many sentences come before the held-out documents, which are the last, as in Keras."""
    if not validation_split:
        return corpus.num_sentences
    documents = corpus.num_documents - max(1, round(corpus.num_documents * validation_split))
    if documents < 1:
        raise InputError(
            f"validation_split={validation_split} holds out whole documents, and would leave none "
            f"of the corpus's {corpus.num_documents} to train on. Use validation_data instead."
        )
    return bisect_left(
        range(corpus.num_sentences),
        documents,
        key=lambda row: corpus.units_of(range(row, row + 1))["document"].start,
    )
