"""Streams a corpus as triples of consecutive sentences within a paragraph."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from cmw_keras.corpus import Corpus, Passage
from cmw_keras.errors import InputError

SPAN_TOKENS = 1 << 15
SPANS_SHUFFLED_TOGETHER = 64


class Triple(NamedTuple):
    """The three sentences' ids in the corpus; the middle one is `tokens[start:stop]`."""

    tokens: np.ndarray
    start: int
    stop: int
    heads: np.ndarray

    def neighbors(self) -> tuple[np.ndarray, np.ndarray]:
        return self.tokens[: self.start], self.tokens[self.stop :]


class Triples:
    """One side of a seeded random split of a corpus's triples.

    Args:
        held_out: The fraction of the triples that is set aside.
        validation: Whether these are the triples set aside, or the rest.
    """

    def __init__(
        self, corpus: Corpus, held_out: float = 0.0, validation: bool = False, seed: int = 0
    ) -> None:
        if not corpus.has_trees:
            raise InputError(
                "CMW needs a dependency tree for every sentence, and this corpus has none. Build "
                "it from CoNLL-U, or with parser='spacy' or 'corenlp' (--parser); 'chain' needs "
                "no parser and joins each word to the next."
            )
        self.corpus, self.validation, self.seed = corpus, validation, seed
        self.spans = corpus.spans(SPAN_TOKENS)
        sizes, tokens = [], 0
        for passage, middles in map(self._read, self.spans):
            sizes.append(len(middles))
            tokens += int(np.diff(passage.offsets)[middles].sum())
        total = sum(sizes)
        if not total:
            raise InputError(
                "CMW learns from triples of consecutive sentences in one paragraph, and none of "
                f"this corpus's {corpus.num_paragraphs:,} paragraphs has three sentences. If each "
                "sentence was read as a paragraph, remove the blank lines between them."
            )
        self.held = np.diff(np.round(held_out * np.cumsum([0, *sizes]))).astype(int)
        self.size = int(self.held.sum() if validation else total - self.held.sum())
        self.tokens = tokens * self.size // total  # in the middle sentences, roughly
        if not self.size:
            raise InputError(
                f"validation_split={held_out} leaves none of the corpus's {total:,} triples for "
                f"{'validation' if validation else 'training'}. Change it, or add more text."
            )

    def __len__(self) -> int:
        return self.size

    def shuffled(self, random: np.random.Generator) -> Iterator[Triple]:
        """Every triple once, holding only a bounded number of spans at a time."""
        order = random.permutation(len(self.spans))
        for first in range(0, len(order), SPANS_SHUFFLED_TOGETHER):
            group = order[first : first + SPANS_SHUFFLED_TOGETHER]
            triples = [triple for span in group for triple in self._of_span(span)]
            yield from (triples[index] for index in random.permutation(len(triples)).tolist())

    def _of_span(self, number: int) -> Iterator[Triple]:
        passage, middles = self._read(self.spans[number])
        assert passage.heads is not None
        middles = np.random.default_rng([self.seed, number]).permutation(middles)
        held, offsets = self.held[number], passage.offsets.tolist()
        for middle in (middles[:held] if self.validation else middles[held:]).tolist():
            first, start, stop, last = offsets[middle - 1 : middle + 3]
            tokens, heads = passage.tokens[first:last], passage.heads[start:stop]
            yield Triple(tokens, start - first, stop - first, heads)

    def _read(self, span: range) -> tuple[Passage, np.ndarray]:
        """The span with one more sentence each side, and the middles of its triples."""
        wider = range(max(span.start - 1, 0), min(span.stop + 1, self.corpus.num_sentences))
        passage = self.corpus.read(wider)
        return passage, 1 + np.flatnonzero(passage.paragraphs[:-2] == passage.paragraphs[2:])
