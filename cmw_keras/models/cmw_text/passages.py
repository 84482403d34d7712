"""A corpus as passages, and the two texts that each passage gives to a minibatch."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from cmw_keras.corpus import Corpus, Passage
from cmw_keras.corpus.layout import damaged
from cmw_keras.models.cmw_text.settings import CMWTextSettings
from cmw_keras.models.joint.batches.buffers import SPAN_TOKENS, spans_within
from cmw_keras.ragged import offsets_of, ranges

PASSAGE_TOKENS = 400  # A longer document is cut into equal parts.
PAIR_TOKENS = 400  # The most that a step reads of either side of a pair.

Texts = tuple[np.ndarray, np.ndarray]  # tokens, and the offset of each text and of the end


@dataclass(frozen=True, eq=False)
class Passages:
    """Passage `i` is `tokens[starts[i]:stops[i]]`. In a pair, `middles[i]` parts the sides."""

    tokens: np.ndarray
    starts: np.ndarray
    stops: np.ndarray
    middles: np.ndarray | None

    @classmethod
    def read(cls, corpus: Corpus, spans: Iterable[range], *, pairs: bool = False) -> Self:
        parts = list(map(corpus.read, spans))
        tokens = np.concatenate([part.tokens for part in parts])
        if tokens.min() < 0 or tokens.max() >= len(corpus.counts):
            raise damaged(corpus.path)
        shifts = offsets_of([len(part.tokens) for part in parts])
        cut = _pairs if pairs else _equal_parts
        each = [cut(part) + shift for part, shift in zip(parts, shifts, strict=False)]
        starts, stops, *middles = np.concatenate(each, axis=1)
        return cls(tokens, starts, stops, middles[0] if pairs else None)

    def __len__(self) -> int:
        return len(self.starts)

    def trainable(self) -> np.ndarray:
        """Those that are long enough to give two texts."""
        return np.flatnonzero(self.stops - self.starts >= 2)

    def whole(self, chosen: np.ndarray | slice = slice(None)) -> Texts:
        lengths = self.stops[chosen] - self.starts[chosen]
        return self.tokens[ranges(self.starts[chosen], lengths)], offsets_of(lengths)

    def partners(
        self, chosen: np.ndarray, settings: CMWTextSettings, random: np.random.Generator
    ) -> Texts:
        """Each chosen passage's first text, and then each one's second."""
        starts, stops = self.starts[chosen], self.stops[chosen]
        if self.middles is not None:
            middles = self.middles[chosen]
            starts, stops = np.append(starts, middles), np.append(middles, stops)
            lengths = np.minimum(stops - starts, PAIR_TOKENS)
            starts = random.integers(starts, stops - lengths + 1)
            return self.tokens[ranges(starts, lengths)], offsets_of(lengths)

        # A title or a first sentence is the nearest thing to a query that a text has.
        inner = random.random(len(chosen)) >= settings.lead_spans
        widths = np.minimum(stops - starts, settings.window)
        windows = starts + inner * random.integers(stops - starts - widths + 1)
        shortest = -(-settings.span // 3)
        longest = np.where(inner, 2 * settings.span - shortest, settings.span)
        lengths = np.minimum(random.integers(shortest, longest + 1), widths // 2)
        spans = windows + inner * random.integers(widths - lengths + 1)

        places = ranges(windows, widths)
        into_span = places - np.repeat(spans, widths)
        kept = (into_span < 0) | (into_span >= np.repeat(lengths, widths))
        kept |= random.random(len(places), np.float32) < settings.overlap
        rests = np.add.reduceat(kept, offsets_of(widths)[:-1], dtype=int)
        places = np.append(ranges(spans, lengths), places[kept])
        return self.tokens[places], offsets_of(np.append(lengths, rests))


def all_passages(corpus: Corpus, sentences: range) -> Iterator[Passages]:
    """A few at a time, in order."""
    return (
        Passages.read(corpus, [span]) for span in spans_within(corpus, sentences, 4 * SPAN_TOKENS)
    )


def _equal_parts(text: Passage) -> np.ndarray:
    """`[2, passages]`: the starts and the stops."""
    starts = text.offsets[np.flatnonzero(np.diff(text.documents, prepend=-1))]
    lengths = np.diff(starts, append=len(text.tokens))
    parts = -(-lengths // PASSAGE_TOKENS)
    owners, numbers = np.repeat(np.arange(len(parts)), parts), ranges(0 * parts, parts)
    return starts[owners] + np.stack([numbers, numbers + 1]) * lengths[owners] // parts[owners]


def _pairs(text: Passage) -> np.ndarray:
    """`[3, pairs]`: the starts, the stops and the middles of those that have both sides here."""
    firsts = np.flatnonzero(np.diff(text.paragraphs, prepend=-1))
    edges = np.append(text.offsets[firsts], len(text.tokens))
    opening = np.flatnonzero(text.paragraphs[firsts[:-1]] % 2 == 0)
    return edges[np.stack([opening, opening + 2, opening + 1])]
