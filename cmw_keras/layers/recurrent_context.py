"""The recurrent context, which Wang et al. name in their Section 2.1 but do not run."""

from typing import Any

import keras
from keras import ops

from cmw_keras.backend import Tensor
from cmw_keras.layers.contexts import Context, Sources
from cmw_keras.layers.packed_lstm import PackedLSTM
from cmw_keras.layers.table import scale_gradient


class RecurrentContext(Context):
    """The parent, plus a `PeepholeLSTM`'s output after the preceding siblings, predicts the node.

    The LSTM reads all the earlier siblings in the node's block, however small `window` is. It
    starts each group of siblings from a zero state.

    Args:
        projection_rate: Multiplies the step that the LSTM's weights take, which every node shares.
        seed: Of the LSTM's start values.
    """

    def __init__(
        self, window: int, *, projection_rate: float = 1.0, seed: int = 0, **kwargs: Any
    ) -> None:
        super().__init__(window, **kwargs)
        self.projection_rate, self.seed = projection_rate, seed

    def build(self, rows_shape: Any) -> None:
        self.lstm = PackedLSTM(
            rows_shape[-1],
            peepholes="diagonal",
            return_sequences=True,
            kernel_initializer=keras.initializers.GlorotUniform(self.seed),
            recurrent_initializer=keras.initializers.Orthogonal(seed=self.seed + 1),
            peephole_initializer="zeros",
            dtype=self.dtype_policy,
            name=f"{self.name}_lstm",
        )
        self.lstm.build((None, None, rows_shape[-1]))

    def combine(
        self, rows: Tensor, groups: Tensor, draws: Tensor, parent: Sources | None
    ) -> Sources:
        present = (groups == ops.roll(groups, 1, axis=-1)) & (groups >= 0)
        present &= ops.arange(ops.shape(groups)[-1]) > 0
        follows = ops.cast(present, rows.dtype)[..., None]  # [..., nodes, 1]: after a sibling
        # The two factors cancel for the rows, and leave `projection_rate` on the LSTM's weights.
        states = self.lstm(scale_gradient(rows, 1 / self.projection_rate), restarts=~present)
        states = scale_gradient(states, self.projection_rate)
        queries = follows * ops.roll(states, 1, axis=-2)
        if parent is not None:
            parent_rows, children = parent
            queries += ops.matmul(ops.swapaxes(children, -1, -2), parent_rows)
            present |= ops.any(children > 0, axis=-2)
        return queries, ops.cast(present, rows.dtype)[..., None]
