"""An epoch of a corpus as batches for the fused kernel, which does its own sampling."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from cmw_keras.corpus import Passage
from cmw_keras.kernels.word2vec.merging import Processes
from cmw_keras.kernels.word2vec.sampling import Groups
from cmw_keras.models.joint.batches import streams
from cmw_keras.models.joint.batches.buffers import BufferedBatches, Buffers
from cmw_keras.prefetch import read_ahead

LONGEST_GROUP = 1024  # A longer run of siblings is cut, so that threads get equal shares.

Levels = Mapping[str, str | None]  # each level that is predicted, and that of its parents


class KernelBatch(NamedTuple):
    """What a batch trains on.

    Attributes:
        shares: For each of the `ranks` of the processes, each level's groups of siblings.
        noise_rows: How many of each unit table's first rows its negatives come from.
    """

    shares: list[dict[str, Groups]]
    noise_rows: dict[str, int]

    def between(self, start: float, stop: float) -> "KernelBatch":
        """The part between these fractions of it."""
        shares = [
            {level: groups.between(start, stop) for level, groups in share.items()}
            for share in self.shares
        ]
        return self._replace(shares=shares)


class KernelBatches(BufferedBatches):
    """Shuffles each buffer's sentences, and deals them into batches of about `tokens` tokens.

    Each process reads only its own part of a buffer, and has an equal share of every batch.
    """

    def __init__(
        self, buffers: Buffers, levels: Levels, tokens: float, processes: Processes
    ) -> None:
        super().__init__(buffers.shared_by(processes.count))
        self._levels, self._processes = levels, processes
        sizes = np.array(list(map(sum, self.buffers.span_tokens)))
        self.counts = np.ceil(sizes / tokens).astype(int).clip(1)

    def epoch(self, index: int, first: int = 0) -> Iterator[KernelBatch]:
        """The batches from the `first` on. They depend only on the seed and `index`."""
        buffers = self.buffers_from(index, first)
        rest = (self._batches(index, buffer)[skipped:] for buffer, skipped in buffers)
        for batches in read_ahead(rest, 1):
            yield from batches

    def _batches(self, index: int, buffer: int) -> list[KernelBatch]:
        shares = [self._shares(index, buffer, rank) for rank in self._processes.ranks]
        sizes = self.buffers.noise_rows(buffer)
        return [KernelBatch(list(batch), sizes) for batch in zip(*shares, strict=True)]

    def _shares(self, index: int, buffer: int, rank: int) -> list[dict[str, Groups]]:
        """One process's share of each of a buffer's batches."""
        random = self.buffers.random(index, buffer, rank)
        levels = self._levels if self.buffers.uses_units(index) else {"word": None}
        parts = {
            level: shuffled(groups, random).split(self.counts[buffer])
            for level, groups in groups_of(self.buffers.read(buffer, rank), levels).items()
        }
        return [dict(zip(parts, batch, strict=True)) for batch in zip(*parts.values(), strict=True)]


def groups_of(passages: Sequence[Passage], levels: Levels) -> dict[str, Groups]:
    found = {}
    for level, parent in levels.items():
        parts = [
            streams.word_stream(one, parent) if level == "word" else streams.unit_stream(one, level)
            for one in passages
        ]
        ids, sizes, parents = streams.joined(parts)
        ends = sizes.cumsum()
        cuts = np.repeat(np.arange(len(sizes)), -(-sizes // LONGEST_GROUP))
        earlier = np.arange(len(cuts)) - cuts.searchsorted(cuts)
        starts = (ends - sizes)[cuts] + earlier * LONGEST_GROUP
        stops = np.minimum(starts + LONGEST_GROUP, ends[cuts])
        found[level] = Groups(
            np.asarray(ids, np.int32), starts, stops, parents[cuts].astype(np.int32)
        )
    return found


def shuffled(groups: Groups, random: np.random.Generator) -> Groups:
    order = random.permutation(len(groups.starts))
    return Groups(groups.ids, *(array[order] for array in groups[1:]))
