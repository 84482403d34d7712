"""Every use of a private part of Keras. tests/test_keras_internals.py fails by name if one goes."""

from functools import partial
from typing import Any

import keras


def all_layers(model: keras.Model) -> list[keras.Layer]:
    """The model, its layers and theirs."""
    return model._flatten_layers()


def check_compiled(model: keras.Model, method: str) -> None:
    """Raises Keras's error if it is not, and warns if layers were frozen since."""
    model._assert_compile_called(method)


def restored_epoch(model: keras.Model) -> int | None:
    """The epoch from which `BackupAndRestore` resumes, if it has restored the model."""
    return model._initial_epoch


def variable_index(optimizer: keras.optimizers.Optimizer, variable: keras.Variable) -> int:
    """A weight's place among those that the optimizer was built for."""
    return optimizer._get_variable_index(variable)


def built_for(optimizer: keras.optimizers.Optimizer) -> list[keras.Variable]:
    """The weights that the optimizer was built for."""
    return list(optimizer._trainable_variables)


def state_prefix(variable: keras.Variable) -> str:
    """How Keras begins the names of the optimizer's variables that belong to a weight."""
    return variable.path.replace("/", "_") + "_"


def apply_without_summing(optimizer: keras.optimizers.Optimizer) -> None:
    """Has each of TensorFlow's replicas apply the gradients as they are given, from now on."""
    [plain] = (kind for kind in type(optimizer).__mro__ if kind.__name__ == "BaseOptimizer")
    for name in "_backend_update_step", "_backend_increment_gradient_accumulators":
        setattr(optimizer, name, partial(getattr(plain, name), optimizer))


def pass_strings_through(layer: keras.Layer) -> None:
    """Lets strings reach the layer's `call` as they are, as Keras's own text layers do."""
    layer._convert_input_args = False
    layer._allow_non_tensor_positional_args = True


class ExportHook:
    """A base for a layer, to come before Keras's, that is told when it joins a SavedModel."""

    def before_export(self) -> None:
        """Runs on TensorFlow before any file is written, so it may raise to refuse."""

    def _trackable_children(self, save_type: str = "checkpoint", **kwargs: Any) -> Any:
        if save_type == "savedmodel":
            self.before_export()
        parent: Any = super()
        return parent._trackable_children(save_type, **kwargs)


class CloneHook:
    """A base for a functional model, to come before Keras's, that is told of `clone_model`."""

    def before_cloning(self) -> None:
        """Runs before any layer is cloned, so it may raise to refuse."""

    def _run_through_graph(self, *args: Any, **kwargs: Any) -> Any:
        if kwargs.keys() == {"operation_fn", "call_fn"}:  # No other caller gives both.
            self.before_cloning()
        parent: Any = super()
        return parent._run_through_graph(*args, **kwargs)
