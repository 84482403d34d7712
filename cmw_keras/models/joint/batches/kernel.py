"""An epoch of a corpus as batches for the fused kernel, which does its own sampling."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from cmw_keras.corpus import Passage
from cmw_keras.kernel.sampling import Groups
from cmw_keras.models.joint.batches import streams
from cmw_keras.models.joint.batches.buffers import BufferedBatches, Buffers
from cmw_keras.prefetch import read_ahead

LONGEST_GROUP = 1024  # A longer run of siblings is cut, so that threads get equal shares.

Levels = Mapping[str, str | None]  # each level that is predicted, and that of its parents


class KernelBatch(NamedTuple):
    """Each level's groups of siblings, and how many units a shard has at each level."""

    groups: dict[str, Groups]
    shard_sizes: dict[str, int]


class KernelBatches(BufferedBatches):
    """Shuffles each buffer's sentences, and deals them into batches of about `tokens` tokens."""

    def __init__(self, buffers: Buffers, levels: Levels, tokens: float) -> None:
        super().__init__(buffers)
        self._levels = levels
        sizes = np.array([sum(map(buffers.corpus.tokens_in, spans)) for spans in buffers.spans])
        self.counts = np.ceil(sizes / tokens).astype(int).clip(1)

    def epoch(self, index: int, first: int = 0) -> Iterator[KernelBatch]:
        """The batches from the `first` on. They depend only on the seed and `index`."""
        order = self.buffers.order(index)
        ends = self.counts[order].cumsum()
        rest = (self._batches(index, buffer) for buffer in order[ends > first])
        for end, batches in zip(ends[ends > first], read_ahead(rest, 1), strict=True):
            yield from batches[-(end - first) :]

    def _batches(self, index: int, buffer: int) -> list[KernelBatch]:
        random = np.random.default_rng([self.buffers.seed, 3, index, buffer])
        levels = self._levels if self.buffers.uses_units(index) else {"word": None}
        parts = {
            level: shuffled(groups, random).split(self.counts[buffer])
            for level, groups in groups_of(self.buffers.read(buffer), levels).items()
        }
        sizes = self.buffers.shard_sizes(buffer)
        return [
            KernelBatch(dict(zip(parts, own, strict=True)), sizes)
            for own in zip(*parts.values(), strict=True)
        ]


def groups_of(passages: Sequence[Passage], levels: Levels) -> dict[str, Groups]:
    found = {}
    for level, parent in levels.items():
        ids, sizes, parents = streams.joined(
            [
                streams.word_stream(one, parent)
                if level == "word"
                else streams.unit_stream(one, level)
                for one in passages
            ]
        )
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
