"""A `TextEncoder` as the first layer of a user's own model."""

import json
from pathlib import Path
from typing import Any

import keras
import numpy as np

from cmw_keras.backend import Shape, Tensor
from cmw_keras.backend.strings import map_strings
from cmw_keras.embeddings.composition import Description
from cmw_keras.encoder import TextEncoder, storage
from cmw_keras.encoder.model_file import FORMAT_VERSION, check_version
from cmw_keras.errors import InputError, warn
from cmw_keras.files import PathLike

_DESCRIPTION_FILE = "encoder.json"


@keras.saving.register_keras_serializable(package="cmw_keras")
class TextEncoding(keras.layers.Layer):
    """From strings, `[batch]` or `[batch, 1]`, to frozen vectors. See `TextEncoder.to_keras_layer`.

    Attributes:
        encoder: It is saved in the `.keras` file of any model that has this layer.

    >>> encoder.to_keras_layer(sequence_length=20)(["Oil rose.", "Wheat fell."]).shape
    (2, 20, 300)
    """

    def __init__(self, dimension: int, sequence_length: int | None = None, **kwargs: Any) -> None:
        super().__init__(**{"trainable": False} | kwargs)
        if sequence_length is not None and (
            type(sequence_length) is not int or sequence_length < 1
        ):
            raise InputError(
                f"`sequence_length` must be None, or 1 or more. Received: {sequence_length!r}."
            )
        if self.trainable:
            raise InputError("This layer has no weights to train. Use to_embedding_layer for that.")
        self.dimension, self.sequence_length = dimension, sequence_length
        self.encoder: TextEncoder | None = None
        self.supports_jit = False
        # As Keras's own text layers do, so that strings reach `call` as they are.
        self._convert_input_args, self._allow_non_tensor_positional_args = False, True
        self.built = True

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

    def save_assets(self, folder: PathLike) -> None:
        encoder = self._checked_encoder()
        if encoder.text_settings.custom_tokenizer:
            warn(
                "No file holds your own tokenizer. After loading, set this layer's `encoder` to "
                "TextEncoder.load(path, tokenizer=...)."
            )
        model, tables = encoder.parts()
        content = dict(zip(("family", "config", "assets"), model.to_dicts(), strict=True))
        text = json.dumps({"format_version": FORMAT_VERSION, **content})
        Path(folder, _DESCRIPTION_FILE).write_text(text, "ascii")
        storage.save_tables(tables, folder)

    def load_assets(self, folder: PathLike) -> None:
        content = json.loads(Path(folder, _DESCRIPTION_FILE).read_text("ascii"))
        check_version(content.pop("format_version"))
        tables = storage.load_tables(Path(folder))
        self.encoder = TextEncoder(Description.from_dicts(**content), tables)

    def _encode(self, texts: np.ndarray) -> np.ndarray:
        encoder = self._checked_encoder()
        if texts.ndim == 0 or texts.size != len(texts):
            raise InputError(f"Expected strings as [batch] or [batch, 1], not {list(texts.shape)}.")
        if not self.sequence_length:
            return encoder.encode_quietly(texts)
        tokens = [encoder.tokenize(text)[: self.sequence_length] for text in texts.ravel()]
        filled = np.arange(self.sequence_length) < np.array([len(own) for own in tokens])[:, None]
        vectors = np.zeros((*filled.shape, self.dimension), np.float32)
        vectors[filled] = encoder.encode_quietly([token] for own in tokens for token in own)
        return vectors

    def _checked_encoder(self) -> TextEncoder:
        if self.encoder is None:
            raise InputError(
                "This layer was made from a config, which holds no vectors. Set its `encoder`, "
                "or copy the model with save and load_model."
            )
        return self.encoder
