"""Dividing a corpus into shards, whose sentences, paragraphs and documents fit in memory."""

import math
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from cmw_keras.corpus import Corpus, Passage
from cmw_keras.models.joint.batches.streams import rows_of_units, shifted

LEAST_SPANS = 8  # in a shard, so that it draws on several parts of the corpus

Rows = dict[str, range]  # at each level


class Shard:
    """Spans of a corpus. The tables hold their units side by side, in the corpus's order.

    Attributes:
        runs: At each level, the corpus's rows of those units, as ranges that do not touch.
    """

    def __init__(self, rows: Sequence[Rows]) -> None:
        self.spans = [part["sentence"] for part in rows]
        self.runs = {level: _merged([part[level] for part in rows]) for level in rows[0]}

    def size(self, level: str) -> int:
        return sum(map(len, self.runs[level]))

    def local(self, passage: Passage) -> Passage:
        """One of the spans, with its units numbered as the tables hold them."""

        def shift(level: str, row: int) -> int:
            return sum(len(range(run.start, min(run.stop, row))) for run in self.runs[level]) - row

        shifts = {level: shift(level, rows[0]) for level, rows in rows_of_units(passage).items()}
        return shifted(passage, shifts)


def plan_shards(
    corpus: Corpus, spans: Sequence[range], resident_rows: Mapping[str, int], most_spans: int
) -> list[Shard]:
    """About the fewest shards that fit each level's `resident_rows`. Each takes every nth span."""
    parts = [part for span in spans for part in _small_enough(corpus, span, resident_rows)]
    sizes = np.array([[len(part[level]) for level in resident_rows] for part in parts])
    room = np.array(list(resident_rows.values()))
    count = min(len(parts), math.ceil(max(len(parts) / most_spans, *sizes.sum(axis=0) / room)))
    while any((sizes[first::count].sum(axis=0) > room).any() for first in range(count)):
        count = min(len(parts), math.ceil(1.03 * count))
    return [Shard(parts[first::count]) for first in range(count)]


def _small_enough(corpus: Corpus, span: range, resident_rows: Mapping[str, int]) -> Iterator[Rows]:
    rows = corpus.units_of(span)
    if all(
        len(rows[level]) <= max(1, room // LEAST_SPANS) for level, room in resident_rows.items()
    ):
        yield rows
    else:
        for half in span[: len(span) // 2], span[len(span) // 2 :]:
            yield from _small_enough(corpus, half, resident_rows)


def _merged(ranges: Sequence[range]) -> list[range]:
    runs = [ranges[0]]
    for run in ranges[1:]:
        if run.start <= runs[-1].stop:
            run = range(runs.pop().start, run.stop)
        runs.append(run)
    return runs
