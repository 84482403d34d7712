"""The CMW presets."""

from dataclasses import replace

from cmw_keras.models.cmw.model import CMW
from cmw_keras.models.cmw.settings import CMWSettings
from cmw_keras.models.settings import Preset

_PAPER = "Li and Lyons 2016, Word Representation Using A Deep Neural Network"

# The paper gives no rate, so SGD keeps the constant 0.01 of its Keras 0.2.0.
_PUBLISHED = CMWSettings(
    dimension=600,
    min_count=100,
    max_words=None,
    standardized=False,
    character_weight=1.0,
    text_weight=1.0,
    optimizer="sgd",
    falling_rate=False,
    clipnorm=None,
    batch_size=51_200,
)

PRESETS: dict[str, Preset] = {
    "cmw_small": Preset(
        model_class=CMW,
        settings=CMWSettings(),
        description="Characters, stems and dependency trees, sized for a laptop",
        paper=_PAPER,
    ),
    "cmw_wikipedia": Preset(
        model_class=CMW,
        settings=_PUBLISHED,
        description="CMW as published for Wikipedia: 600 dimensions, 51,200 triples a step",
        paper=_PAPER,
    ),
    "cmw_shakespeare": Preset(
        model_class=CMW,
        settings=replace(_PUBLISHED, min_count=1, batch_size=128),
        description="CMW as published for Shakespeare: 600 dimensions, 128 triples a step",
        paper=_PAPER,
    ),
}
