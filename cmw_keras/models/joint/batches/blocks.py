"""Cutting one level's nodes into blocks of a fixed shape."""

import numpy as np

from cmw_keras.models.joint.batches.streams import Stream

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
        self._length, self._max_groups = length, max_groups
        sizes = stream.sizes[stream.sizes > 0]
        total = len(stream.ids)
        # The extra entry at the end of each array is what padding reads.
        self._ids = np.append(stream.ids, np.int32(-1))
        self._groups = np.repeat(np.arange(len(sizes) + 1, dtype=np.int32), np.append(sizes, 1))
        self._parents = np.append(stream.parents[stream.sizes > 0], -1).astype(np.int32)
        group_ends = np.pad(np.cumsum(sizes), (0, max_groups), constant_values=total)
        spent = None if costs is None else np.append(0, np.cumsum(costs[stream.ids]))

        # Each cut depends on the one before, so many lanes of the stream are cut side by side.
        starts = np.arange(0, total, _LANE_BLOCKS * length)
        lane_ends = np.append(starts[1:], total)[: len(starts)]
        bounds = [np.empty((0, 2), int)]
        while len(starts):
            stops = np.minimum(starts + length, lane_ends)
            stops = np.minimum(stops, group_ends[self._groups[starts] + max_groups - 1])
            if spent is not None:
                stops = np.minimum(stops, spent.searchsorted(spent[starts] + budget, "right") - 1)
            bounds.append(np.stack([starts, stops], axis=1))
            starts, lane_ends = stops[stops < lane_ends], lane_ends[stops < lane_ends]
        self._bounds = np.concatenate([*bounds, [[total, total]]])

    def __len__(self) -> int:
        return len(self._bounds) - 1

    def take(self, numbers: np.ndarray) -> dict[str, np.ndarray]:
        """`ids`, `groups` and `parents` of the numbered blocks. Block -1 is all padding."""
        starts, stops = self._bounds[numbers].T[:, :, None]
        positions = starts + np.arange(self._length)
        padding = positions >= stops
        positions[padding] = -1
        first_groups = self._groups[starts]
        groups = self._groups.take(positions) - first_groups
        groups[padding] = -1
        group_numbers = np.arange(self._max_groups)
        used = group_numbers <= groups.max(axis=1, keepdims=True)
        parents = self._parents.take(np.where(used, first_groups + group_numbers, -1))
        return {"ids": self._ids.take(positions), "groups": groups, "parents": parents}
