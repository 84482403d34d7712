"""A Keras 3 model zoo for word embeddings. Importing it registers every class with Keras."""

from cmw_keras import _quiet  # noqa: F401

# isort: split
from cmw_keras import layers, plots
from cmw_keras.corpus import Corpus
from cmw_keras.errors import DivergedError, InputError
from cmw_keras.evaluation import compare, evaluate
from cmw_keras.models import create_model, list_presets, load_model
from cmw_keras.training import callbacks, optimizers
from cmw_keras.vectors import WordVectors

__all__ = [
    "Corpus",
    "DivergedError",
    "InputError",
    "WordVectors",
    "callbacks",
    "compare",
    "create_model",
    "evaluate",
    "layers",
    "list_presets",
    "load_model",
    "optimizers",
    "plots",
]
