"""From a model's weights to its `Export`, again whenever they have changed.

A family describes its export as a draft: an `Export` whose tables are still `Weight`s.
"""

import dataclasses
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, Self, TypeVar

import keras
import numpy as np
import xxhash

from cmw_keras import backend
from cmw_keras.embeddings.export import Export
from cmw_keras.embeddings.postprocessing import finished
from cmw_keras.encoder import TextEncoder
from cmw_keras.files import PathLike
from cmw_keras.formats import exports
from cmw_keras.models.assets import Assets

T = TypeVar("T")


class Weight(NamedTuple):
    """A table that is a layer's weight, or its first `columns`."""

    layer: keras.Layer
    variable: keras.Variable
    columns: int | None = None

    def copy(self) -> np.ndarray:
        values = backend.view(self.variable)
        return np.array(values if self.columns is None else values[:, : self.columns])

    def place(self) -> exports.Place:
        """Where Keras puts it in a file."""
        stored: dict[str, keras.Variable] = {}
        self.layer.save_own_variables(stored)
        [index] = (int(key) for key, variable in stored.items() if variable is self.variable)
        columns = {} if self.columns is None else {"columns": [0, self.columns]}
        return {"layer": self.layer.name, "index": index, **columns}


def make_draft(
    name: str,
    assets: Assets,
    pooling: str,
    tables: Mapping[str, Any],
    options: Mapping[str, Any],
    postprocessing: Mapping[str, Any] | None = None,
) -> Export:
    """A draft with the model's vocabulary and text settings."""
    return Export(
        name=name,
        words=assets.vocabulary.words,
        counts=assets.vocabulary.counts,
        text_settings=assets.text_settings,
        pooling=pooling,
        tables=tables,
        options=options,
        postprocessing=postprocessing,
    )


def word_draft(
    name: str,
    assets: Assets,
    tables: Mapping[str, Any],
    dimension: int,
    *,
    unseen_from: int = 0,
    postprocessing: Mapping[str, Any] | None = None,
) -> Export:
    """The draft of a model that has one vector a word. See `WordMeans`."""
    options = {"dimension": dimension, "unseen_from": unseen_from}
    return make_draft(name, assets, "word_means", tables, options, postprocessing)


def digest(arrays: Iterable[np.ndarray]) -> str:
    """A hash that notices any change to the arrays, and takes no longer than reading them."""
    hashed = xxhash.xxh3_128()
    for array in arrays:
        hashed.update(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)
    return hashed.hexdigest()


def weights_digest(draft: Export) -> str:
    """No computation runs on the backend, whose threads a forked process lacks."""
    return digest(backend.view(table.variable) for table in _weights(draft).values())


@dataclass(eq=False)
class Result:
    """A finished export, what it was made from, and what queries have made from it."""

    export: Export
    draft: Export
    digest: str
    _derived: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, draft: Export, digest: str) -> Self:
        copies = {name: weight.copy() for name, weight in _weights(draft).items()}
        export = dataclasses.replace(draft, words=list(draft.words), counts=draft.counts.copy())
        export = dataclasses.replace(export, tables={**draft.tables, **copies})
        return cls(finished(export), draft, digest)

    def is_of(self, draft: Export, digest: str) -> bool:
        return self.digest == digest and _same_apart_from_weights(self.draft, draft)

    def encoder(self) -> TextEncoder:
        return self.derived("encoder", partial(TextEncoder, self.export))

    def derived(self, name: str, make: Callable[[], T]) -> T:
        """Something that is made on first use, and kept for as long as the weights stay."""
        if name not in self._derived:
            self._derived[name] = make()
        return self._derived[name]


class LatestResult:
    """Keeps a model's `Result` for as long as its weights stay as they are."""

    def __init__(self) -> None:
        self._result: Result | None = None

    def of(self, draft: Export) -> Result:
        """The result of the draft's weights as they are now."""
        result, digest = self._result, weights_digest(draft)
        if result is None or not result.is_of(draft, digest):
            result = self._result = None  # which frees its tables before new ones are made
            result = self._result = Result.of(draft, digest)
        return result

    def forget(self) -> None:
        """Frees its tables."""
        self._result = None

    def save(self, folder: PathLike, draft: Export) -> dict[str, Any]:
        """Writes the tables that are not among the weights, and returns the export's JSON.

        Unless the result is up to date, the file's reader will do the post-processing.
        """
        result = self._result
        if draft.postprocessing and result and result.is_of(draft, weights_digest(draft)):
            export, source = result.export, {"weights_digest": result.digest}
        else:
            export, source = draft, {}
        places = {
            name: table.place()
            if isinstance(table, Weight)
            else exports.write_table(folder, name, table)
            for name, table in export.tables.items()
        }
        return exports.export_json(export, places)["export"] | source

    def load(self, folder: PathLike, content: Mapping[str, Any], draft: Export) -> None:
        """Takes the post-processed export that `save` wrote."""
        digest = content["export"]["weights_digest"]
        self._result = Result(read_export(folder, content), draft, digest)
        self._result.encoder()  # which checks its tables


def read_export(folder: PathLike, content: Mapping[str, Any]) -> Export:
    """One whose tables are all files of the unpacked assets."""
    return exports.read_export(content, partial(exports.read_table, Path(folder)))


def _weights(draft: Export) -> dict[str, Weight]:
    return {name: table for name, table in draft.tables.items() if isinstance(table, Weight)}


def _same_apart_from_weights(first: Export, second: Export) -> bool:
    others = second.tables.keys() - _weights(second).keys()
    return (
        first.words is second.words
        and first.text_settings is second.text_settings
        and (first.name, first.options) == (second.name, second.options)
        and first.postprocessing == second.postprocessing
        and all(first.tables[name] is second.tables[name] for name in others)
    )
