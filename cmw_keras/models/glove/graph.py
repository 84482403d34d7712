"""GloVe's weighted least squares."""

from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from cmw_keras.backend import Tensor


@keras.saving.register_keras_serializable(package="cmw_keras")
class TileLoss(keras.layers.Layer):
    """Half of Equation 8 of Pennington et al., over a tile and its mirror image.

    Takes the ids of the `rows` and `columns`, their `counts` `[minibatches, rows, columns]`, and
    for each side its word vectors, word biases, context vectors and context biases. Gives the
    summed loss and the number of cells in it, each `[minibatches]`.
    """

    def __init__(self, x_max: float, alpha: float, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.x_max, self.alpha = x_max, alpha

    def call(
        self,
        rows: Tensor,
        columns: Tensor,
        counts: Tensor,
        row_parts: Sequence[Tensor],
        column_parts: Sequence[Tensor],
    ) -> tuple[Tensor, Tensor]:
        present = ops.cast(counts > 0, counts.dtype)
        logs = ops.log(counts + (1 - present))
        # Equation 9. The power reuses the logarithm.
        weights = present * ops.exp(self.alpha * ops.minimum(logs - ops.log(self.x_max), 0))
        # A cell on the diagonal is its own mirror image.
        mirrored = ops.cast(ops.not_equal(rows[:, :, None], columns[:, None, :]), counts.dtype)
        squares = ops.square(_scores(*row_parts[:2], *column_parts[2:]) - logs)
        squares += mirrored * ops.square(_scores(*row_parts[2:], *column_parts[:2]) - logs)
        return ops.sum(weights * squares, (1, 2)) / 2, ops.sum(present * (1 + mirrored), (1, 2))

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"x_max": self.x_max, "alpha": self.alpha}


def _scores(*parts: Tensor) -> Tensor:
    rows, row_biases, columns, column_biases = parts
    return (
        ops.einsum("prd,pcd->prc", rows, columns) + row_biases + ops.swapaxes(column_biases, 1, 2)
    )
