"""SGD, Adagrad and Adadelta with the defaults of Keras 0.2.0, which Li and Lyons used.

Each gives the dense result when an id repeats in a batch. Each touches only the rows in the
batch, so that a step's cost does not grow with the table.
"""

import math
from collections.abc import Mapping
from typing import Any
from weakref import WeakKeyDictionary

import keras
from keras import ops

from cmw_keras import backend
from cmw_keras.backend import Tensor, keras_internals

__all__ = ["SGD", "Adadelta", "Adagrad"]


class _RowOptimizer(keras.optimizers.Optimizer):
    """As in Keras 0.2.0, `clipnorm` bounds one norm over all gradients."""

    merges_repeated_rows = True

    def __init__(self, learning_rate: Any, *, clipnorm: float | None = None, **kwargs: Any) -> None:
        if clipnorm is not None:
            kwargs["global_clipnorm"] = clipnorm
        if isinstance(learning_rate, int):
            learning_rate = float(learning_rate)
        super().__init__(learning_rate=learning_rate, **kwargs)

    def apply(self, grads: Any, trainable_variables: Any = None) -> None:
        if self.gradient_accumulation_steps:
            grads = [backend.densify(gradient) for gradient in grads]
        elif self.global_clipnorm or self.clipvalue:
            grads = [backend.merge_repeats(gradient) for gradient in grads]
        super().apply(grads, trainable_variables)

    def _add_row_variable(self, variable: keras.Variable, name: str, **kwargs: Any) -> Any:
        """One number for each row of `variable`, shaped to broadcast against it."""
        shape = (*variable.shape[:1], *[1] * (len(variable.shape) - 1))
        return self.add_variable(
            shape, name=keras_internals.state_prefix(variable) + name, **kwargs
        )

    def _rows(self, gradient: Any) -> tuple[Tensor | None, Tensor]:
        """The ids and values of a gradient. The ids of a dense one are None: every row."""
        return backend.sparse_parts(gradient) or (None, gradient)

    def _read(self, variable: Any, ids: Tensor | None) -> Tensor:
        return (
            ops.convert_to_tensor(variable) if ids is None else backend.gather_rows(variable, ids)
        )

    def _add(self, variable: Any, ids: Tensor | None, values: Tensor) -> None:
        if ids is None:
            self.assign_add(variable, values)
        else:
            backend.add_rows(variable, ids, values)

    def _write(self, variable: Any, ids: Tensor | None, values: Tensor) -> None:
        if ids is None:
            self.assign(variable, values)
        else:
            backend.set_rows(variable, ids, values)


