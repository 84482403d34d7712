"""A trained model as a plain object that answers queries. Nothing here needs Keras.

`inputs` cuts texts into `Tokens`, and the export's `Pooling` sums their rows into vectors.
"""

import importlib
from typing import Any

from cmw_keras.encoder.text_encoder import TextEncoder
from cmw_keras.formats.migrations import pickles

__all__ = ["TextEncoder"]

pickles.add_former_modules()


def __getattr__(name: str) -> Any:
    """`Index` is documented here too, but its package imports this one."""
    if name != "Index":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return importlib.import_module("cmw_keras.search").Index
