"""Indexing within each row of a batch, by whole feature vectors.

`ops.take_along_axis` broadcasts its indices over the features, and then moves one number at a time.
"""

from typing import Any

from keras import ops

Tensor = Any


def shift(x: Tensor, steps: int) -> Tensor:
    """Moves `[batch, positions, ...]` right by `steps`, or left if negative, filling with zeros."""
    if steps > 0:
        return ops.concatenate([ops.zeros_like(x[:, :steps]), x[:, :-steps]], axis=1)
    return ops.concatenate([x[:, -steps:], ops.zeros_like(x[:, steps:])], axis=1)


def merge_axes(x: Tensor) -> Tensor:
    """`[batch, positions, ...]` to `[batch * positions, ...]`."""
    return ops.reshape(x, (-1, *ops.shape(x)[2:]))


def flat_indices(indices: Tensor, positions: int | Tensor) -> Tensor:
    """Turns `[batch, count]` indices within rows into indices after `merge_axes`; -1 becomes 0."""
    rows = ops.arange(ops.shape(indices)[0], dtype="int32")[:, None]
    return ops.maximum(indices, 0) + rows * positions


def take_rows(x: Tensor, indices: Tensor) -> Tensor:
    """`result[b, i] = x[b, indices[b, i]]`. A negative index reads position 0."""
    return ops.take(merge_axes(x), flat_indices(indices, ops.shape(x)[1]), axis=0)


def sum_into_rows(x: Tensor, indices: Tensor, positions: int | Tensor | None = None) -> Tensor:
    """`result[b, indices[b, i]] += x[b, i]`. A negative index adds to position 0."""
    batch, count, *features = ops.shape(x)
    positions = count if positions is None else positions
    segments = merge_axes(flat_indices(indices, positions))
    sums = ops.segment_sum(merge_axes(x), segments, num_segments=batch * positions)
    return ops.reshape(sums, (batch, positions, *features))
