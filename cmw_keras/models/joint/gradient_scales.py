"""Per-row gradient scaling on the graph, from how often a step is expected to update each row."""

from collections.abc import Mapping

import numpy as np

from cmw_keras.layers.outputs import Output
from cmw_keras.layers.table import Table
from cmw_keras.models.joint.settings import JointSettings
from cmw_keras.models.joint.steps import StepPlan
from cmw_keras.models.joint.targets import Targets


def scale_words(
    table: Table, output: Output, settings: JointSettings, targets: Targets, plan: StepPlan
) -> None:
    """Limits the step of each word's input and target rows to `row_limit` predictions' worth."""
    table.damp(plan.load() * settings.siblings_at("word") * targets.frequencies)
    load = plan.load(huffman_nodes=settings.output == "hierarchical_softmax")
    targets.scale_gradients(output, load * settings.predictions_at("word"))


def scale_units(table: Table, children: np.ndarray, load: float) -> None:
    """In a text with no breaks, one paragraph is the parent of every node in a step.

    Args:
        children: How many each unit in the table has.
        load: That of a unit that was the parent of them all.
    """
    table.damp(np.pad(load * children / children.sum(), (0, table.rows - len(children))))


def parent_loads(
    settings: JointSettings, targets: Targets, plan: StepPlan, sizes: Mapping[str, int]
) -> dict[str, float]:
    """For paragraphs and documents, the `load` of `scale_units`."""
    return {
        parent: plan.load() * (1 if child == "word" else sizes[child] / targets.kept.sum())
        for child, parent in settings.levels.items()
        if parent and parent != "sentence"
    }
