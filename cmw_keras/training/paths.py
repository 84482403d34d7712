"""The choice between a model's Keras graph and its kernel, and what all kernels share."""

from collections.abc import Mapping, Sequence

import keras
import numpy as np

from cmw_keras import backend
from cmw_keras.errors import InputError
from cmw_keras.kernels.memory import aligned_zeros
from cmw_keras.training.state import Path, TrainingState

Rates = tuple[float, float]  # at the start and at the end

OPTIMIZER_OPTIONS = (
    "momentum",
    "amsgrad",
    "weight_decay",
    "clipnorm",
    "global_clipnorm",
    "clipvalue",
    "use_ema",
    "gradient_accumulation_steps",
    "loss_scale_factor",
)


def choose_path(fused: bool | str, why_not_fused: str | None, began_on: Path | None = None) -> Path:
    """The kernel wherever it can serve, unless the user says otherwise.

    Args:
        fused: The argument of `compile`.
        began_on: The path of a run that is resumed. It stays on the graph, so that it is exact.
    """
    if fused is True and why_not_fused:
        raise InputError(
            f"The fused kernel cannot train this model: {why_not_fused}. Use fused='auto' or False."
        )
    if fused == "auto":
        return "graph" if why_not_fused or began_on == "graph" else "kernel"
    return "kernel" if fused else "graph"


def why_no_kernel(
    model: keras.Model,
    weights: Sequence[keras.Variable],
    *,
    options: Sequence[str] = (),
    merges: bool = False,
) -> str | None:
    """The first reason that a kernel would not do what this compiled model's graph does.

    Args:
        weights: Those that the kernel updates.
        options: The optimizer's options that it has, such as "global_clipnorm".
        merges: Whether it can merge the changes of several processes.
    """
    if backend.has_accelerator():
        return "it runs on CPUs, and this model is on a GPU"
    if backend.is_distributed(model) and not merges:
        return "it runs on one machine's CPU, and this model is on several devices"
    if backend.is_distributed(model) and backend.processes() != backend.replicas(model):
        return "its threads use a machine's cores, so it takes one device for each process"
    for name in OPTIMIZER_OPTIONS:
        if name not in options and getattr(model.optimizer, name, None):
            return f"it lacks the optimizer's `{name}`"
    if set(map(id, weights)) != set(map(id, model.trainable_weights)):
        return "it trains all of the model's weights and nothing else, so none can be frozen"
    if any(one.regularizer or one.constraint for one in weights):
        return "it has no regularizers or constraints"
    return None


def cpu_threads(count: int) -> str:
    return "1 CPU thread" if count == 1 else f"{count} CPU threads"


def zero_gradients(
    model: keras.Model, variables: Mapping[str, keras.Variable]
) -> dict[str, np.ndarray]:
    """One for each trainable weight, in the optimizer's order, under its name in `variables`."""
    names = {id(variable): name for name, variable in variables.items()}
    return {names[id(weight)]: aligned_zeros(*weight.shape) for weight in model.trainable_weights}


class FusedTrainer:
    """Keeps a model's step count and running losses as its graph would, while a kernel trains."""

    path: Path = "kernel"

    def __init__(self, model: keras.Model) -> None:
        self._model = model
        self._means = {metric.name: metric for metric in model.metrics}

    def close(self) -> None:
        """A kernel's threads end with each epoch."""

    def count_steps(self, state: TrainingState, steps: int) -> Rates:
        """Counts the optimizer steps of the next batch. Returns the rate before and after them."""
        optimizer, rates = self._model.optimizer, []
        first = int(backend.view(optimizer.iterations))
        factors = state.rate_factors(state.batch + np.arange(2))
        for step, factor in zip((first, first + steps), factors, strict=True):
            backend.assign_locally(optimizer.iterations, step)
            rate = float(np.asarray(optimizer.learning_rate))
            rate *= 1 if backend.rate_variable(self._model) is None else factor
            rates.append(rate / (1 + getattr(optimizer, "decay", 0) * step))
        return rates[0], rates[1]

    def add_loss(self, part: str, total: float, count: float) -> None:
        self.add_to_mean(f"{part}_loss", total, count)

    def add_to_mean(self, name: str, total: float, count: float) -> None:
        """Adds the sum of `count` terms to one of the epoch's running means."""
        mean = self._means[name]
        for variable, added in (mean.total, total), (mean.count, count):
            backend.assign_locally(variable, float(backend.view(variable)) + added)
