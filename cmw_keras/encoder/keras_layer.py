"""A `TextEncoder` as the first layer of a user's own model."""

import json
from functools import partial
from pathlib import Path
from typing import Any

import keras
import numpy as np

from cmw_keras.backend import Shape, Tensor, keras_internals
from cmw_keras.backend.strings import map_strings
from cmw_keras.embeddings.pooling import Pooling
from cmw_keras.encoder import inputs
from cmw_keras.errors import InputError, check_count, warn
from cmw_keras.files import PathLike
from cmw_keras.formats import exports, migrations
from cmw_keras.text import Tokenizer
from cmw_keras.text.given import as_text

_EXPORT_FILE = "encoder.json"


@keras.saving.register_keras_serializable(package="cmw_keras")
class TextEncoding(keras_internals.ExportHook, keras.layers.Layer):
    """From strings, `[batch]` or `[batch, 1]`, to frozen vectors. See `TextEncoder.to_keras_layer`.

    Attributes:
        pooling: The encoder's. It is saved in the `.keras` file of any model that has this layer.

    >>> encoder.to_keras_layer(sequence_length=20)(["Oil rose.", "Wheat fell."]).shape
    (2, 20, 300)
    """

    def __init__(self, dimension: int, sequence_length: int | None = None, **kwargs: Any) -> None:
        super().__init__(**{"trainable": False} | kwargs)
        check_count("sequence_length", sequence_length, 1, optional=True)
        if self.trainable:
            raise InputError("This layer has no weights to train. Use to_embedding_layer for that.")
        self.dimension, self.sequence_length = dimension, sequence_length and int(sequence_length)
        self.pooling: Pooling | None = None
        self.supports_jit = False
        keras_internals.pass_strings_through(self)
        self.built = True

    @property
    def compute_dtype(self) -> str:
        """A `Sequential` that has no `Input` gives its input this type."""
        return "string"

    @property
    def variable_dtype(self) -> str:
        """If it were another type than `compute_dtype`, Keras would try to cast."""
        return "string"

    def call(self, texts: Any) -> Tensor:
        return map_strings(self._encode, texts, self.compute_output_shape((None,))[1:])

    def compute_output_shape(self, input_shape: Shape) -> tuple[Any, ...]:
        length = (self.sequence_length,) if self.sequence_length else ()
        return (input_shape[0], *length, self.dimension)

    def compute_output_spec(self, texts: Any) -> keras.KerasTensor:
        return keras.KerasTensor(self.compute_output_shape(texts.shape), "float32")

    def get_config(self) -> dict[str, Any]:
        sizes = {"dimension": self.dimension, "sequence_length": self.sequence_length}
        return super().get_config() | sizes | {"trainable": False}

    def before_export(self) -> None:
        raise InputError(
            f"The layer {self.name!r}, from to_keras_layer(), runs Python code, which a SavedModel "
            "cannot hold. To export, build on the backbone from model.to_backbone() instead. To "
            "serve from Python, save a .keras file."
        )

    def set_tokenizer(self, tokenizer: Tokenizer) -> None:
        """Gives a loaded layer the function that its corpus was built with."""
        export = self._checked_pooling().export
        self.pooling = inputs.pooling_of(export.with_tokenizer(tokenizer))

    def save_assets(self, folder: PathLike) -> None:
        export = self._checked_pooling().export
        if export.text_settings.custom_tokenizer:
            warn(
                "No file holds your own tokenizer. After loading, call this layer's set_tokenizer."
            )
        places = {
            name: exports.write_table(folder, name, one) for name, one in export.tables.items()
        }
        content = {
            "format_version": migrations.MODEL_VERSION,
            **exports.export_json(export, places),
        }
        Path(folder, _EXPORT_FILE).write_text(json.dumps(content), "ascii")

    def load_assets(self, folder: PathLike) -> None:
        stored = json.loads(Path(folder, _EXPORT_FILE).read_bytes())
        content = migrations.encoder_layer(stored, Path(folder))
        export = exports.read_export(content, partial(exports.read_table, Path(folder)))
        self.pooling = inputs.pooling_of(export)

    def _encode(self, texts: np.ndarray) -> np.ndarray:
        pooling = self._checked_pooling()
        if texts.ndim == 0 or texts.size != len(texts):
            raise InputError(f"Expected strings as [batch] or [batch, 1], not {list(texts.shape)}.")
        if not self.sequence_length:
            return inputs.encode(pooling, texts)
        tokenize = pooling.export.text_settings.tokens
        rows = [tokenize(as_text(text))[: self.sequence_length] for text in texts.ravel()]
        filled = np.arange(self.sequence_length) < np.array(list(map(len, rows)))[:, None]
        vectors = np.zeros((*filled.shape, self.dimension), np.float32)
        vectors[filled] = inputs.encode(pooling, ([token] for row in rows for token in row))
        return vectors

    def _checked_pooling(self) -> Pooling:
        if self.pooling is None:
            raise InputError(
                "This layer was made from a config, which holds no vectors. Make it with "
                "encoder.to_keras_layer(), or copy the model with copy.deepcopy."
            )
        return self.pooling
