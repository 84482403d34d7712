"""The graph of `cmw_text`: texts as sums of their terms' rows, and a contrastive loss."""

from typing import Any

import keras

from cmw_keras.layers.contrastive import ContrastiveLoss
from cmw_keras.layers.term_table import TermTable
from cmw_keras.models.assets import Sizes
from cmw_keras.models.cmw_text.batches import INPUTS
from cmw_keras.models.cmw_text.settings import CMWTextSettings

NOISE = 0.01  # The length of a new row. Trained ones have about 1.
RANDOM_START = 0.3


def build_graph(settings: CMWTextSettings, sizes: Sizes) -> tuple[dict[str, Any], dict[str, Any]]:
    """The named inputs and outputs."""
    length = RANDOM_START if settings.start == "random" else NOISE
    limit = length * (3 / settings.widths.learned) ** 0.5
    table = TermTable(
        sizes.word + sizes.pieces,
        settings.widths.learned,
        2 * settings.batch_size,
        topic_dimension=settings.widths.topics,
        initializer=keras.initializers.RandomUniform(-limit, limit, settings.seed),
        name="term_table",
    )
    assert settings.temperature, "`from_corpus` chooses it."
    contrast = ContrastiveLoss(settings.temperature, name="contrast")

    inputs = {key: keras.Input((None,), dtype=kind, name=key) for key, kind in INPUTS.items()}
    loss, count = contrast(table(*inputs.values()))
    return inputs, {"contrastive_loss": loss, "contrastive_count": count}
