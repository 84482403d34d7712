"""What GloVe ends in: `W + W~`, as in the paper."""

from cmw_keras.embeddings.export import Export
from cmw_keras.layers.table import Table
from cmw_keras.models.assets import Assets
from cmw_keras.models.exporting import Weight, word_draft


def draft(name: str, assets: Assets, words: Table, contexts: Table) -> Export:
    tables = {
        "inputs": Weight(words, words.embeddings),
        "outputs": Weight(contexts, contexts.embeddings),
    }
    return word_draft(name, assets, tables, words.dimension, postprocessing={"method": "sum"})
