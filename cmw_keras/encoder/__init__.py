"""A trained model as a plain object that answers queries. Nothing here needs Keras.

A query's way: `inputs` cuts texts into `Tokens`, the export's `Pooling` sums their rows into
vectors, and `Index` ranks documents by cosine.
"""

from cmw_keras.encoder.index import Index
from cmw_keras.encoder.text_encoder import TextEncoder
from cmw_keras.formats.migrations import pickles

__all__ = ["Index", "TextEncoder"]

pickles.add_former_modules()
