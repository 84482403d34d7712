"""The tree-structured recursive network of Li and Lyons 2016."""

from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from cmw_keras.errors import InputError, check_count
from cmw_keras.layers.indexing import Tensor, aligned, flat_indices, merge_axes, take_rows
from cmw_keras.layers.tree_sweep import add_children, depths


@keras.saving.register_keras_serializable(package="cmw_keras")
class TreeRecursive(keras.layers.Layer):
    """Computes `h = tanh(W x + sum of U h_child + b)` at every node of a tree, leaves first.

    Trees may have any depth and any number of children. The weights are `kernel` (W),
    `recurrent_kernel` (the matrices U, stacked as `[kinds * units, units]`) and `bias`.

    A compiled graph cannot raise, so a row that is not a tree gives NaN: one with a cycle, a parent
    that is masked or out of range, or a relation out of range.

    Args:
        units: The size of a node's state.
        by_side: Use one U for children left of their parent, then another for those on its right.
        relations: Use one U for each of this many relations, which are then a third input.
            With `by_side` too, a child's kind is `2 * relation + side`.

    Call arguments:
        inputs: `[x, parents]`. `x` is `[batch, nodes, features]`. `parents` is `[batch, nodes]`,
            the position of each node's parent, and -1 at the root.
        mask: `[batch, nodes]`, true at real nodes.

    Returns:
        `nodes`, `[batch, nodes, units]`, zero where masked, and `root`, `[batch, units]`. A row
        with several roots gives their mean.

    >>> nodes, root = TreeRecursive(4)([np.ones((1, 3, 8)), np.array([[1, -1, 1]])])
    >>> nodes.shape, root.shape
    ((1, 3, 4), (1, 4))
    """

    def __init__(
        self,
        units: int,
        *,
        by_side: bool = False,
        relations: int | None = None,
        kernel_initializer: Any = "glorot_uniform",
        recurrent_initializer: Any = "glorot_uniform",
        bias_initializer: Any = "zeros",
        **kwargs: Any,
    ) -> None:
        check_count("units", units, 1)
        check_count("relations", relations, 1, optional=True)
        super().__init__(**kwargs)
        self.units = units
        self.by_side = by_side
        self.relations = relations
        self.kernel_initializer = keras.initializers.get(kernel_initializer)
        self.recurrent_initializer = keras.initializers.get(recurrent_initializer)
        self.bias_initializer = keras.initializers.get(bias_initializer)

    def build(self, input_shape: Any) -> None:
        ranks = [len(shape) if isinstance(shape, tuple | list) else 0 for shape in input_shape]
        if ranks != ([3, 2, 2] if self.relations else [3, 2]):
            raise InputError(
                f"TreeRecursive takes [x, parents{', relations' if self.relations else ''}], with "
                "x [batch, nodes, features] and the rest [batch, nodes]. "
                f"Received shapes: {input_shape}"
            )
        kinds = (self.relations or 1) * (2 if self.by_side else 1)
        self.kernel = self.add_weight(
            name="kernel",
            shape=(input_shape[0][-1], self.units),
            initializer=self.kernel_initializer,
        )
        self.recurrent_kernel = self.add_weight(
            name="recurrent_kernel",
            shape=(kinds * self.units, self.units),
            initializer=self.recurrent_initializer,
        )
        self.bias = self.add_weight(
            name="bias", shape=(self.units,), initializer=self.bias_initializer
        )

    def call(self, inputs: list[Tensor], mask: Any = None) -> tuple[Tensor, Tensor]:
        x = inputs[0]
        parents, *relations = (ops.cast(aligned(ids, x), "int32") for ids in inputs[1:])
        mask = keras.tree.flatten(mask)[0]
        mask = ops.ones_like(parents, dtype="bool") if mask is None else ops.cast(mask, "bool")

        projected = self.project(ops.where(mask[..., None], x, 0))
        nodes = ops.tanh(self.add_children(projected, parents, mask, *relations))
        nodes = ops.where(mask[..., None], nodes, 0)
        is_root = ops.cast(mask & ops.equal(parents, -1), nodes.dtype)[..., None]
        return nodes, ops.sum(nodes * is_root, axis=1) / ops.maximum(ops.sum(is_root, axis=1), 1)

    def project(self, x: Tensor) -> Tensor:
        """Computes `W x + b` at every node."""
        return ops.matmul(x, self.kernel) + self.bias

    def add_children(
        self, projected: Tensor, parents: Tensor, mask: Tensor, relations: Tensor | None = None
    ) -> Tensor:
        """Adds every child's `U h` to `projected`, `[batch, nodes, units]`, and applies no tanh."""
        length = ops.shape(parents)[1]
        kinds = ops.zeros_like(parents) if relations is None else ops.cast(relations, "int32")
        is_child = (
            mask
            & (parents >= 0)
            & (parents < length)
            & take_rows(mask, ops.minimum(parents, length - 1))
            & (kinds >= 0)
            & (kinds < (self.relations or 1))
        )
        if self.by_side:
            kinds = 2 * kinds + ops.cast(ops.arange(length, dtype="int32") > parents, "int32")

        # The batch is one forest, so that a level is computed for all its trees at once.
        forest = merge_axes(ops.where(is_child, flat_indices(parents, length), -1))
        depth, rooted = depths(forest)
        totals = add_children(
            merge_axes(projected), self.recurrent_kernel, forest, depth, merge_axes(kinds)
        )
        valid = (is_child | ops.equal(parents, -1) | ~mask) & ops.reshape(rooted, ops.shape(mask))
        nans = ops.where(ops.all(valid, axis=1), 0.0, float("nan"))[:, None, None]
        return ops.reshape(totals, ops.shape(projected)) + ops.cast(nans, projected.dtype)

    def set_weights(self, weights: Sequence[Any]) -> None:
        """Sets the weights, and refuses those of a tree that standardizes its input."""
        if len(self.weights) == 3 and len(weights) == 5:
            raise InputError(
                "TreeRecursive has 3 weights. Received: 5, as in a CMW model's tree, whose kernel "
                "and bias are for standardized stems and give other vectors without the last two. "
                'Use model.to_backbone().get_layer("tree"), which is a TreeRecursive.'
            )
        super().set_weights(weights)

    def compute_mask(self, inputs: Any, previous_mask: Any) -> list[Any]:
        return [keras.tree.flatten(previous_mask)[0], None]

    def compute_output_shape(self, input_shape: Any) -> tuple[tuple[int | None, ...], ...]:
        batch, nodes, _ = input_shape[0]
        return (batch, nodes, self.units), (batch, self.units)

    def get_config(self) -> dict[str, Any]:
        return {
            **super().get_config(),
            "units": self.units,
            "by_side": self.by_side,
            "relations": self.relations,
            "kernel_initializer": keras.initializers.serialize(self.kernel_initializer),
            "recurrent_initializer": keras.initializers.serialize(self.recurrent_initializer),
            "bias_initializer": keras.initializers.serialize(self.bias_initializer),
        }
