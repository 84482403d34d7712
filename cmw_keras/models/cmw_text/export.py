"""What `cmw_text` ends in: each term's topics, learned row and rarity."""

from cmw_keras.embeddings.export import Export
from cmw_keras.embeddings.term_sums import TermSums
from cmw_keras.layers.term_table import TermTable
from cmw_keras.models.assets import Assets
from cmw_keras.models.cmw_text.settings import CMWTextSettings
from cmw_keras.models.exporting import Weight, make_draft


def draft(name: str, assets: Assets, settings: CMWTextSettings, table: TermTable) -> Export:
    options = {key: value for key, value in settings.to_dict().items() if key in TermSums.SETTINGS}
    options["prefix_terms"] = assets.extra.pieces
    tables = {
        "topics": Weight(table, table.topics, settings.widths.topics),
        "learned": Weight(table, table.embeddings),
        "passage_counts": Weight(table, table.passage_counts),
        "passages": Weight(table, table.passages),
        "variances": Weight(table, table.variances),
    }
    return make_draft(name, assets, "term_sums", tables, options)
