"""What CMW ends in. It has no table of words, so its queries run its layers."""

from functools import partial

import numpy as np

from cmw_keras import backend
from cmw_keras.embeddings.characters import CharacterModel
from cmw_keras.models.assets import Assets
from cmw_keras.models.cmw import reading
from cmw_keras.models.cmw.alphabet import Alphabet
from cmw_keras.models.cmw.graph import Network
from cmw_keras.vectors import WordVectors


def word_vectors(network: Network, assets: Assets) -> WordVectors:
    """The vocabulary's vectors, with a copy of the character level for unseen words."""
    words, text_settings = assets.vocabulary.words, assets.text_settings
    weights = {
        name: np.array(backend.view(one))
        for name, one in network.variables().items()
        if not name.startswith(("tree", "neighbors"))
    }
    tables = {"character_embedding_0": weights["character_embedding/embeddings"]}
    for direction in "forward", "backward":
        for number, name in enumerate(("kernel", "recurrent_kernel", "bias", "peephole_kernel")):
            tables[f"{direction}_{number}"] = weights[f"{direction}/{name}"]
    characters = CharacterModel(assets.extra.alphabet, tables)
    output = (weights["teacher/kernel"], weights["teacher/bias"]) if network.teacher else None
    normalized = reading.checked_words(words, text_settings)
    states = reading.word_vectors(network.word_reader, Alphabet(assets.extra.alphabet), normalized)
    return WordVectors(
        words,
        reading.projected(states, output),
        encoder=partial(reading.unseen_vectors, characters, output, text_settings),
        normalize=text_settings.normalize,
    )
