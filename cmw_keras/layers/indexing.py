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
    return merge_leading_axes(x, 2)


def merge_leading_axes(x: Tensor, count: int) -> Tensor:
    """Merges the first `count` axes into one."""
    return x if count == 1 else ops.reshape(x, (-1, *ops.shape(x)[count:]))


def split_first_axis(x: Tensor, leading: tuple[Any, ...]) -> Tensor:
    """Undoes `merge_leading_axes`, given the sizes of the axes that it merged."""
    return x if len(leading) == 1 else ops.reshape(x, (*leading, *ops.shape(x)[1:]))


def aligned(x: Tensor, other: Tensor) -> Tensor:
    """Declares that the axes of `x` have the sizes of the first axes of `other`.

    When Keras exports a JAX model, each unknown size of each input gets a symbol of its own, and
    JAX refuses to combine them. In any other case, this returns `x` itself.
    """
    for axis, size in enumerate(other.shape[: len(x.shape)]):
        if not isinstance(x.shape[axis], int | None) and x.shape[axis] != size:
            x = ops.take(x, ops.arange(size, dtype="int32"), axis=axis)
    return x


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
