"""The explicit baseline of Li and Lyons's Table 2."""

from cmw_keras.models.explicit.model import ExplicitModel
from cmw_keras.models.explicit.settings import ExplicitSettings
from cmw_keras.models.settings import Preset

PRESETS = {
    "levy_explicit": Preset(
        model_class=ExplicitModel,
        settings=ExplicitSettings(),
        description="Sparse positional PPMI with 2 words on each side; counted, not trained",
        paper="Levy and Goldberg 2014",
    )
}
