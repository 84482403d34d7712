"""GloVe's graph: four tables, and weighted least squares."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
from keras import ops

from cmw_keras.backend import Tensor
from cmw_keras.layers.table import Table
from cmw_keras.models.glove.settings import GloVeSettings

TABLES = ("word_vectors", "word_biases", "context_vectors", "context_biases")


def build_graph(settings: GloVeSettings, words: int) -> tuple[dict[str, Any], dict[str, Any]]:
    """The named inputs and outputs."""
    limit = 0.5 / settings.dimension
    seeds = np.random.default_rng(settings.seed).integers(2**31 - 1, size=len(TABLES)).tolist()
    tables = [
        Table(
            words,
            settings.dimension if table.endswith("vectors") else 1,
            initializer=keras.initializers.RandomUniform(-limit, limit, seed),
            name=table,
        )
        for table, seed in zip(TABLES, seeds, strict=True)
    ]

    height, _ = settings.tile_shape(words)
    rows = keras.Input((height,), dtype="int32", name="rows")
    columns = keras.Input((None,), dtype="int32", name="columns")
    counts = keras.Input((height, None), name="counts")
    loss, cells = TileLoss(settings.x_max, settings.alpha, name="tile_loss")(
        rows, columns, counts, [t(rows) for t in tables], [t(columns) for t in tables]
    )
    inputs = {"rows": rows, "columns": columns, "counts": counts}
    return inputs, {"cooccurrence_loss": loss, "cooccurrence_count": cells}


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
