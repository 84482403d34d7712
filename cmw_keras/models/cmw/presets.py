"""The CMW presets."""

from cmw_keras.models.cmw.model import CMW
from cmw_keras.models.cmw.settings import CMWSettings
from cmw_keras.models.settings import Preset

_PAPER = "Li and Lyons 2016, Word Representation Using A Deep Neural Network"

PRESETS: dict[str, Preset] = {
    "cmw_small": Preset(
        model_class=CMW,
        settings=CMWSettings(),
        description="Characters, stems and dependency trees, sized for a laptop",
        paper=_PAPER,
    ),
}
