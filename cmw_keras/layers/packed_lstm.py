"""A `PeepholeLSTM` over rows that hold several sequences, so that no time is spent on padding."""

from typing import Any

import keras

from cmw_keras.layers.indexing import Tensor
from cmw_keras.layers.peephole_lstm import PeepholeLSTM, PeepholeLSTMCell


class _RestartingCell(PeepholeLSTMCell):
    def build(self, input_shape: Any) -> None:
        super().build((input_shape[0], input_shape[1] - 1))

    def call(
        self, inputs: Tensor, states: list[Tensor], training: bool = False
    ) -> tuple[Tensor, list[Tensor]]:
        keep = 1 - inputs[:, -1:]
        return super().call(inputs[:, :-1], [keep * state for state in states], training)


@keras.saving.register_keras_serializable(package="cmw_keras")
class PackedLSTM(PeepholeLSTM):
    """A `PeepholeLSTM` whose last input feature is a flag: at 1, the step starts from zero state.

    >>> PackedLSTM(4, return_sequences=True)(keras.Input((10, 8 + 1))).shape
    (None, 10, 4)
    """

    cell_class = _RestartingCell
