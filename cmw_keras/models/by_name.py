"""A model's layers and weights by name: for freezing those, and for copying these to another."""

from collections.abc import Sequence

import keras
import numpy as np

from cmw_keras import backend
from cmw_keras.backend import keras_internals


def frozen_layers(model: keras.Model) -> list[str]:
    """Those of the graph, and those inside them, whose weights the user has frozen."""
    return [name for name, layer in _layers(model) if layer.weights and not layer.trainable]


def freeze(model: keras.Model, names: Sequence[str]) -> None:
    """Freezes the layers that `frozen_layers` named, in a model that has none frozen."""
    if not names:
        return
    for name, layer in _layers(model):
        if layer.trainable == (name in names):  # Setting it again would reach its sublayers.
            layer.trainable = name not in names


def _layers(model: keras.Model) -> list[tuple[str, keras.Layer]]:
    """Each layer before those inside it. The model itself comes first, under an empty name."""
    return [("", model)] + [
        (outer.name if layer is outer else f"{outer.name}/{layer.name}", layer)
        for outer in model.layers
        for layer in keras_internals.all_layers(outer)
    ]


def copy_weights(original: keras.Model, copy: keras.Model) -> None:
    """Copies those that have the same name and the same shape in both."""
    for source, target in same_named(original, copy):
        if source.shape == target.shape:
            # A new array, since JAX frees those that a model's `predict` or `fit` was given.
            target.assign(np.array(backend.view(source)))


def same_named(
    original: keras.Model, copy: keras.Model
) -> list[tuple[keras.Variable, keras.Variable]]:
    """Pairs each weight of a model with the one of that name in its copy, if that has it."""
    sources = _weights(original)
    return [(sources[name], target) for name, target in _weights(copy).items() if name in sources]


def _weights(model: keras.Model) -> dict[str, keras.Variable]:
    direct: dict[str, keras.Variable] = {}
    model.save_own_variables(direct)
    # The paths of a model's direct weights start with its name, which the user may have changed.
    by_name = set(map(id, direct.values()))
    named = {one.name if id(one) in by_name else one.path: one for one in model.weights}
    if len(named) < len(model.weights):
        raise ValueError(f"Two variables of {model.name} have one name.")
    return named
