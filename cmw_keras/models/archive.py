"""The `.keras` file: what it holds beside the weights, and opening it."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import keras

from cmw_keras.corpus import Vocabulary
from cmw_keras.encoder.bags import Bags
from cmw_keras.encoder.model_file import (
    ASSETS_FILE,
    FORMAT_VERSION,
    REMEDY,
    check_version,
    describe_file,
)
from cmw_keras.errors import InputError
from cmw_keras.files import PathLike, open_archive
from cmw_keras.models.records import DuringFit, Extra
from cmw_keras.text import TextSettings

__all__ = ["FORMAT_VERSION", "Assets", "check_version", "describe_file", "load_model"]

_BAGS_FILE = "bags.npz"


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
    bags: Bags | None = None  # of the documents that `nearest_documents` searches

    def __post_init__(self) -> None:
        self.extra = Extra.of(self.extra)

    def save(self, folder: PathLike) -> None:
        content = {
            "vocabulary": self.vocabulary.to_dict(),
            "text_settings": self.text_settings.to_dict(),
            "extra": dict(self.extra),
            "epochs_trained": self.epochs_trained,
        }
        Path(folder, ASSETS_FILE).write_text(json.dumps(content), encoding="ascii")
        if self.bags:
            self.bags.save(Path(folder, _BAGS_FILE))

    @classmethod
    def load(cls, folder: PathLike) -> Self:
        content = json.loads(Path(folder, ASSETS_FILE).read_text(encoding="ascii"))
        return cls(
            Vocabulary.from_dict(content["vocabulary"]),
            TextSettings.from_dict(content["text_settings"]),
            content["extra"],
            content["epochs_trained"],
            bags=Bags.load(bags) if (bags := Path(folder, _BAGS_FILE)).exists() else None,
        )


def load_model(path: PathLike, *, compile: bool = True) -> Any:
    """Opens a saved model, as `keras.saving.load_model` does.

    Args:
        path: A `.keras` file from `save`, `save_for_inference` or a checkpoint.
        compile: Whether to restore the optimizer and its state, which only training needs.

    Raises:
        InputError: The file is damaged, of another kind or of a later version.
    """
    describe_file(path)
    path = Path(path).expanduser()
    if path.suffix != ".keras":
        raise InputError(f"Keras opens a model only if its name ends in .keras. Rename {path}.")
    with open_archive(path, REMEDY):
        return keras.saving.load_model(path, compile=compile, safe_mode=True)
