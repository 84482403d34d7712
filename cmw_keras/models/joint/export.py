"""What a joint model ends in: its words' input vectors."""

from cmw_keras.embeddings.export import Export
from cmw_keras.layers.table import Table
from cmw_keras.models.assets import Assets
from cmw_keras.models.exporting import Weight, word_draft


def draft(name: str, assets: Assets, words: Table, dimension: int, unseen_from: int = 0) -> Export:
    """Without the columns that pad a row for speed in training."""
    tables = {"words": Weight(words, words.embeddings, dimension)}
    return word_draft(name, assets, tables, dimension, unseen_from=unseen_from)
