"""What `cmw_joint` ends in: one post-processed vector a word."""

from cmw_keras.embeddings import postprocessing
from cmw_keras.embeddings.export import Export
from cmw_keras.layers.piece_table import PieceTable
from cmw_keras.layers.table import Table
from cmw_keras.models.assets import Assets
from cmw_keras.models.cmw_joint.settings import CMWJointSettings
from cmw_keras.models.cmw_joint.subwords import is_ngram
from cmw_keras.models.exporting import Weight, word_draft


def trained_words(assets: Assets) -> int:
    """How many have been trained. `extended` added the rest, after the last `fit`."""
    return assets.extra.split_words or len(assets.vocabulary)


def draft(
    name: str, assets: Assets, settings: CMWJointSettings, words: PieceTable, outputs: Table
) -> Export:
    names, dimension = assets.extra.pieces, settings.dimension
    tables = {
        "inputs": Weight(words, words.embeddings, dimension),
        "outputs": Weight(outputs, outputs.embeddings, dimension),
        "subwords": Weight(words.pieces, words.pieces.embeddings, dimension),
        "members": Weight(words, words.members),
    }
    steps = {
        "method": "subwords",
        "subwords": len(names),
        "ngram_rows": [row for row, name in enumerate(names) if is_ngram(name)],
        **{name: getattr(settings, name) for name in (*postprocessing.SETTINGS, "output")},
    }
    trained = trained_words(assets)
    return word_draft(name, assets, tables, dimension, unseen_from=trained, postprocessing=steps)
