"""Every preset, and making a model from one."""

from typing import Any

import keras

from cmw_keras.corpus import Corpus
from cmw_keras.errors import InputError
from cmw_keras.models.base import check_corpus
from cmw_keras.models.cmw import presets as cmw
from cmw_keras.models.cmw_joint import presets as cmw_joint
from cmw_keras.models.cmw_text import presets as cmw_text
from cmw_keras.models.explicit import presets as explicit
from cmw_keras.models.glove import presets as glove
from cmw_keras.models.joint import presets as joint
from cmw_keras.models.settings import Preset, suggestion

PRESETS: dict[str, Preset] = {
    **cmw_joint.PRESETS,
    **cmw_text.PRESETS,
    **cmw.PRESETS,
    **joint.PRESETS,
    **glove.PRESETS,
    **explicit.PRESETS,
}


def list_presets() -> list[str]:
    """The names that `create_model` takes, the recommended ones first."""
    return list(PRESETS)


def create_model(preset: str, corpus: Corpus, *, teacher: Any = None, **overrides: Any) -> Any:
    """A compiled, untrained model for a corpus.

    Args:
        preset: A name from `list_presets()`.
        corpus: Gives the vocabulary and the text settings.
        teacher: For the CMW presets: `WordVectors` or gensim's `KeyedVectors`, which the character
            network learns to reproduce at the start of the first `fit`.
        **overrides: Any of the preset's settings. `optimizer` may also be a Keras optimizer.

    Example:
        model = create_model("skipgram_joint", corpus, dimension=100)
        model.fit(corpus, epochs=5)
    """
    if preset not in PRESETS:
        raise InputError(f"Unknown preset {preset!r}. {suggestion(preset, PRESETS)}")
    check_corpus("create_model", corpus)
    optimizer = None
    if isinstance(overrides.get("optimizer"), keras.optimizers.Optimizer):
        optimizer = overrides.pop("optimizer")
        if overrides.get("learning_rate") is not None:
            raise InputError("Give `learning_rate` to the optimizer object, not beside it.")
    settings = PRESETS[preset].settings.override(overrides)
    if teacher is not None and preset not in cmw.PRESETS:
        raise InputError(f"{preset} takes no `teacher`. These do: {', '.join(cmw.PRESETS)}.")
    taught = {} if teacher is None else {"teacher": teacher}
    model = PRESETS[preset].model_class.from_corpus(corpus, settings, name=preset, **taught)
    model.compile(optimizer)
    return model
