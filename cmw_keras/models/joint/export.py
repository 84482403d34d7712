"""What a joint model ends in: its words' input vectors."""

import dataclasses

from cmw_keras.embeddings.export import Export
from cmw_keras.layers.table import Table
from cmw_keras.models.assets import Assets, Sizes
from cmw_keras.models.exporting import Weight, word_draft
from cmw_keras.models.joint.graph import resident_rows
from cmw_keras.models.joint.settings import JointSettings


def draft(name: str, assets: Assets, words: Table, dimension: int, unseen_from: int = 0) -> Export:
    """Without the columns that pad a row for speed in training."""
    tables = {"words": Weight(words, words.embeddings, dimension)}
    return word_draft(name, assets, tables, dimension, unseen_from=unseen_from)


def without_training_state(
    settings: JointSettings, sizes: Sizes, assets: Assets, *, documents: bool
) -> tuple[JointSettings, Sizes, Assets]:
    """Those of a model that only answers queries. Only documents need the output vectors."""
    assets = assets.copy(assets.vocabulary)
    assets.extra.pieces = []
    smaller = {"inference_only": 1, "pieces": min(sizes.pieces, 1)}
    if documents and settings.unit_levels:
        smaller |= {f"{level}_slots": 1 for level in resident_rows(settings, sizes)}
    else:
        for level in settings.unit_levels:
            smaller |= {level: 0, f"{level}_slots": 0}
        smaller["targets"] = 1
        settings = settings.override({"hierarchy": "plain"})
        assets.extra.outline, assets.bags = {}, None
    return settings, dataclasses.replace(sizes, **smaller), assets
