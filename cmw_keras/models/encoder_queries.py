"""The queries that a model hands to its `TextEncoder`."""

from collections.abc import Iterable
from typing import Any

import keras
import numpy as np

from cmw_keras.encoder import TextEncoder
from cmw_keras.encoder.inputs import Text
from cmw_keras.vectors import WordVectors


class EncoderQueries:
    """A mixin for any model that has a `text_encoder`."""

    def text_encoder(self) -> TextEncoder:
        raise NotImplementedError

    def word_vectors(self) -> WordVectors:
        """A copy of the vocabulary's vectors, with unseen words if the family has them."""
        return self.text_encoder().word_vectors().copy()

    def embed_sentences(self, sentences: Iterable[Text]) -> np.ndarray:
        """A vector for each text, as from `text_encoder().encode(sentences)`.

        Args:
            sentences: Texts of any length, each a string or a list of tokens.

        Returns:
            float32 `[sentences, dimension]`.
        """
        return self.text_encoder().encode(sentences)

    def to_embedding_layer(self, **options: Any) -> keras.layers.Embedding:
        """The word vectors as a Keras `Embedding`.

        Args:
            **options: Those of `WordVectors.to_embedding_layer`.
        """
        return self.word_vectors().to_embedding_layer(**options)
