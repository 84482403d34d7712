"""What the kernel can stand in for."""

from typing import Any

import keras

from cmw_keras import backend
from cmw_keras.layers.contexts import AverageContext, SkipGramContext
from cmw_keras.models.base import CorpusModel
from cmw_keras.models.joint.settings import JointSettings
from cmw_keras.training import optimizers

_OPTIMIZER_OPTIONS = (
    "momentum",
    "weight_decay",
    "clipnorm",
    "global_clipnorm",
    "clipvalue",
    "use_ema",
    "gradient_accumulation_steps",
    "loss_scale_factor",
)


def covers(settings: JointSettings) -> bool:
    """Whether it has this context and this output."""
    outputs = ("negative_sampling", "hierarchical_softmax")
    return settings.context in ("skipgram", "cbow") and settings.output in outputs


def why_not(model: Any) -> str | None:
    """The first reason that the kernel would not do what this compiled model's graph does."""
    settings, optimizer = model.settings, model.optimizer
    tables = [layer for layer in model._flatten_layers() if hasattr(layer, "step_scales")]
    if not covers(settings):
        return (
            "it covers skipgram and cbow with negative_sampling or hierarchical_softmax, not "
            f"{settings.context} with {settings.output}"
        )
    if type(model.get_layer("word_context")) not in (SkipGramContext, AverageContext):
        return "it has no position weights"
    rowwise = type(optimizer) is optimizers.Adagrad and optimizer.rowwise
    if not (rowwise or type(optimizer) in (optimizers.SGD, keras.optimizers.SGD)):
        return f"it has SGD and Adagrad(rowwise=True), not this {type(optimizer).__name__}"
    if backend.processes() > 1 and model.execution.fused is not True:
        return "several processes run it only after compile(fused=True), since it changes the steps"
    return why_not_these_tables(model, tables, merges=True)


def why_not_these_tables(model: Any, tables: list[Any], *, merges: bool = False) -> str | None:
    """The reasons that hold for any kernel which updates these layers' `embeddings` by itself.

    Args:
        merges: Whether that kernel can merge the changes of several processes.
    """
    optimizer = model.optimizer
    if backend.has_accelerator():
        return "it runs on CPUs, and this model is on a GPU"
    if backend.is_distributed(model) and not merges:
        return "it runs on one machine's CPU, and this model is on several devices"
    if backend.is_distributed(model) and not 1 < backend.processes() == backend.replicas(model):
        return "its threads use a machine's cores, so it takes one device for each process"
    if options := [name for name in _OPTIMIZER_OPTIONS if getattr(optimizer, name, None)]:
        return f"it lacks the optimizer's `{options[0]}`"
    weights = [table.embeddings for table in tables]
    if {id(one) for one in weights} != {id(one) for one in model.trainable_weights}:
        return "it trains all of the model's tables and nothing else, so none can be frozen"
    if any(one.regularizer or one.constraint for one in weights):
        return "it has no regularizers or constraints"
    hooks = ("train_step", "compute_loss")
    if model.run_eagerly or any(
        getattr(getattr(model, name), "__func__", None) is not getattr(CorpusModel, name)
        for name in hooks
    ):
        return "it would not run eagerly, or run your own train_step or compute_loss"
    return None
