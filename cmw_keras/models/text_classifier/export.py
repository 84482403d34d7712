"""What `text_classifier` ends in: its layer's weights, and the export of any encoder."""

from dataclasses import dataclass, field
from typing import Any

from cmw_keras.classifier.classifier import POOLING
from cmw_keras.embeddings.export import Export
from cmw_keras.encoder import TextEncoder
from cmw_keras.formats import exports
from cmw_keras.layers.class_scores import ClassScores
from cmw_keras.models.assets import Assets
from cmw_keras.models.exporting import Weight, make_draft
from cmw_keras.models.text_classifier.settings import ClassifierSettings


@dataclass(eq=False)
class ClassifierAssets(Assets):
    """Its `vocabulary` has the classes as JSON, so that no word of a training text is stored.

    Attributes:
        encoder_json, encoder_tables: The encoder's export, as a part of the classifier's.
    """

    classes: list[Any] = field(default_factory=list)
    encoder: TextEncoder | None = None

    def __post_init__(self) -> None:
        tables = self.encoder.export.tables if self.encoder else {}
        places = {name: {"table": f"encoder.{name}"} for name in tables}
        self.encoder_tables = {places[name]["table"]: table for name, table in tables.items()}
        self.encoder_json = self.encoder and exports.export_json(self.encoder.export, places)


def draft(
    name: str, assets: ClassifierAssets, settings: ClassifierSettings, layer: ClassScores
) -> Export:
    options = {key: settings.to_dict()[key] for key in settings.naming_rows}
    options |= {"classes": assets.classes, "encoder": assets.encoder_json}
    tables = {one.name: Weight(layer, one) for one in layer.weights} | assets.encoder_tables
    return make_draft(name, assets, POOLING, tables, options)
