"""The joint model's graph: one rule, applied at each level."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import keras

from cmw_keras.layers import contexts, outputs
from cmw_keras.layers.table import Table
from cmw_keras.models.assets import Sizes
from cmw_keras.models.joint.settings import CONTEXTS, JointSettings
from cmw_keras.models.joint.targets import TARGETS, sampling_options


def build_graph(
    settings: JointSettings, sizes: Sizes, given: Sequence[keras.Layer] = ()
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The named inputs and outputs. Each level has a `_table`, `_context` and `_output` layer.

    A table or context among `given` stands in for the usual one of its name.
    """
    named = {layer.name: layer for layer in given}
    tables = {
        level: named.get(f"{level}_table")
        or Table(
            resident_rows(settings, sizes).get(level) or getattr(sizes, level),
            row_width(settings),
            name=f"{level}_table",
        )
        for level in ["word", *settings.unit_levels]
    }
    inputs: dict[str, Any] = {}
    results: dict[str, Any] = {}
    for level, parent in settings.levels.items():
        level_inputs, (loss, count) = predict_level(
            level,
            tables[level],
            tables[parent] if parent else None,
            named.get(f"{level}_context") or _context(level, settings, sizes),
            _output(level, settings, tables[level], sizes),
        )
        inputs |= level_inputs
        results |= {f"{level}_loss": loss, f"{level}_count": count}
    return inputs, results


def row_width(settings: JointSettings) -> int:
    """The length of a stored row. A multiple of 16 vectorises much better.

    The added columns start at zero in every table, so their gradients are zero for ever.
    """
    padded = settings.dimension >= 64 and not CONTEXTS[settings.context].projects
    return settings.dimension + (-settings.dimension % 16 if padded else 0)


def resident_rows(settings: JointSettings, sizes: Sizes) -> dict[str, int]:
    """The rows of each unit table, if those hold only a shard. Otherwise empty."""
    rows = {level: getattr(sizes, f"{level}_slots") for level in settings.unit_levels}
    return rows if any(rows.values()) else {}


def unit_tables(settings: JointSettings, get_layer: Callable[[str], Any]) -> dict[str, Table]:
    """The tables of a built graph that have a row for each unit, by the keys of `UnitStore`."""
    tables = {}
    for level in settings.unit_levels:
        tables[f"{level}.table"] = get_layer(f"{level}_table")
        if level in settings.levels and settings.upper_targets == "separate":
            tables[f"{level}.targets"] = get_layer(f"{level}_output").targets
    return tables


def predict_level(
    level: str,
    table: Table,
    parent_table: Table | None,
    context: contexts.Context,
    output: outputs.Output,
) -> tuple[dict[str, Any], Any]:
    """Equation 2: predicts each node of a level from its parent and its siblings."""
    inputs = {}

    def add_input(name: str, shape: tuple[int | None, ...] = (None,), dtype: str = "int32") -> Any:
        name = f"{level}_{name}"
        # [minibatches, blocks, ...]
        inputs[name] = keras.Input((None, *shape), dtype=dtype, name=name)
        return inputs[name]

    ids = add_input("ids")
    arguments = [table(ids), add_input("groups"), add_input("draws")]
    if parent_table is not None:
        parents = add_input("parents")
        arguments += [parent_table(parents), parents]
    queries, weights = context(*arguments)
    extras = [add_input(name, *spec) for name, spec in output.extra_inputs.items()]
    return inputs, output(queries, weights, ids, *extras)


def context_options(level: str, settings: JointSettings) -> dict[str, Any]:
    return {
        "shrink_windows": settings.shrink_windows,
        "parent_weight": settings.parent_weight,
        "parent_rate": settings.parent_rate,
        "separate_parent": settings.separate_parent,
        "name": f"{level}_context",
    }


def _context(level: str, settings: JointSettings, sizes: Sizes) -> contexts.Context:
    kind, options = CONTEXTS[settings.context], context_options(level, settings)
    options |= {name: getattr(settings, name) for name in kind.options}
    if kind.projects:
        step_tokens = sizes.word_blocks * settings.length("word")
        options |= {
            "projection_rate": min(1.0, (settings.row_limit or math.inf) / step_tokens),
            "seed": (settings.seed + 1 + 2 * list(settings.levels).index(level)) % (2**31 - 1),
        }
    return kind.layer(settings.window_at(level), **options)


def _output(level: str, settings: JointSettings, table: Table, sizes: Sizes) -> outputs.Output:
    name = f"{level}_output"
    rows = sizes.targets or table.rows
    if level == "word" or settings.upper_targets == "separate":
        table = Table(rows, table.dimension, name=f"{level}_targets")
    if level == "word":
        return TARGETS[settings.output].layer(table, settings, name)
    return outputs.NegativeSampling(table, name=name, **sampling_options(settings, level))
