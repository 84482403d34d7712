"""The GloVe row of Wang et al.'s tables."""

from cmw_keras.models.glove.model import GloVe
from cmw_keras.models.glove.settings import GloVeSettings
from cmw_keras.models.settings import Preset

PRESETS = {
    "glove": Preset(
        model_class=GloVe,
        settings=GloVeSettings(),
        description="Weighted least squares on the logarithms of co-occurrence counts",
        paper="Pennington, Socher and Manning 2014",
    )
}
