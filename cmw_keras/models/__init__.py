"""The model zoo: one folder a family."""

from cmw_keras.models.archive import describe_file, load_model
from cmw_keras.models.zoo import PRESETS, create_model, list_presets

__all__ = ["PRESETS", "create_model", "describe_file", "list_presets", "load_model"]
