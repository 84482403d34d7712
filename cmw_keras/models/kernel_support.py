"""The reasons for which no family's kernel can stand in for a model's Keras graph."""

from collections.abc import Sequence
from typing import Any

from cmw_keras import backend
from cmw_keras.models.base import CorpusModel

_OPTIMIZER_OPTIONS = (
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


def why_no_kernel(
    model: Any, weights: Sequence[Any], *, options: Sequence[str] = (), merges: bool = False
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
    if backend.is_distributed(model) and not 1 < backend.processes() == backend.replicas(model):
        return "its threads use a machine's cores, so it takes one device for each process"
    for name in _OPTIMIZER_OPTIONS:
        if name not in options and getattr(model.optimizer, name, None):
            return f"it lacks the optimizer's `{name}`"
    if set(map(id, weights)) != set(map(id, model.trainable_weights)):
        return "it trains all of the model's weights and nothing else, so none can be frozen"
    if any(one.regularizer or one.constraint for one in weights):
        return "it has no regularizers or constraints"
    if model.run_eagerly or any(
        getattr(getattr(model, name), "__func__", None) is not getattr(CorpusModel, name)
        for name in ("train_step", "compute_loss")
    ):
        return "it would not run eagerly, or run your own train_step or compute_loss"
    return None
