"""The model zoo: one folder a family."""

from typing import TYPE_CHECKING

from cmw_keras._lazy import lazy_names

if TYPE_CHECKING:
    from cmw_keras.models.archive import describe_file, load_model
    from cmw_keras.models.zoo import PRESETS, create_model, list_presets

__all__ = ["PRESETS", "create_model", "describe_file", "list_presets", "load_model"]

__getattr__, __dir__ = lazy_names(
    __name__,
    {
        "PRESETS": "zoo",
        "create_model": "zoo",
        "describe_file": "archive",
        "list_presets": "zoo",
        "load_model": "archive",
    },
)
