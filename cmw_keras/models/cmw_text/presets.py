"""The preset for sentences and documents."""

from cmw_keras.models.cmw_text.model import CMWText
from cmw_keras.models.cmw_text.settings import CMWTextSettings
from cmw_keras.models.settings import Preset

PRESETS = {
    "cmw_text": Preset(
        model_class=CMWText,
        settings=CMWTextSettings(),
        description="Recommended for texts: composed sentence and document vectors, for search",
        paper="Ours, from Li and Lyons 2016 and Wang, Sudoh and Nagata 2015",
    )
}
