"""Word vectors apart from the model that trained them. Nothing here needs Keras."""

from cmw_keras.errors import UnknownWordError
from cmw_keras.vectors.word_vectors import WordVectors

__all__ = ["UnknownWordError", "WordVectors"]
