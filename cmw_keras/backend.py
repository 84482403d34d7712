"""All that differs between TensorFlow and JAX. The rest of the package uses `keras.ops`."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import keras
import numpy as np
from keras import ops

Tensor = Any
Shape = tuple[int | None, ...]

TENSORFLOW = keras.backend.backend() == "tensorflow"
if TENSORFLOW:
    import tensorflow as tf
elif keras.backend.backend() == "jax":
    import jax
else:
    raise ImportError(
        f"cmw_keras runs on Keras's tensorflow and jax backends, not '{keras.backend.backend()}'. "
        "Set the KERAS_BACKEND environment variable to one of them."
    )


# Rows of a table


def gather_rows(table: Any, ids: Tensor) -> Tensor:
    """`table[ids]`. On TensorFlow, neither this nor its gradient touches the other rows."""
    if TENSORFLOW:
        return tf.gather(_storage(table), ids)
    return ops.take(table, ids, axis=0)


def matmul_transposed(x: Tensor, rows: Tensor) -> Tensor:
    """`x @ rowsᵀ` over the last two axes. On TensorFlow, `keras.ops` would copy the rows."""
    if TENSORFLOW:
        return tf.matmul(x, rows, transpose_b=True)
    return ops.einsum("...qd,...rd->...qr", x, rows)


def sparse_parts(gradient: Any) -> tuple[Tensor, Tensor] | None:
    """The ids and rows of a gradient that lists rows, or None for a dense one."""
    if TENSORFLOW and isinstance(gradient, tf.IndexedSlices):
        return gradient.indices, gradient.values
    return None


def add_rows(table: Any, ids: Tensor, rows: Tensor) -> None:
    _storage(table).scatter_add(tf.IndexedSlices(rows, ids))


def set_rows(table: Any, ids: Tensor, rows: Tensor) -> None:
    """Overwrites rows. Where an id repeats, its rows must be equal."""
    _storage(table).scatter_update(tf.IndexedSlices(rows, ids))


def first_occurrences(ids: Tensor) -> Tensor:
    """For each id, where it first occurs. Unlike `unique`, this has a fixed shape, for XLA."""
    order = tf.argsort(ids, stable=True)
    ordered = tf.gather(ids, order)
    # XLA's `searchsorted` compares every pair, so number the runs of equal ids instead.
    runs = tf.cumsum(tf.pad(tf.cast(ordered[1:] != ordered[:-1], tf.int32), [[1, 0]]))
    firsts = tf.gather(tf.math.unsorted_segment_min(order, runs, tf.size(ids)), runs)
    return tf.scatter_nd(order[:, None], firsts, tf.shape(ids))


def merge_repeats(gradient: Any) -> Any:
    """Sums the rows of a repeated id into its first occurrence, and zeroes the others."""
    if (parts := sparse_parts(gradient)) is None:
        return gradient
    ids, rows = parts
    merged = tf.math.unsorted_segment_sum(rows, first_occurrences(ids), tf.size(ids))
    return tf.IndexedSlices(merged, ids, gradient.dense_shape)


def densify(gradient: Any) -> Any:
    return gradient if sparse_parts(gradient) is None else tf.convert_to_tensor(gradient)


def _storage(variable: Any) -> Any:
    return variable.value if isinstance(variable, keras.Variable) else variable


# Training steps


def train_steps(
    model: keras.Model,
    stock_step: Callable[..., Any],
    arguments: tuple[Any, ...],
    packs_per_step: int | None,
) -> Any:
    """`Model.train_step` for a batch that holds several optimizer steps.

    The batch is `(inputs, rate_factors)`, each with a leading axis of packs. Every
    `packs_per_step` packs make one step, whose learning rate is multiplied by their factor.
    The loop is part of the compiled program, so a step costs no dispatch from the host.
    """
    inputs, factors, _ = keras.utils.unpack_x_y_sample_weight(arguments[-1])
    packs = ops.shape(keras.tree.flatten(inputs)[0])[0]
    data = (inputs, ops.ones((packs,)) if factors is None else factors)
    if TENSORFLOW:
        return _tensorflow_steps(model, data, packs_per_step)
    return _jax_steps(model, stock_step, arguments[0], data, packs_per_step)


def _by_step(data: Any, packs_per_step: int) -> Any:
    return keras.tree.map_structure(
        lambda x: ops.reshape(x, (-1, packs_per_step, *ops.shape(x)[1:])), data
    )


def _rate_variable(model: keras.Model) -> keras.Variable | None:
    """None if the optimizer follows a schedule of its own."""
    rate = model.optimizer.learning_rate
    return rate if isinstance(rate, keras.Variable) else None


def _tensorflow_steps(model: keras.Model, data: Any, packs_per_step: int | None) -> Any:
    optimizer, rate = model.optimizer, _rate_variable(model)

    def step(inputs: Mapping[str, Tensor], factors: Tensor) -> None:
        with tf.GradientTape() as tape:
            outputs = model(inputs, training=True)
            objective = optimizer.scale_loss(model.compute_loss(inputs, None, outputs))
        gradients = tape.gradient(objective, model.trainable_weights)
        if not getattr(optimizer, "merges_repeated_rows", False):
            # Stock optimizers square each occurrence of a repeated row, not their sum.
            gradients = [densify(gradient) for gradient in gradients]
        if rate is not None:
            full_rate = tf.identity(rate.value)
            rate.assign(full_rate * factors[0])
        optimizer.apply(gradients, model.trainable_weights)
        if rate is not None:
            rate.assign(full_rate)
        model.compute_metrics(inputs, None, outputs)

    if packs_per_step is None:
        step(*data)
    else:
        steps = _by_step(data, packs_per_step)

        def body(index: Tensor) -> tuple[Tensor]:
            step(*keras.tree.map_structure(lambda x: x[index], steps))
            return (index + 1,)

        count = tf.shape(steps[1])[0]
        tf.while_loop(lambda index: index < count, body, (0,), parallel_iterations=1)
    return model.get_metrics_result()


def _jax_steps(
    model: keras.Model,
    stock_step: Callable[..., Any],
    state: Any,
    data: Any,
    packs_per_step: int | None,
) -> Any:
    rate = _rate_variable(model)
    is_rate = [variable is rate for variable in model.optimizer.variables]

    def step(state: Any, data: Any) -> tuple[Any, Any]:
        (trainable, frozen, before, metrics), (inputs, factors) = state, data
        scaled = [x * factors[0] if flag else x for x, flag in zip(before, is_rate, strict=True)]
        logs, state = stock_step((trainable, frozen, scaled, metrics), inputs)
        trainable, frozen, after, metrics = state
        after = [x if flag else y for x, y, flag in zip(before, after, is_rate, strict=True)]
        return (list(trainable), list(frozen), after, list(metrics)), logs

    state = tuple(list(group) for group in state)
    if packs_per_step is None:
        state, logs = step(state, data)
        return logs, state
    state, logs = jax.lax.scan(step, state, _by_step(data, packs_per_step))
    return {name: values[-1] for name, values in logs.items()}, state


# Feeding


def dataset(
    batches: Callable[[], Iterator[Any]], count: int, signature: Mapping[str, tuple[Shape, str]]
) -> Any:
    """What `fit` reads: `count` pairs of inputs and rate factors from each call of `batches`."""
    if not TENSORFLOW:
        return _Sequential(batches, count)
    inputs = {name: tf.TensorSpec(shape, dtype) for name, (shape, dtype) in signature.items()}
    factors = tf.TensorSpec(next(iter(inputs.values())).shape[:1], "float32")
    options = tf.data.Options()
    # Keras opens iterators that it never reads, before it has announced their epoch.
    options.experimental_warm_start = False
    # There is nothing to tune, and `fit` would end by waiting out the tuner's sleep, up to 60 s.
    options.autotune.enabled = False
    return (
        tf.data.Dataset.from_generator(batches, output_signature=(inputs, factors))
        .apply(tf.data.experimental.assert_cardinality(count))
        .prefetch(4)
        .with_options(options)
    )


class _Sequential(keras.utils.PyDataset):
    """A generator as a `PyDataset`, which needs no TensorFlow. Cheap only when read in order."""

    def __init__(self, batches: Callable[[], Iterator[Any]], count: int) -> None:
        super().__init__()
        self._batches, self._count = batches, count
        self._iterator: Iterator[Any] = iter(())
        self._position = count

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, index: int) -> tuple[dict[str, np.ndarray], np.ndarray]:
        if index < self._position:
            self._iterator, self._position = self._batches(), 0
        while self._position <= index:
            batch = next(self._iterator)
            self._position += 1
        return batch


def processes() -> int:
    return 1 if TENSORFLOW else jax.process_count()


def is_writer() -> bool:
    return TENSORFLOW or jax.process_index() == 0


def check_processes_agree(numbers: Any, what: str) -> None:
    pass
