"""What the kernel can stand in for."""

from typing import Any

import keras

from cmw_keras import backend
from cmw_keras.layers.contexts import AverageContext, SkipGramContext
from cmw_keras.models.joint.settings import JointSettings
from cmw_keras.models.kernel_support import why_no_kernel
from cmw_keras.training import optimizers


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
    return why_no_kernel(model, [table.embeddings for table in tables], merges=True)
