"""The model zoo: one base class, and one folder a family. Every family has the same files.

    settings   its options
    presets    those options, with names
    graph      its Keras layers, and how they join
    batches    from a corpus to that graph's inputs
    export     which weights make the result that queries read
    model      the subclass of `base.CorpusModel`

A family that has a fused CPU kernel connects it in `kernel`.
"""

from typing import TYPE_CHECKING

from cmw_keras._lazy import lazy_names

if TYPE_CHECKING:
    from cmw_keras.models.zoo import PRESETS, create_model, describe_file, list_presets, load_model

__all__ = ["PRESETS", "create_model", "describe_file", "list_presets", "load_model"]

__getattr__, __dir__ = lazy_names(__name__, dict.fromkeys(__all__, "zoo"))
