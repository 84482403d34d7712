"""The LSTM of Li and Lyons 2016, Equation 1, whose gates see the cell state."""

from collections.abc import Callable
from typing import Any, Self

import keras
from keras import ops

from cmw_keras.errors import InputError
from cmw_keras.layers.indexing import Tensor, merge_leading_axes, split_first_axis

_RNN_ARGUMENTS = (
    "return_sequences",
    "return_state",
    "go_backwards",
    "stateful",
    "unroll",
    "zero_output_for_mask",
)
_LAYER_ARGUMENTS = ("name", "dtype", "trainable", "activity_regularizer", "autocast")


@keras.saving.register_keras_serializable(package="cmw_keras")
def theano_hard_sigmoid(x: Tensor) -> Tensor:
    """`clip(0.2 x + 0.5, 0, 1)`. Keras 3's own `hard_sigmoid` has slope 1/6."""
    return ops.clip(0.2 * x + 0.5, 0.0, 1.0)


def _per_gate(initializer: Any, gates: int) -> Callable[..., Tensor]:
    """Draws each gate's block on its own, as Keras 0.2.0 did, where the initializer is random."""
    config = initializer.get_config() if hasattr(initializer, "get_config") else {}
    if "seed" not in config:
        return initializer

    def draw(shape: tuple[int, ...], dtype: str | None = None) -> Tensor:
        blocks, seed = [], config["seed"]
        for gate in range(gates):
            # An initializer repeats its values on every call, so each gate needs its own.
            gate_seed = (seed * gates + gate) % 2**31 if isinstance(seed, int) else seed
            copy = type(initializer).from_config({**config, "seed": gate_seed})
            blocks.append(copy((*shape[:-1], shape[-1] // gates), dtype=dtype))
        return ops.concatenate(blocks, axis=-1)

    return draw


@keras.saving.register_keras_serializable(package="cmw_keras")
class PeepholeLSTMCell(keras.layers.LSTMCell):
    """One step of `PeepholeLSTM`, for `keras.layers.RNN` or a loop of your own.

    Takes the arguments of `keras.layers.LSTMCell`, and `PeepholeLSTM`'s peephole arguments.

    >>> output, (hidden, cell) = PeepholeLSTMCell(4)(x, [hidden, cell])   # x: [batch, features]
    """

    kernel_initializer: Any
    recurrent_initializer: Any

    def __init__(
        self,
        units: int,
        *,
        peepholes: str = "full",
        recurrent_activation: Any = "sigmoid",
        recurrent_initializer: Any = None,
        peephole_initializer: Any = "glorot_uniform",
        peephole_regularizer: Any = None,
        peephole_constraint: Any = None,
        **kwargs: Any,
    ) -> None:
        if peepholes not in ("full", "diagonal"):
            raise InputError(f"peepholes must be 'full' or 'diagonal'. Received: {peepholes!r}")
        if recurrent_activation == "theano_hard_sigmoid":
            recurrent_activation = theano_hard_sigmoid
        super().__init__(
            units,
            recurrent_activation=recurrent_activation,
            recurrent_initializer=recurrent_initializer or keras.initializers.Orthogonal(1.1),
            **kwargs,
        )
        self.peepholes = peepholes
        self.peephole_initializer = keras.initializers.get(peephole_initializer)
        self.peephole_regularizer = keras.regularizers.get(peephole_regularizer)
        self.peephole_constraint = keras.constraints.get(peephole_constraint)
        self.dropout_mask_count = None  # The gates are fused, so they share a dropout mask.

    def build(self, input_shape: tuple[int | None, ...]) -> None:
        given = self.kernel_initializer, self.recurrent_initializer
        self.kernel_initializer, self.recurrent_initializer = (_per_gate(one, 4) for one in given)
        super().build(input_shape)
        self.kernel_initializer, self.recurrent_initializer = given
        self.peephole_kernel = self.add_weight(
            name="peephole_kernel",
            shape=(self.units, 3 * self.units) if self.peepholes == "full" else (3 * self.units,),
            initializer=_per_gate(self.peephole_initializer, 3),
            regularizer=self.peephole_regularizer,
            constraint=self.peephole_constraint,
        )

    def call(
        self, inputs: Tensor, states: list[Tensor], training: bool = False
    ) -> tuple[Tensor, list[Tensor]]:
        hidden, cell = states  # each [batch, units]
        if training and self.dropout > 0:
            inputs = inputs * self.get_dropout_mask(inputs)
        if training and self.recurrent_dropout > 0:
            hidden = hidden * self.get_recurrent_dropout_mask(hidden)

        gates = ops.matmul(inputs, self.kernel) + ops.matmul(hidden, self.recurrent_kernel)
        if self.use_bias:
            gates = gates + self.bias
        to_input, to_forget, to_candidate, to_output = ops.split(gates, 4, axis=-1)
        peep_input, peep_forget, peep_output = ops.split(self.peephole_kernel, 3, axis=-1)
        peep = ops.matmul if self.peepholes == "full" else ops.multiply

        # Equation 1. The output gate sees the new cell state; the candidate has no peephole.
        input_gate = self.recurrent_activation(to_input + peep(cell, peep_input))
        forget_gate = self.recurrent_activation(to_forget + peep(cell, peep_forget))
        cell = forget_gate * cell + input_gate * self.activation(to_candidate)
        output_gate = self.recurrent_activation(to_output + peep(cell, peep_output))
        hidden = output_gate * self.activation(cell)
        return hidden, [hidden, cell]

    def get_config(self) -> dict[str, Any]:
        return {
            **super().get_config(),
            "peepholes": self.peepholes,
            "peephole_initializer": keras.initializers.serialize(self.peephole_initializer),
            "peephole_regularizer": keras.regularizers.serialize(self.peephole_regularizer),
            "peephole_constraint": keras.constraints.serialize(self.peephole_constraint),
        }


# Not a subclass of keras.layers.LSTM: Keras would swap in fused kernels that have no peepholes.
@keras.saving.register_keras_serializable(package="cmw_keras")
class PeepholeLSTM(keras.layers.RNN):
    """An LSTM whose input, forget and output gates also see the cell state.

    The weights are `kernel`, `recurrent_kernel` and `bias` (gates i, f, c, o) and
    `peephole_kernel` (i, f, o). Random initializers draw each gate on its own.

    The input is `[batch, steps, features]`, or has more leading axes, as in
    `[texts, tokens, characters, features]`. The layer always steps along the last axis but one.

    Args:
        units: The size of the output and of both states.
        peepholes: `"full"` for a matrix a gate, as in the paper, or `"diagonal"` for a vector.
        **kwargs: The arguments of `keras.layers.LSTM`, and `peephole_initializer`,
            `peephole_regularizer` and `peephole_constraint`. `recurrent_activation` may also be
            `"theano_hard_sigmoid"`.

    >>> x = keras.Input((10, 8))
    >>> keras.layers.Bidirectional(PeepholeLSTM(4, return_sequences=True))(x).shape
    (None, 10, 8)
    >>> PeepholeLSTM(4)(keras.Input((20, 10, 8))).shape     # a vector for each of 20 words
    (None, 20, 4)
    """

    cell_class = PeepholeLSTMCell

    def __init__(self, units: int, *, peepholes: str = "full", **kwargs: Any) -> None:
        if kwargs.pop("use_cudnn", False) is True:
            raise InputError("use_cudnn cannot be True: cuDNN's LSTM has no peepholes.")
        names = _RNN_ARGUMENTS + _LAYER_ARGUMENTS
        layer_options = {key: kwargs.pop(key) for key in names if key in kwargs}
        shared = {key: layer_options[key] for key in ("dtype", "trainable") if key in layer_options}
        cell = self.cell_class(units, peepholes=peepholes, name="cell", **shared, **kwargs)
        super().__init__(cell, **layer_options)
        self.input_spec = keras.InputSpec(ndim=3)
        self.supports_masking = True
        self.units = units

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        # Not in the constructor: `Bidirectional` copies the spec that it finds there, and must
        # refuse more axes, since it would reverse the wrong one.
        self.input_spec = keras.InputSpec(min_ndim=3)
        return super().__call__(*args, **kwargs)

    def build(self, sequences_shape: Any, initial_state_shape: Any = None) -> None:
        batch = sequences_shape[0] if len(sequences_shape) == 3 else None
        super().build((batch, *sequences_shape[-2:]))

    def call(
        self,
        sequences: Tensor,
        initial_state: Any = None,
        mask: Any = None,
        training: bool = False,
    ) -> Any:
        leading = tuple(ops.shape(sequences)[:-2])
        sequences, initial_state, mask = keras.tree.map_structure(
            lambda x: None if x is None else merge_leading_axes(x, len(leading)),
            (sequences, initial_state, mask),
        )
        outputs = super().call(sequences, initial_state, mask, training)
        return keras.tree.map_structure(lambda x: split_first_axis(x, leading), outputs)

    def compute_output_shape(self, sequences_shape: Any, initial_state_shape: Any = None) -> Any:
        state = (*sequences_shape[:-2], self.units)
        output = (*sequences_shape[:-1], self.units) if self.return_sequences else state
        return (output, state, state) if self.return_state else output

    @property
    def kernel(self) -> keras.Variable:
        return self.cell.kernel

    @property
    def recurrent_kernel(self) -> keras.Variable:
        return self.cell.recurrent_kernel

    @property
    def bias(self) -> keras.Variable | None:
        return self.cell.bias

    @property
    def peephole_kernel(self) -> keras.Variable:
        return self.cell.peephole_kernel

    def get_config(self) -> dict[str, Any]:
        config = super().get_config()
        del config["cell"]
        return {**self.cell.get_config(), **config}

    @classmethod
    def from_config(cls, config: dict[str, Any], custom_objects: Any = None) -> Self:
        return cls(**config)
