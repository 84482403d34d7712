"""Cutting one level's nodes into blocks of a fixed shape."""

import numpy as np

from cmw_keras.kernels.word2vec.minibatches import Limits, Sequences, cut_blocks, fill_blocks
from cmw_keras.models.joint.batches.streams import Stream

# The stream is cut in lanes of this many full blocks. The blocks' numbers, and so the batches that
# a checkpoint's position counts, depend on it.
_LANE_BLOCKS = 128


class Blocks:
    """A stream cut into blocks, each as long as it can be within three limits.

    Args:
        length: The most nodes in a block.
        max_groups: The most groups in a block.
        costs, budget: The `costs` of a block's ids add up to at most `budget`.
    """

    def __init__(
        self,
        stream: Stream,
        *,
        length: int,
        max_groups: int,
        costs: np.ndarray | None = None,
        budget: int = 0,
    ) -> None:
        filled, total = stream.sizes > 0, len(stream.ids)
        ends = np.cumsum(stream.sizes[filled], dtype=np.int64)
        self._runs = Sequences(
            np.asarray(stream.ids, "i4"), ends, stream.parents[filled].astype("i4")
        )
        costs = np.asarray([] if costs is None else costs, np.int32)
        self._limits = Limits(length, max_groups, costs, budget)
        starts = np.arange(0, total, _LANE_BLOCKS * length)
        stops = np.minimum(starts + _LANE_BLOCKS * length, total)
        lanes = np.stack([starts, stops, ends.searchsorted(starts, "right")], axis=1)
        bounds = np.empty((total, 3), np.int64)  # Only the pages that are written take memory.
        count = cut_blocks(self._runs, self._limits, lanes, bounds)
        self._bounds = np.pad(bounds[:count], [(0, 1), (0, 0)])

    def __len__(self) -> int:
        return len(self._bounds) - 1

    def take(self, numbers: np.ndarray) -> dict[str, np.ndarray]:
        """`ids`, `groups` and `parents` of the numbered blocks. Block -1 is all padding."""
        ids, groups = np.full((2, len(numbers), self._limits.nodes), -1, np.int32)
        parents = np.full((len(numbers), self._limits.runs), -1, np.int32)
        fill_blocks(self._runs, self._bounds.take(numbers, axis=0), ids, groups, parents)
        return {"ids": ids, "groups": groups, "parents": parents}
