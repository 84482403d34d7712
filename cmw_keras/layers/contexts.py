"""Wang et al.'s Equations 6 to 8: how a node's siblings and parent come to predict it.

A context reads a block of consecutive nodes of any one level:

    rows         [..., nodes, dimension]  their vectors
    groups       [..., nodes]             siblings share a number, counted from 0; padding is -1
    draws        [..., nodes]             random integers, from the context's `draw`
    parent_rows  [..., groups, dimension] the vector of each group's parent, if the level has any
    parents      [..., groups]            the parents' ids; negative where a group has none

It returns `queries`, `[..., queries, dimension]`, and `weights`, `[..., queries, nodes]`, which
says how much each query counts as a prediction of each node. Where query `i` predicts node `i`
alone, `weights` is just that diagonal, `[..., nodes, 1]`. An output layer scores the predictions.
"""

import math
from typing import Any

import keras
import numpy as np
from keras import ops

from cmw_keras.backend import Tensor
from cmw_keras.layers.table import row_sums, scale_gradient

# Vectors, `[..., sources, dimension]`, and their weight on each node, `[..., sources, nodes]`.
Sources = tuple[Tensor, Tensor]


class Context(keras.layers.Layer):
    """The base class of the contexts.

    Args:
        window: The most siblings on each side.
        shrink_windows: Each node draws its own window from 1 to `window`, as in word2vec.
        parent_weight: How much the parent counts, where a sibling counts 1.
        parent_rate: Multiplies the step that the parent takes.
        separate_parent: The parent makes a prediction of its own, as in Equation 6, and is not
            combined with the siblings.
    """

    def __init__(
        self,
        window: int,
        *,
        shrink_windows: bool = True,
        parent_weight: float = 1.0,
        parent_rate: float = 1.0,
        separate_parent: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.window, self.shrink_windows = window, shrink_windows
        self.separate_parent = separate_parent
        self.parent_weight, self.parent_rate = parent_weight, parent_rate

    def draw(self, random: np.random.Generator, shape: tuple[int, ...]) -> np.ndarray:
        """Draws how far each node's window reaches."""
        least = 1 if self.shrink_windows else self.window
        return random.integers(least, self.window + 1, shape, np.int32)

    def call(
        self,
        rows: Tensor,
        groups: Tensor,
        draws: Tensor,
        parent_rows: Tensor = None,
        parents: Tensor = None,
        training: bool = False,
    ) -> Sources:
        parent = None
        if parents is not None:
            numbers = ops.arange(ops.shape(parents)[-1])
            links = (numbers[:, None] == groups[..., None, :]) & (parents[..., None] >= 0)
            parent = (
                scale_gradient(parent_rows, self.parent_rate),
                self.parent_weight * ops.cast(links, self.compute_dtype),
            )
        queries, weights = self.combine(
            rows, groups, draws, None if self.separate_parent else parent
        )
        if training:
            queries = self.perturb(queries, draws)
        if parent is None or not self.separate_parent:
            return queries, weights
        if weights.shape[-1] == 1:
            weights *= ops.eye(ops.shape(groups)[-1], dtype=weights.dtype)
        return _join((queries, weights), parent)

    def perturb(self, queries: Tensor, draws: Tensor) -> Tensor:
        """Adds a subclass's training noise to the queries."""
        return queries

    def combine(
        self, rows: Tensor, groups: Tensor, draws: Tensor, parent: Sources | None
    ) -> Sources:
        """Computes the queries from the siblings and the parent: the paper's `g`."""
        raise NotImplementedError

    def compute_output_spec(self, rows: Any, *args: Any, **kwargs: Any) -> Any:
        *leading, _, dimension = rows.shape
        queries = keras.KerasTensor((*leading, None, dimension))
        return queries, keras.KerasTensor((*leading, None, None))


def _siblings(rows: Tensor, groups: Tensor, draws: Tensor) -> Sources:
    """Each row, linked to the siblings whose windows reach it."""
    positions = ops.arange(ops.shape(groups)[-1])
    distance = ops.abs(positions[:, None] - positions)
    node_groups = groups[..., None, :]
    same_group = (groups[..., None] == node_groups) & (node_groups >= 0)
    near = (distance > 0) & (distance <= draws[..., None, :])
    return rows, ops.cast(near & same_group, rows.dtype)


def _join(first: Sources, second: Sources | None) -> Sources:
    if second is None:
        return first
    rows, links = (ops.concatenate(pair, axis=-2) for pair in zip(first, second, strict=True))
    return rows, links


class SkipGramContext(Context):
    """Equation 6: the parent and each sibling in the window predict the node separately."""

    def combine(
        self, rows: Tensor, groups: Tensor, draws: Tensor, parent: Sources | None
    ) -> Sources:
        return _join(_siblings(rows, groups, draws), parent)


class PositionalContext(SkipGramContext):
    """Skip-gram with position weights (Mnih and Kavukcuoglu 2013) for the nearest siblings.

    A sibling within `positions` places is multiplied by a learned vector for its offset.
    """

    def __init__(self, window: int, *, positions: int, **kwargs: Any) -> None:
        super().__init__(window, **kwargs)
        self.positions = positions

    def build(self, rows_shape: Any) -> None:
        shape = (2 * self.positions, rows_shape[-1])
        self.position_weights = self.add_weight(shape, "ones", name="position_weights")

    def combine(
        self, rows: Tensor, groups: Tensor, draws: Tensor, parent: Sources | None
    ) -> Sources:
        _, links = _siblings(rows, groups, draws)
        places = ops.arange(ops.shape(groups)[-1])
        offsets = places[:, None] - places  # from the node to the sibling
        sources = rows, links * ops.cast(ops.abs(offsets) > self.positions, links.dtype)
        weights = ops.unstack(ops.convert_to_tensor(self.position_weights))
        near = [offset for offset in range(-self.positions, self.positions + 1) if offset]
        for offset, weight in zip(near, weights, strict=True):
            at_offset = links * ops.cast(offsets == offset, links.dtype)
            sources = _join(sources, (rows * weight, at_offset))
        return _join(sources, parent)


class AverageContext(Context):
    """Equation 7 (CBOW): the mean of the parent and the siblings predicts the node.

    As in word2vec, each averaged row takes the mean's whole gradient, not its share.
    """

    def combine(
        self, rows: Tensor, groups: Tensor, draws: Tensor, parent: Sources | None
    ) -> Sources:
        sources, links = _join(_siblings(rows, groups, draws), parent)
        mixes = ops.swapaxes(links, -1, -2)  # [..., nodes, sources]
        sizes = row_sums(mixes)
        return _mean(mixes, sizes, sources), ops.cast(sizes > 0, rows.dtype)


@ops.custom_gradient
def _mean(mixes: Tensor, sizes: Tensor, sources: Tensor) -> Any:
    def gradient(*args: Tensor, upstream: Tensor = None) -> Any:
        errors = args[0] if upstream is None else upstream
        return None, None, ops.matmul(ops.swapaxes(mixes, -1, -2), errors)

    return ops.matmul(ops.divide_no_nan(mixes, sizes), sources), gradient


class ConcatContext(Context):
    """Equation 8: `tanh(W [parent, sibling -1, ..., sibling -window])` predicts the node.

    A sibling or parent that is not there is a zero vector. `W` starts as a multiple of the identity
    for each place, so that a word first learns the same from every place, as in CBOW.

    Args:
        dropout: The share of the result's entries that are dropped in training.
        projection_rate: Multiplies the step that `W` takes, which every node shares.
        seed: Unused, since nothing here starts at random.
        both_sides: The `window` siblings after the node follow those before it, as in Doc2Vec.
    """

    def __init__(
        self,
        window: int,
        *,
        dropout: float = 0.5,
        projection_rate: float = 1.0,
        seed: int = 0,
        both_sides: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(window, **kwargs)
        self.dropout, self.projection_rate, self.seed = dropout, projection_rate, seed
        self.both_sides = both_sides

    def draw(self, random: np.random.Generator, shape: tuple[int, ...]) -> np.ndarray:
        """Draws the seed of each node's dropout mask."""
        return random.integers(-(2**31), 2**31, shape, np.int32)

    def perturb(self, queries: Tensor, draws: Tensor) -> Tensor:
        # Multiplying by an odd number shuffles the 32-bit integers, so each product is uniform.
        # XLA's own generator would take as long as all the rest of the step.
        odd = np.random.default_rng(0).integers(-(2**31), 2**31, queries.shape[-1], np.int32) | 1
        kept = draws[..., None] * odd >= int(self.dropout * 2**32) - 2**31
        return ops.where(kept, queries / (1 - self.dropout), 0.0)

    def build(self, rows_shape: Any, parents_shape: Any = None) -> None:
        dimension, siblings = rows_shape[-1], self.window * (2 if self.both_sides else 1)

        def identities(shape: tuple[int, int], dtype: str | None = None) -> Tensor:
            block = ops.eye(dimension, dtype=dtype) / math.sqrt(siblings)
            return ops.tile(block, (shape[0] // dimension, 1))

        shape = (siblings * dimension, dimension)
        self.sibling_kernel = self.add_weight(shape, identities, name="sibling_kernel")
        if parents_shape is not None and not self.separate_parent:
            shape = (dimension, dimension)
            self.parent_kernel = self.add_weight(shape, identities, name="parent_kernel")

    def combine(
        self, rows: Tensor, groups: Tensor, draws: Tensor, parent: Sources | None
    ) -> Sources:
        nodes, dimension = ops.shape(rows)[-2:]
        distances = np.arange(1, self.window + 1, dtype=np.int32)
        offsets = np.concatenate([-distances, distances]) if self.both_sides else -distances
        # [nodes * offsets, nodes]: row (i, k) picks node i + offsets[k], if that is i's sibling.
        others = ops.reshape(ops.arange(nodes)[:, None] + offsets, (-1, 1))
        node_groups = ops.repeat(groups, len(offsets), axis=-1)[..., None]
        picks = (others == ops.arange(nodes)) & (node_groups == groups[..., None, :])
        siblings = ops.matmul(ops.cast(picks, self.compute_dtype), rows)
        siblings = ops.reshape(siblings, (-1, len(offsets) * dimension))
        hidden = ops.matmul(siblings, scale_gradient(self.sibling_kernel, self.projection_rate))
        hidden = ops.reshape(hidden, ops.shape(rows))
        found = ops.reshape(ops.any(picks, axis=-1), (*ops.shape(groups), len(offsets)))
        present = ops.any(found, axis=-1) & (groups >= 0)
        if parent is not None:
            parent_rows, links = parent
            kernel = scale_gradient(self.parent_kernel, self.projection_rate)
            hidden += ops.matmul(ops.swapaxes(links, -1, -2), ops.matmul(parent_rows, kernel))
            present |= ops.any(links > 0, axis=-2)
        return ops.tanh(hidden), ops.cast(present, rows.dtype)[..., None]
