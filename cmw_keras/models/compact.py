"""What `save_for_inference` writes when it is given a `dtype` or a `dimension`."""

import dataclasses
import json
from pathlib import Path
from typing import Any, NoReturn, Self

import keras

from cmw_keras.embeddings.composition import Description
from cmw_keras.encoder import TextEncoder, storage
from cmw_keras.encoder.model_file import ASSETS_FILE, FORMAT_VERSION, check_version
from cmw_keras.errors import InputError
from cmw_keras.files import PathLike
from cmw_keras.models.encoder_queries import EncoderQueries
from cmw_keras.models.saving import AtomicModel


@keras.saving.register_keras_serializable(package="cmw_keras")
class CompactModel(EncoderQueries, AtomicModel):
    """A `TextEncoder` as a `.keras` file. It has no Keras weights, and answers only queries."""

    def __init__(self, config: dict[str, Any]) -> None:
        words = keras.Input((), dtype="int32", name="words")  # The graph is empty.
        outputs = keras.layers.Identity(name="identity")(words)
        super().__init__(inputs=words, outputs=outputs, name=config["name"])
        self._held = _Held(config)

    @classmethod
    def of(cls, encoder: TextEncoder, epochs_trained: int) -> Self:
        family, config, _ = encoder.parts()[0].to_dicts()
        model = cls({"format_version": FORMAT_VERSION, "family": family, **config})
        model._held.encoder, model._held.epochs_trained = encoder, epochs_trained
        return model

    def text_encoder(self) -> TextEncoder:
        return self._held.encoder

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise InputError(
            "This model came from save_for_inference with a dtype or a dimension, which keeps only "
            "text_encoder() and word_vectors(). Load a file from model.save()."
        )

    call = fit = evaluate = predict = extended = _refuse
    unit_vectors = infer_documents = nearest_documents = nearest_documents_batch = _refuse

    def get_config(self) -> dict[str, Any]:
        return self._held.config | {"format_version": FORMAT_VERSION}

    @classmethod
    def from_config(cls, config: dict[str, Any], custom_objects: Any = None) -> Self:
        check_version(config["format_version"])
        return cls(config)

    def save_assets(self, folder: PathLike) -> None:
        model, tables = self.text_encoder().parts()
        assets = model.to_dicts()[2] | {"epochs_trained": self._held.epochs_trained}
        Path(folder, ASSETS_FILE).write_text(json.dumps(assets, separators=(",", ":")), "ascii")
        storage.save_tables(tables, folder)

    def load_assets(self, folder: PathLike) -> None:
        held, assets = self._held, json.loads(Path(folder, ASSETS_FILE).read_text("ascii"))
        model = Description.from_dicts(held.config["family"], held.config, assets)
        held.encoder = TextEncoder(model, storage.load_tables(Path(folder)))
        held.epochs_trained = assets["epochs_trained"]


@dataclasses.dataclass
class _Held:
    """A plain object, because Keras would walk a dict attribute item by item."""

    config: dict[str, Any]
    epochs_trained: int = 0
    encoder: TextEncoder = dataclasses.field(init=False)
