"""A `PeepholeLSTM` over rows that hold several sequences, so that no time is spent on padding."""

from typing import Any

import keras
from keras import ops

from cmw_keras.layers.indexing import Tensor
from cmw_keras.layers.peephole_lstm import PeepholeLSTM, PeepholeLSTMCell


class _RestartingCell(PeepholeLSTMCell):
    """Takes the features and then a restart flag, since `keras.layers.RNN` passes one tensor."""

    def call(
        self, inputs: Tensor, states: list[Tensor], training: bool = False
    ) -> tuple[Tensor, list[Tensor]]:
        features, keep = inputs[:, :-1], 1 - inputs[:, -1:]
        return super().call(features, [keep * state for state in states], training)


@keras.saving.register_keras_serializable(package="cmw_keras")
class PackedLSTM(PeepholeLSTM):
    """A `PeepholeLSTM` that can restart within a row. It has the same weights, and no dropout.

    Call arguments:
        restarts: `[batch, steps]`, true where a step starts from a zero state. With `restarts`,
            the output sequence lines up with it, even under `go_backwards`. Without, the layer
            is a plain `PeepholeLSTM`.

    >>> restarts = keras.Input((10,), dtype="bool")
    >>> PackedLSTM(4, return_sequences=True)(keras.Input((10, 8)), restarts=restarts).shape
    (None, 10, 4)
    """

    cell_class = _RestartingCell

    def call(
        self,
        sequences: Tensor,
        initial_state: Any = None,
        mask: Any = None,
        training: bool = False,
        restarts: Tensor = None,
    ) -> Any:
        if restarts is None:
            flags = ops.zeros_like(sequences[..., :1])
        else:
            flags = ops.cast(restarts, sequences.dtype)[..., None]
        steps = ops.concatenate([sequences, flags], axis=-1)
        outputs = super().call(steps, initial_state, mask, training)
        if restarts is None or not (self.go_backwards and self.return_sequences):
            return outputs
        if self.return_state:
            return ops.flip(outputs[0], axis=-2), *outputs[1:]
        return ops.flip(outputs, axis=-2)
