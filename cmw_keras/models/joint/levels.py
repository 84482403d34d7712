"""A joint model's settings and tables, as the kernel's levels."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from cmw_keras.errors import InputError
from cmw_keras.kernels.word2vec.levels import BLOCK, NO_SUBWORDS, Level, Paths
from cmw_keras.kernels.word2vec.sampling import Sampler
from cmw_keras.layers.table import Table
from cmw_keras.models.joint.settings import JointSettings
from cmw_keras.models.joint.targets import TOP_NODES, SampledTargets, Targets, TreeTargets

# The most draws of word2vec's that one shared negative stands for. More cost accuracy.
MOST_NEGATIVE_WEIGHT = {"skipgram": 30, "cbow": 7}
MOST_SHARED_NEGATIVES = 4096
STEP_LIMIT = 0.005  # The kernel's `step_limit`, for each prediction of `row_limit`.


def word_tables(inputs: Any, output: Any) -> dict[str, Table]:
    """The tables of the word level, given its `word_table` and `word_output` layers."""
    tables = {
        "word.table": inputs,
        "word.subwords": getattr(inputs, "pieces", None),
        "word.targets": output.targets,
        "word.top": getattr(output, "top", None),
    }
    return {key: table for key, table in tables.items() if table is not None}


def step_limit(settings: JointSettings) -> float:
    return STEP_LIMIT * (settings.row_limit or math.inf)


def make_levels(
    settings: JointSettings,
    targets: Targets,
    rows: Mapping[str, int],
    first_rows: Mapping[str, int],
    members: np.ndarray | None = None,
) -> dict[str, Level]:
    """Each level that is predicted.

    Args:
        rows, first_rows: The size of each table, and where it begins, by key.
        members: `[words, max_subwords]`, the rows of each word's subwords in their table, then -1.
    """
    levels = {}
    for name, parent in settings.levels.items():
        negatives = settings.negatives_at(name)
        draws = BLOCK * settings.predictions_at(name) * negatives
        shared = math.ceil(draws / MOST_NEGATIVE_WEIGHT[settings.context])
        # They are scored four at a time.
        shared = min(4 * math.ceil(max(shared, negatives) / 4), MOST_SHARED_NEGATIVES)
        inputs = first_rows[f"{name}.table"]
        levels[name] = Level(
            nodes=rows[f"{name}.table"],
            inputs=inputs,
            targets=first_rows.get(f"{name}.targets", inputs),
            parents=first_rows.get(f"{parent}.table", 0),
            parent_count=rows.get(f"{parent}.table", 0),
            cbow=settings.context == "cbow",
            window=settings.window_at(name),
            shrink_windows=settings.shrink_windows,
            negatives=negatives,
            shared_negatives=shared if negatives else 0,
            parent_weight=settings.parent_weight,
            parent_rate=settings.parent_rate,
            separate_parent=settings.separate_parent,
            weight=1.0 if name == "word" else settings.upper_weight,
        )
    subwords = NO_SUBWORDS
    if members is not None:
        if not ((members >= -1) & (members < rows["word.subwords"])).all():
            raise InputError("The model is damaged: a word has a subword outside the table.")
        subwords = np.where(members < 0, -1, members.astype("i4") + first_rows["word.subwords"])
    levels["word"] = levels["word"]._replace(subwords=subwords)
    if isinstance(targets, TreeTargets):
        starts, nodes, bits = targets.tree.paths
        firsts = np.where(nodes < TOP_NODES, first_rows["word.top"], first_rows["word.targets"])
        levels["word"] = levels["word"]._replace(
            paths=Paths(starts, (firsts + nodes).astype(np.int32), bits),
            depth=float(np.diff(starts) @ targets.frequencies),
            shared_negatives=0,
        )
    return levels


def word_sampler(targets: Targets, word_ids: np.ndarray) -> Sampler:
    """`word_ids` has the vocabulary's row for each token, or -1."""
    sampler = Sampler(0, word_ids.astype(np.int32), targets.keep_tokens(word_ids))
    return sampler.with_noise(targets.noise) if isinstance(targets, SampledTargets) else sampler
