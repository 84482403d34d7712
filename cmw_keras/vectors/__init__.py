"""Word vectors apart from the model that trained them. Nothing here needs Keras."""

from cmw_keras.vectors.word_vectors import UnknownWordError, WordVectors

__all__ = ["UnknownWordError", "WordVectors"]
