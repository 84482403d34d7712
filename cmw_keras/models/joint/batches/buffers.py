"""A corpus as shuffle buffers, which is how both kinds of batches read it."""

import copy
import math
from bisect import bisect_left
from collections.abc import Mapping, Sequence
from typing import Self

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
        resident_rows: Those of each unit table, if it holds one shard. Each buffer is then one.
        units_from: The first epoch that uses unit vectors.
    """

    def __init__(
        self,
        corpus: Corpus,
        sentences: range,
        *,
        first_rows: Mapping[str, int] | None,
        resident_rows: Mapping[str, int],
        units_from: int,
        seed: int,
    ) -> None:
        self.corpus, self.sentences, self.first_rows = corpus, sentences, first_rows
        self.seed, self._units_from = seed, units_from
        self._all_spans, self._resident_rows = spans_within(corpus, sentences), resident_rows
        self._deal(1)

    def _deal(self, processes: int) -> None:
        self._processes, most_spans = processes, BUFFER_SPANS * processes
        spans, resident_rows = self._all_spans, self._resident_rows if self.first_rows else {}
        self.shards = (
            plan_shards(self.corpus, spans, resident_rows, most_spans) if resident_rows else []
        )
        count = math.ceil(len(spans) / most_spans)
        self.spans = [shard.spans for shard in self.shards] or [
            spans[first::count] for first in range(count)
        ]
        self.span_tokens = [list(map(self.corpus.tokens_in, spans)) for spans in self.spans]

    def shared_by(self, processes: int) -> Self:
        """For processes that each read a part of a buffer, which grows as far as a shard may."""
        if processes == 1:
            return self
        wider = copy.copy(self)
        wider._deal(processes)
        return wider

    def __len__(self) -> int:
        return len(self.spans)

    def order(self, index: int) -> np.ndarray:
        """The buffers, as the epoch with this index takes them."""
        return np.random.default_rng([self.seed, 1, index]).permutation(len(self))

    def uses_units(self, index: int) -> bool:
        return bool(self.first_rows) and index >= self._units_from

    def random(self, index: int, buffer: int, rank: int) -> np.random.Generator:
        """What one process draws from, to make a buffer's batches in this epoch."""
        return np.random.default_rng([self.seed, 3, index, buffer, *([rank] if rank else [])])

    def read(self, buffer: int, rank: int = 0) -> list[Passage]:
        """One process's part of its text, with the units numbered as the tables hold them."""
        spans = share_of_spans(self.spans[buffer], self.span_tokens[buffer], rank, self._processes)
        passages = list(map(self.corpus.read, spans))
        if self.shards:
            return list(map(self.shards[buffer].local, passages))
        return [shifted(one, self.first_rows) for one in passages] if self.first_rows else passages

    def noise_rows(self, buffer: int) -> dict[str, int]:
        """How many of each unit table's first rows give negatives. No held-out unit does."""
        if self.shards:
            return {level: self.shards[buffer].size(level) for level in self.shards[buffer].runs}
        units, first_rows = self.corpus.units_of(self.sentences), self.first_rows or {}
        return {level: first_rows[level] + units[level].stop for level in first_rows}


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
    def held_out(self) -> range:
        """The corpus's sentences after those that these batches have."""
        return range(self.buffers.sentences.stop, self.buffers.corpus.num_sentences)

    @property
    def count(self) -> int:
        return int(self.counts.sum())

    def buffers_from(self, index: int, first: int) -> list[tuple[int, int]]:
        """The buffers of this epoch's batches from the `first` on, and how many each skips."""
        order = self.buffers.order(index)
        ends = self.counts[order].cumsum()
        skipped = np.maximum(0, first - (ends - self.counts[order]))
        return list(zip(order[ends > first].tolist(), skipped[ends > first].tolist(), strict=True))

    def shard_of(self, index: int, batch: int) -> Shard | None:
        """The shard that the tables must hold for this batch of this epoch, if any."""
        if not (self.buffers.shards and self.buffers.uses_units(index)):
            return None
        return self.buffers.shards[self.buffers_from(index, batch)[0][0]]


def share_of_spans(
    spans: Sequence[range], sizes: Sequence[int], rank: int, count: int
) -> list[range]:
    """One of `count` shares of the spans, which have so many tokens.

    It is every `count`th span, and so whole documents from all over the corpus. To make the shares
    equal, a span at either end is cut.
    """
    order = np.argsort(np.arange(len(spans)) % count, kind="stable")
    tokens = np.asarray(sizes)[order]
    bounds = np.array([[rank], [rank + 1]]) * tokens.sum() / count
    starts, stops = np.clip((bounds - (tokens.cumsum() - tokens)) / tokens, 0, 1)
    parts = (
        span[round(start * len(span)) : round(stop * len(span))]
        for span, start, stop in zip(map(spans.__getitem__, order), starts, stops, strict=True)
    )
    return [part for part in parts if part]


def spans_within(corpus: Corpus, sentences: range, tokens: int | None = None) -> list[range]:
    clipped = (
        range(max(span.start, sentences.start), min(span.stop, sentences.stop))
        for span in corpus.spans(tokens or SPAN_TOKENS)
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


def check_has_contexts(corpus: Corpus, word_ids: np.ndarray, *, parents: bool) -> None:
    """Refuses a corpus in which no known word is beside another, in a sentence or a document."""
    if (word_ids < 0).all():
        raise InputError("The corpus has none of the model's words. Is it lower-cased alike?")
    for passage in map(corpus.read, corpus.spans(SPAN_TOKENS)):
        units = passage.documents if parents else np.arange(len(passage.span))
        known = word_ids.take(passage.tokens, mode="clip") >= 0
        if (np.diff(np.repeat(units, np.diff(passage.offsets))[known]) == 0).any():
            return
    unit = "document" if parents else "sentence"
    raise InputError(
        f"A word is learned from the words around it, and no {unit} of "
        "this corpus has two words that the model knows. If each line or item is one word, join "
        "them into sentences. Otherwise lower min_count."
    )
