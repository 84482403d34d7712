"""The `.keras` file: its format version, what it holds beside the weights, and opening it."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import keras

from cmw_keras.corpus import Vocabulary
from cmw_keras.errors import InputError
from cmw_keras.files import PathLike, open_archive
from cmw_keras.models.records import DuringFit, Extra
from cmw_keras.text import TextSettings

FORMAT_VERSION = 2  # It only adds to version 1, so one reader opens both.
_ASSETS_FILE = "assets.json"
_REMEDY = "Copy or save it again."


@dataclass(eq=False)
class Assets:
    """All that a model knows besides its weights.

    This is a plain object because Keras would walk a list or dict attribute item by item.
    """

    vocabulary: Vocabulary
    text_settings: TextSettings
    extra: Extra = field(default_factory=Extra)
    epochs_trained: int = 0
    during_fit: DuringFit = field(default_factory=DuringFit)

    def __post_init__(self) -> None:
        self.extra = Extra.of(self.extra)

    def save(self, folder: PathLike) -> None:
        content = {
            "vocabulary": self.vocabulary.to_dict(),
            "text_settings": self.text_settings.to_dict(),
            "extra": dict(self.extra),
            "epochs_trained": self.epochs_trained,
        }
        Path(folder, _ASSETS_FILE).write_text(json.dumps(content), encoding="ascii")

    @classmethod
    def load(cls, folder: PathLike) -> Self:
        content = json.loads(Path(folder, _ASSETS_FILE).read_text(encoding="ascii"))
        return cls(
            Vocabulary.from_dict(content["vocabulary"]),
            TextSettings.from_dict(content["text_settings"]),
            content["extra"],
            content["epochs_trained"],
        )


def check_version(version: int) -> None:
    if version > FORMAT_VERSION:
        raise InputError(
            f"The model was saved in format {version} by a newer cmw_keras; this release reads "
            f"formats up to {FORMAT_VERSION}. Upgrade cmw_keras."
        )


def describe_file(path: PathLike) -> dict[str, Any]:
    """The facts of a saved model, without loading its weights."""
    path = Path(path).expanduser()
    if not path.is_file():
        raise InputError(f"No model file at {path}.")
    foreign = InputError(f"{path} is not a cmw_keras model. Save one with model.save().")
    with path.open("rb") as file:
        if file.read(2) != b"PK":
            raise foreign
    try:
        with open_archive(path, _REMEDY) as archive:
            saved = json.loads(archive.read("config.json"))
            config = saved["config"]
            check_version(config["format_version"])
            assets = json.loads(archive.read(f"assets/{_ASSETS_FILE}"))
    except (KeyError, TypeError, json.JSONDecodeError) as error:
        raise foreign from error
    return {
        "model": saved["class_name"],
        "name": config["name"],
        "format_version": config["format_version"],
        "epochs_trained": assets["epochs_trained"],
        "sizes": config["sizes"],
        "settings": config["settings"],
        "text_settings": assets["text_settings"],
    }


def load_model(path: PathLike, *, compile: bool = True) -> Any:
    """`keras.saving.load_model`, with a clear error for a damaged, foreign or newer file."""
    describe_file(path)
    path = Path(path).expanduser()
    if path.suffix != ".keras":
        raise InputError(f"Keras opens a model only if its name ends in .keras. Rename {path}.")
    with open_archive(path, _REMEDY):
        return keras.saving.load_model(path, compile=compile, safe_mode=True)
