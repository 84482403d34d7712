import numpy as np
import pytest

from cmw_keras.embeddings.export import Export
from cmw_keras.encoder import TextEncoder
from cmw_keras.text import TextSettings

WORDS = ["the", "oil", "prices", "rose", "wheat", "fell", "we'll", "slip", "stream", "receive"]
WORDS += ["aerodynamics", "helpful", "ışık", "北京"]


@pytest.fixture(scope="session")
def encoder():
    """That of a `cmw_joint` model with random vectors, made without Keras."""
    export = Export(
        name="cmw_joint",
        words=WORDS,
        counts=np.array([5000, *range(40, 41 - len(WORDS), -1)]),
        text_settings=TextSettings(lowercase=True, punctuation=False, language="tr"),
        pooling="word_means",
        options={"dimension": 32, "unseen_from": len(WORDS)},
        tables={"words": np.random.default_rng(0).standard_normal((len(WORDS), 32), np.float32)},
    )
    return TextEncoder(export)
