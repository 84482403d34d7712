"""Wang et al.'s Equations 6 to 8: how a node's siblings and parent come to predict it.

A context reads a block of consecutive nodes of any one level:

    rows         [..., nodes, dimension]  their vectors
    groups       [..., nodes]             siblings share a number, counted from 0; padding is -1
    reach        [..., nodes]             how far each node's window extends on each side
    parent_rows  [..., slots, dimension]  the vector of each group's parent, if the level has any
    parents      [..., slots]             the parents' ids; negative where a group has none

It returns `queries`, `[..., queries, dimension]`, and `weights`, `[..., queries, nodes]`, which
says how much each query counts as a prediction of each node. An output layer scores those.
"""

from typing import Any

import keras
from keras import ops

from cmw_keras.backend import Tensor
from cmw_keras.layers.table import scale_gradient


class Context(keras.layers.Layer):
    """What the three contexts share.

    Args:
        window: The most siblings on each side.
        parent_weight: How much the parent counts, where a sibling counts 1.
        parent_rate: Multiplies the step that the parent takes.
    """

    def __init__(
        self, window: int, *, parent_weight: float = 1.0, parent_rate: float = 1.0, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.window, self.parent_weight, self.parent_rate = window, parent_weight, parent_rate

    def predictions_per_node(self) -> float:
        """About how many predictions of each node there are."""
        return 1.0

    def compute_output_spec(self, rows: Any, *args: Any, **kwargs: Any) -> Any:
        *leading, nodes, dimension = rows.shape
        queries = keras.KerasTensor((*leading, None, dimension))
        return queries, keras.KerasTensor((*leading, None, nodes))

    def _sources(
        self, rows: Tensor, groups: Tensor, reach: Tensor, parent_rows: Tensor, parents: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Siblings then parents, and how much each bears on each node: `[..., sources, nodes]`."""
        positions = ops.arange(ops.shape(groups)[-1])
        distance = ops.abs(positions[:, None] - positions)
        own = groups[..., None, :]
        near = (distance > 0) & (distance <= reach[..., None, :])
        links = ops.cast(near & (groups[..., None] == own) & (own >= 0), self.compute_dtype)
        if parents is None:
            return rows, links
        parent_rows, parent_links = self._parents(groups, parent_rows, parents)
        return ops.concatenate([rows, parent_rows], -2), ops.concatenate([links, parent_links], -2)

    def _parents(self, groups: Tensor, rows: Tensor, parents: Tensor) -> tuple[Tensor, Tensor]:
        slots = ops.arange(ops.shape(parents)[-1])
        links = (slots[:, None] == groups[..., None, :]) & (parents[..., None] >= 0)
        weights = self.parent_weight * ops.cast(links, self.compute_dtype)
        return scale_gradient(rows, self.parent_rate), weights

    def _own_queries(self, present: Tensor) -> Tensor:
        """The weights where query `i` predicts node `i` alone."""
        identity = ops.eye(ops.shape(present)[-1], dtype=self.compute_dtype)
        return identity * ops.cast(present, self.compute_dtype)[..., None]


@keras.saving.register_keras_serializable(package="cmw_keras")
class SkipGramContext(Context):
    """Equation 6: the parent and each sibling in the window predict the node separately."""

    def predictions_per_node(self) -> float:
        return self.window + 1.0

    def call(
        self,
        rows: Tensor,
        groups: Tensor,
        reach: Tensor,
        parent_rows: Tensor = None,
        parents: Tensor = None,
    ) -> tuple[Tensor, Tensor]:
        return self._sources(rows, groups, reach, parent_rows, parents)


@keras.saving.register_keras_serializable(package="cmw_keras")
class AverageContext(Context):
    """Equation 7 (CBOW): the mean of the parent and the siblings predicts the node.

    As in word2vec, each averaged row takes the mean's whole gradient, not its share.
    """

    def call(
        self,
        rows: Tensor,
        groups: Tensor,
        reach: Tensor,
        parent_rows: Tensor = None,
        parents: Tensor = None,
    ) -> tuple[Tensor, Tensor]:
        sources, links = self._sources(rows, groups, reach, parent_rows, parents)
        sizes = ops.sum(links, axis=-2)  # [..., nodes]
        return _mean(links, sizes, sources), self._own_queries(sizes > 0)


@ops.custom_gradient
def _mean(links: Tensor, sizes: Tensor, sources: Tensor) -> Any:
    def gradient(*args: Tensor, upstream: Tensor = None) -> Any:
        return None, None, ops.matmul(links, args[0] if upstream is None else upstream)

    shares = ops.divide_no_nan(ops.swapaxes(links, -1, -2), sizes[..., None])
    return ops.matmul(shares, sources), gradient


@keras.saving.register_keras_serializable(package="cmw_keras")
class ConcatContext(Context):
    """Equation 8: `tanh(W [parent, sibling -1, ..., sibling -window])` predicts the node.

    A sibling or parent that is not there is a zero vector. `reach` plays no part.

    Args:
        dropout: The share of the result's entries that are dropped in training.
        projection_rate: Multiplies the step that `W` takes, which every node shares.
    """

    def __init__(
        self,
        window: int,
        *,
        dropout: float = 0.5,
        projection_rate: float = 1.0,
        seed: int = 0,
        **kwargs: Any,
    ) -> None:
        super().__init__(window, **kwargs)
        self.projection_rate, self.seed = projection_rate, seed
        self.dropout = keras.layers.Dropout(dropout, seed=seed)

    def build(self, rows_shape: Any, parents_shape: Any = None) -> None:
        dimension = rows_shape[-1]
        self.sibling_kernel = self.add_weight(
            (self.window * dimension, dimension),
            keras.initializers.GlorotUniform(self.seed),
            name="sibling_kernel",
        )
        if parents_shape is not None:
            self.parent_kernel = self.add_weight(
                (dimension, dimension),
                keras.initializers.GlorotUniform(self.seed + 1),
                name="parent_kernel",
            )

    def call(
        self,
        rows: Tensor,
        groups: Tensor,
        reach: Tensor,
        parent_rows: Tensor = None,
        parents: Tensor = None,
        training: bool = False,
    ) -> tuple[Tensor, Tensor]:
        nodes, dimension = ops.shape(rows)[-2:]
        # [nodes * window, nodes]: row (i, k) picks node i - k - 1, if that is i's sibling.
        earlier = ops.reshape(ops.arange(nodes)[:, None] - ops.arange(1, self.window + 1), (-1, 1))
        own = ops.repeat(groups, self.window, axis=-1)[..., None]
        picks = (earlier == ops.arange(nodes)) & (own == groups[..., None, :])
        siblings = ops.matmul(ops.cast(picks, self.compute_dtype), rows)
        siblings = ops.reshape(siblings, (-1, self.window * dimension))
        hidden = ops.matmul(siblings, scale_gradient(self.sibling_kernel, self.projection_rate))
        hidden = ops.reshape(hidden, ops.shape(rows))
        present = ops.any(picks, axis=-1)[..., :: self.window] & (groups >= 0)
        if parents is not None:
            parent_rows, links = self._parents(groups, parent_rows, parents)
            kernel = scale_gradient(self.parent_kernel, self.projection_rate)
            hidden += ops.matmul(ops.swapaxes(links, -1, -2), ops.matmul(parent_rows, kernel))
            present |= ops.any(links > 0, axis=-2)
        return self.dropout(ops.tanh(hidden), training=training), self._own_queries(present)