@keras.saving.register_keras_serializable(package="cmw_keras")
class SGD(_RowOptimizer):
    """Gradient descent at the rate `learning_rate / (1 + decay * step)`.

    With `momentum` every row moves at every step, so the cost then grows with the table.

    Args:
        learning_rate: A number or a Keras schedule.
        momentum: The share of the last step that is taken again.
        decay: How quickly the rate falls with the steps.
        nesterov: Whether the momentum is Nesterov's.
        **kwargs: Those of any Keras optimizer. `clipnorm` bounds one norm over all gradients.
    """

    def __init__(
        self,
        learning_rate: Any = 0.01,
        *,
        momentum: float = 0.0,
        decay: float = 0.0,
        nesterov: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(learning_rate, **kwargs)
        self.momentum, self.decay, self.nesterov = momentum, decay, nesterov

    def build(self, variables: list[keras.Variable]) -> None:
        if self.built:
            return
        super().build(variables)
        if self.momentum:
            self._velocities = self.add_optimizer_variables(variables, "velocity")

    def update_step(self, gradient: Any, variable: Any, learning_rate: Tensor) -> None:
        rate = ops.cast(learning_rate, variable.dtype)
        if self.decay:
            rate = rate / (1 + self.decay * ops.cast(self.iterations, variable.dtype))
        if not self.momentum:
            ids, values = self._rows(gradient)
            self._add(variable, ids, values * -rate)
            return
        velocity = self._velocities[keras_internals.variable_index(self, variable)]
        step = backend.densify(gradient) * -rate
        self.assign(velocity, self.momentum * velocity + step)
        self.assign_add(variable, self.momentum * velocity + step if self.nesterov else velocity)

    def get_config(self) -> dict[str, Any]:
        options = {"momentum": self.momentum, "decay": self.decay, "nesterov": self.nesterov}
        return super().get_config() | options


@keras.saving.register_keras_serializable(package="cmw_keras")
class Adagrad(_RowOptimizer):
    """Adagrad: each step is divided by the root of the sum of squared gradients so far.

    Args:
        learning_rate: A number or a Keras schedule.
        epsilon: Keeps the divisor above 0.
        rowwise: A faster approximation for embedding tables. It keeps one sum for each row,
            starting at 1e-3, and adds each occurrence's mean square without merging repeats.
        **kwargs: Those of any Keras optimizer. `clipnorm` bounds one norm over all gradients.
    """

    def __init__(
        self,
        learning_rate: Any = 0.01,
        *,
        epsilon: float = 1e-6,
        rowwise: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(learning_rate, **kwargs)
        self.epsilon, self.rowwise = epsilon, rowwise

    def build(self, variables: list[keras.Variable]) -> None:
        if self.built:
            return
        super().build(variables)
        if self.rowwise:
            start = keras.initializers.Constant(1e-3)
            self._sums = [self._add_row_variable(v, "sum", initializer=start) for v in variables]
        else:
            self._sums = self.add_optimizer_variables(variables, "sum")

    def update_step(self, gradient: Any, variable: Any, learning_rate: Tensor) -> None:
        sums = self.sums_of(variable)
        ids, values = self._rows(gradient if self.rowwise else backend.merge_repeats(gradient))
        squares = ops.square(values)
        if self.rowwise and len(variable.shape) > 1:
            squares = ops.mean(squares, axis=tuple(range(1, len(variable.shape))), keepdims=True)
        self._add(sums, ids, squares)
        scale = -ops.cast(learning_rate, variable.dtype) * ops.rsqrt(
            self._read(sums, ids) + self.epsilon
        )
        self._add(variable, ids, values * scale)

    def sums_of(self, variable: keras.Variable) -> keras.Variable:
        return self._sums[keras_internals.variable_index(self, variable)]

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"epsilon": self.epsilon, "rowwise": self.rowwise}


@keras.saving.register_keras_serializable(package="cmw_keras")
class Adadelta(_RowOptimizer):
    """Adadelta: each step is scaled by the ratio of recent steps to recent gradients.

    A row outside the batch only has its two running means decay. That is put off until the row
    is next used, and is exact, because the row remembers how many steps it has accounted for.

    Args:
        learning_rate: A number or a Keras schedule.
        rho: The share of each running mean that a step keeps.
        epsilon: Added to both running means, under their roots.
        **kwargs: Those of any Keras optimizer. `clipnorm` bounds one norm over all gradients.
    """

    def __init__(
        self, learning_rate: Any = 1.0, *, rho: float = 0.95, epsilon: float = 1e-6, **kwargs: Any
    ) -> None:
        super().__init__(learning_rate, **kwargs)
        self.rho, self.epsilon = rho, epsilon

    def build(self, variables: list[keras.Variable]) -> None:
        if self.built:
            return
        super().build(variables)
        self._gradient_means, self._delta_means = self.add_optimizer_variables(
            variables, ["gradient_mean", "delta_mean"]
        )
        # "int" is int64 in TensorFlow, which would keep an int32 variable off the GPU.
        self._steps_seen = [self._add_row_variable(v, "seen", dtype="int") for v in variables]

    def update_step(self, gradient: Any, variable: Any, learning_rate: Tensor) -> None:
        index = keras_internals.variable_index(self, variable)
        gradient_means, delta_means = self._gradient_means[index], self._delta_means[index]
        ids, values = self._rows(backend.merge_repeats(gradient))
        share = 1.0
        if ids is not None:
            # Every occurrence of an id writes the same means, but only the first takes the step.
            firsts = backend.first_occurrences(ids)
            values = backend.gather_rows(values, firsts)
            share = ops.cast(firsts == ops.arange(ops.shape(ids)[0]), variable.dtype)
            share = ops.reshape(share, (-1, *[1] * (len(variable.shape) - 1)))

        # XLA updates a table in place only if that write depends on every read of its old values.
        # Otherwise it copies the table. So each line below reads only what is already written.
        step, steps_seen = ops.cast(self.iterations, "int"), self._steps_seen[index]
        rho, epsilon = self.rho, self.epsilon
        decay = ops.power(rho, ops.cast(step - self._read(steps_seen, ids), variable.dtype))
        squares = (1 - rho) * ops.square(values)
        self._write(gradient_means, ids, rho * decay * self._read(gradient_means, ids) + squares)
        gradient_mean = self._read(gradient_means, ids) + epsilon
        old = decay * self._read(delta_means, ids)
        self._write(delta_means, ids, rho * old + squares * (old + epsilon) / gradient_mean)
        new = self._read(delta_means, ids)
        ratio = (new + rho * epsilon) / (rho * gradient_mean + squares)  # = (old + ε) / mean
        rate = ops.cast(learning_rate, variable.dtype)
        self._add(variable, ids, values * share * ops.sqrt(ratio) * -rate)
        corner = new[(..., *[slice(1)] * (len(variable.shape) - 1))]
        self._write(steps_seen, ids, step + 1 + ops.cast(corner < 0, "int"))  # never below 0

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"rho": self.rho, "epsilon": self.epsilon}


@keras.saving.register_keras_serializable(package="cmw_keras")
class LayerwiseAdam(keras.optimizers.Adam):
    """Keras's Adam, with `factors` on the rate of the weights whose paths hold their keys.

    Unlike a `MultiOptimizer` it has one `learning_rate`, which rate callbacks need.
    """

    def __init__(self, *args: Any, factors: Mapping[str, float], **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.factors = dict(factors)

    def build(self, variables: list[keras.Variable]) -> None:
        super().build(variables)
        self._factors = [
            math.prod(factor for key, factor in self.factors.items() if key in variable.path)
            for variable in variables
        ]

    def update_step(self, gradient: Any, variable: Any, learning_rate: Tensor) -> None:
        factor = self._factors[keras_internals.variable_index(self, variable)]
        super().update_step(gradient, variable, learning_rate * factor)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"factors": dict(self.factors)}


# For each optimizer, the state of the weights that were frozen when it was rebuilt, by name.
_of_frozen: WeakKeyDictionary[Any, dict[str, keras.Variable]] = WeakKeyDictionary()


def rebuilt(
    optimizer: keras.optimizers.Optimizer, weights: list[keras.Variable]
) -> keras.optimizers.Optimizer:
    """The optimizer for these weights, with the state that it has, or once had, for any of them."""
    if list(map(id, keras_internals.built_for(optimizer))) == list(map(id, weights)):
        return optimizer
    other = type(optimizer).from_config(optimizer.get_config())
    other.build(weights)
    kept = _of_frozen.get(optimizer, {}) | {one.name: one for one in optimizer.variables}
    for variable in other.variables:
        if variable.name in kept:
            variable.assign(kept.pop(variable.name))
    _of_frozen[other] = kept
    return other


BY_NAME: dict[str, type[_RowOptimizer]] = {"sgd": SGD, "adagrad": Adagrad, "adadelta": Adadelta}
