"""What every model with a table of words answers, by way of its `TextEncoder`."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeVar

import keras
import numpy as np

from cmw_keras import backend
from cmw_keras.embeddings.composition import Description, Table
from cmw_keras.encoder import TextEncoder
from cmw_keras.encoder.families import COMPOSITIONS
from cmw_keras.files import PathLike
from cmw_keras.models.checksums import checksums
from cmw_keras.models.compact import CompactModel
from cmw_keras.models.encoder_queries import EncoderQueries
from cmw_keras.models.saving import SavedModel

T = TypeVar("T")


@dataclass
class _Snapshot:
    """An encoder, the weights that it read, and the model's state at that time."""

    encoder: TextEncoder
    weights: list[keras.Variable]
    state: list[Any]
    _derived: dict[str, Any] = field(default_factory=dict)

    def derived(self, name: str, make: Callable[[], T]) -> T:
        """Something that is made on first use, and kept for as long as the encoder is."""
        if name not in self._derived:
            self._derived[name] = make()
        return self._derived[name]


class QueriedModel(EncoderQueries, SavedModel):
    """A family that is listed in `encoder.families.COMPOSITIONS` gets all of these."""

    _snapshot: _Snapshot | None = None

    def text_encoder(self) -> TextEncoder:
        """The model as it is now, for queries in NumPy. Later training leaves it unchanged."""
        return self._current().encoder

    def save_for_inference(
        self,
        filepath: PathLike,
        overwrite: bool = True,
        *,
        dtype: str | None = None,
        dimension: int | None = None,
    ) -> None:
        """As `save`, without what only training needs.

        With a `dtype` or a `dimension` the file is compact. It holds the `TextEncoder` alone,
        without document vectors or the character model.

        Args:
            filepath: Its name must end in `.keras`.
            overwrite: False raises `InputError` if the file exists.
            dtype: "float32", "float16" or "int8".
            dimension: Keeps this many principal components.
        """
        if dtype is None and dimension is None:
            self.for_inference().save(filepath, overwrite)
        else:
            encoder = self.text_encoder().compact(dtype or "float32", dimension)
            CompactModel.of(encoder, self.assets.epochs_trained).save(filepath, overwrite)

    def encoder_weight(self, layer: str, number: int, read: list[keras.Variable]) -> Table:
        """A copy of a layer's weight, numbered as in a file. It is noted in `read`."""
        found = next(own for own in self._flatten_layers() if own.name == layer)
        found = getattr(found, "cell", found)
        read.append((found._trainable_variables + found._non_trainable_variables)[number])
        return np.array(backend.view(read[-1]))

    def _current(self) -> _Snapshot:
        kept = self._snapshot
        if kept is None or kept.state != self._state(kept.weights):
            kept = self._snapshot = None  # which frees its tables before new ones are made
            read: list[keras.Variable] = []
            encoder = TextEncoder.from_weights(
                self._description(), lambda layer, number: self.encoder_weight(layer, number, read)
            )
            kept = self._snapshot = _Snapshot(encoder, read, self._state(read))
        return kept

    def _description(self) -> Description:
        names = [family.__name__ for family in type(self).__mro__]
        return Description(
            family=next((name for name in names if name in COMPOSITIONS), names[0]),
            name=self.name,
            settings=self.settings.to_dict(),
            sizes=dict(self.sizes),
            words=list(self.assets.vocabulary.words),
            counts=self.assets.vocabulary.counts.copy(),
            text_settings=self.assets.text_settings,
            extra=dict(self.assets.extra),
        )

    def _state(self, weights: list[keras.Variable]) -> list[Any]:
        """It differs after any training, and after weights were loaded or assigned.

        No computation runs on the backend, whose threads a forked process lacks.
        """
        text, sums = self.assets.text_settings, checksums(map(backend.view, weights))
        return [sums, self.settings, self.assets, dict(self.assets.extra), text.tokenizer]
