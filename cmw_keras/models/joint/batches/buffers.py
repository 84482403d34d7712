"""A corpus as shuffle buffers, which is how both kinds of batches read it."""

import math
from bisect import bisect_left
from collections.abc import Mapping

import numpy as np

from cmw_keras.corpus import Corpus, Passage
from cmw_keras.errors import InputError
from cmw_keras.models.joint.batches.shards import Shard, plan_shards
from cmw_keras.models.joint.batches.streams import shifted

SPAN_TOKENS = 1 << 16
BUFFER_SPANS = 128


class Buffers:
    """Deals a corpus's spans into buffers, each of which draws on all parts of it.

    Args:
        sentences: The part of the corpus to use.
        first_rows: The row of the corpus's first unit at each level. None uses no unit vectors.
        slots: The rows of each unit table, if those hold one shard. Each buffer is then a shard.
        units_from: The first epoch that uses unit vectors.
    """

    def __init__(
        self,
        corpus: Corpus,
        sentences: range,
        *,
        first_rows: Mapping[str, int] | None,
        slots: Mapping[str, int],
        units_from: int,
        seed: int,
    ) -> None:
        self.corpus, self.sentences, self.first_rows = corpus, sentences, first_rows
        self.seed, self._units_from = seed, units_from
        spans = spans_within(corpus, sentences)
        self.shards = (
            plan_shards(corpus, spans, slots, BUFFER_SPANS) if first_rows and slots else []
        )
        count = math.ceil(len(spans) / BUFFER_SPANS)
        self.spans = [shard.spans for shard in self.shards] or [
            spans[first::count] for first in range(count)
        ]

    def __len__(self) -> int:
        return len(self.spans)

    def order(self, index: int) -> np.ndarray:
        """The buffers, as the epoch with this index takes them."""
        return np.random.default_rng([self.seed, 1, index]).permutation(len(self))

    def uses_units(self, index: int) -> bool:
        return bool(self.first_rows) and index >= self._units_from

    def read(self, buffer: int) -> list[Passage]:
        """Its text, with the units numbered as the tables hold them."""
        passages = list(map(self.corpus.read, self.spans[buffer]))
        if self.shards:
            return list(map(self.shards[buffer].local, passages))
        return [shifted(one, self.first_rows) for one in passages] if self.first_rows else passages

    def shard_sizes(self, buffer: int) -> dict[str, int]:
        """The units at each level, from which its negatives come. Empty without shards."""
        if not self.shards:
            return {}
        return {level: self.shards[buffer].size(level) for level in self.shards[buffer].runs}


class BufferedBatches:
    """Batches of which each comes from one buffer.

    Attributes:
        counts: How many each buffer gives, which is the same in every epoch.
    """

    counts: np.ndarray

    def __init__(self, buffers: Buffers) -> None:
        self.buffers = buffers
        self.words = buffers.corpus.tokens_in(buffers.sentences)

    @property
    def count(self) -> int:
        return int(self.counts.sum())

    def shard_of(self, index: int, batch: int) -> Shard | None:
        """The shard that the tables must hold for this batch of this epoch, if any."""
        if not (self.buffers.shards and self.buffers.uses_units(index)):
            return None
        order = self.buffers.order(index)
        return self.buffers.shards[order[self.counts[order].cumsum().searchsorted(batch, "right")]]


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
