"""A trained model as a plain object that answers queries. Nothing here needs Keras.

A query's way: `inputs` cuts texts into `Tokens`, the `Pooling` that `families` lists for the
model sums their rows into vectors, and `Index` ranks documents by cosine.
"""

from typing import TYPE_CHECKING

from cmw_keras._lazy import lazy_names

if TYPE_CHECKING:
    from cmw_keras.encoder.index import Index
    from cmw_keras.encoder.text_encoder import TextEncoder

__all__ = ["Index", "TextEncoder"]

__getattr__, __dir__ = lazy_names(__name__, {"Index": "index", "TextEncoder": "text_encoder"})
