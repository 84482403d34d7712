"""An epoch of a corpus as batches for a joint model."""

import math
from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice

import numpy as np

from cmw_keras.backend import Shape
from cmw_keras.corpus import Corpus
from cmw_keras.errors import InputError
from cmw_keras.models.joint.blocks import Blocks
from cmw_keras.models.joint.packs import Packer, spread
from cmw_keras.training.feed import Batch

SPAN_TOKENS = 1 << 16
POOL_SPANS = 128
PACKS_PER_BATCH = 64


class JointBatches:
    """Streams a corpus a pool at a time: spans from all over it, whose blocks are shuffled.

    Keras needs the same number of batches in every epoch, and subsampling is random. So a trial
    cut fixes each pool's number of packs, with room to spare that is filled with padding.

    Args:
        sentences: The part of the corpus to use.
        word_blocks: The blocks of words in a pack. Upper levels get what they need to keep up.
        units_from: The first epoch that uses unit vectors. None never uses them.
        training: If False, each batch is one pack, since scoring does not split a batch.
    """

    def __init__(
        self,
        corpus: Corpus,
        sentences: range,
        packer: Packer,
        *,
        word_blocks: int,
        seed: int,
        units_from: int | None,
        training: bool,
    ) -> None:
        self.corpus, self.sentences = corpus, sentences
        self._packer, self._seed, self._units_from = packer, seed, units_from
        random = np.random.default_rng([seed, 0])
        spans = spans_within(corpus, sentences)
        pools = math.ceil(len(spans) / POOL_SPANS)
        self._pools = [spans[first::pools] for first in range(pools)]

        trials, self.words = [], 0
        for pool in self._pools:
            passages = [corpus.read(span) for span in pool]
            self.words += sum(len(passage.tokens) for passage in passages)
            cut = packer.cut(passages, random)
            trials.append({level: len(blocks) for level, blocks in cut.items()})
        # A count of blocks varies by well under its square root.
        self._packs = [
            math.ceil((trial["word"] + math.sqrt(trial["word"]) + 2) / word_blocks)
            for trial in trials
        ]
        self._widths = {
            level: max(math.ceil(t[level] / n) for t, n in zip(trials, self._packs, strict=True))
            for level in cut
        } | {"word": word_blocks}

        total = sum(self._packs)
        longest = min(total, PACKS_PER_BATCH if training else 1)
        lengths = range(longest, longest // 2, -1)
        self._batch_packs = min(lengths, key=lambda length: -total % length)
        self._packs[0] += -total % self._batch_packs
        self.count = sum(self._packs) // self._batch_packs

        blank = {level: np.full((1, width), -1) for level, width in self._widths.items()}
        self.signature: Mapping[str, tuple[Shape, str]] = {
            name: ((self._batch_packs, *array.shape[1:]), array.dtype.name)
            for name, array in packer.pack(cut, blank, random).items()
        }

    def epoch(self, index: int) -> Iterator[Batch]:
        packs = self._each_pack(index)
        while batch := list(islice(packs, self._batch_packs)):
            yield {name: np.stack([pack[name] for pack in batch]) for name in self.signature}

    def _each_pack(self, index: int) -> Iterator[Batch]:
        random = np.random.default_rng([self._seed, 1, index])
        units = self._units_from is not None and index >= self._units_from
        for pool in random.permutation(len(self._pools)):
            passages = [self.corpus.read(span) for span in self._pools[pool]]
            cut = self._packer.cut(passages, random, units=units)
            yield from self._shuffled(cut, self._packs[pool], random)

    def _shuffled(
        self, cut: dict[str, Blocks], packs: int, random: np.random.Generator
    ) -> Iterator[Batch]:
        numbers = {
            level: spread(random.permutation(len(blocks)), packs, self._widths[level])
            for level, blocks in cut.items()
        }
        for start in range(0, packs, PACKS_PER_BATCH):
            chosen = {
                level: rows[start : start + PACKS_PER_BATCH] for level, rows in numbers.items()
            }
            arrays = self._packer.pack(cut, chosen, random)
            for pack in zip(*arrays.values(), strict=True):
                yield dict(zip(arrays, pack, strict=True))


def spans_within(corpus: Corpus, sentences: range) -> Sequence[range]:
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
        key=lambda row: corpus.read(range(row, row + 1)).documents[0],
    )
