"""Opens the pickles of release 0.2.0: encoders, their indexes and word vectors, and pipelines.

Those name classes in modules that are gone. So each such module gets a stand-in, whose classes
take the old state and give today's objects.
"""

import dataclasses
import sys
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import PurePosixPath
from types import ModuleType
from typing import Any

import numpy as np

from cmw_keras.embeddings.characters import CharacterModel
from cmw_keras.embeddings.export import Export
from cmw_keras.embeddings.tables import Quantized, Table
from cmw_keras.embeddings.term_sums import TermSums
from cmw_keras.embeddings.word_means import WordMeans
from cmw_keras.formats import exports, migrations


class _State:
    """Takes the attributes of an object that is no longer needed, or only for those."""

    def __init__(self, *_: Any) -> None:
        """A named tuple's values come as arguments."""

    def __getattr__(self, name: str) -> Any:
        """Tells type checkers that the attributes are whatever the pickle held."""
        raise AttributeError(name)


def export_of(description: Any, tables: Mapping[str, Table]) -> Export:
    """From the two arguments with which a `TextEncoder` was pickled."""
    config = {key: getattr(description, key) for key in ("family", "name", "settings", "sizes")}
    assets = {
        "vocabulary": {"words": description.words, "counts": description.counts},
        "text_settings": description.text_settings.to_dict(),
        "extra": dict(description.extra),
    }
    content = migrations.model_assets("CompactModel", config, assets)
    export = exports.read_export(content, lambda place: tables[PurePosixPath(place["file"]).stem])
    return dataclasses.replace(export, text_settings=description.text_settings)  # any tokenizer


class _CMWJointWords(_State):
    """`WordVectors` held its method for unseen words."""

    def unseen(self, words: Sequence[str]) -> np.ndarray:
        return self._pooling.embed_words(words)

    @cached_property
    def _pooling(self) -> WordMeans:
        return WordMeans(export_of(self._model, self._tables))


class _TermSums(_State):
    """`WordVectors` held its method for unseen words."""

    def _learned_words(self, words: Sequence[str]) -> np.ndarray:
        return self._pooling.embed_words(words)

    @cached_property
    def _pooling(self) -> TermSums:
        tables = {"terms": self._table, "passage_counts": self._counts}
        tables |= {"passages": np.array(self._passages), "variances": np.zeros(1)}  # No shares.
        return TermSums(export_of(self._model, tables))


_MODULES: dict[str, dict[str, type]] = {
    "blocks": {"Widths": _State},
    "characters": {"CharacterModel": CharacterModel},
    "composition": {"Description": _State},
    "families": {"CMWJointWords": _CMWJointWords},
    "spellings": {"SpellingIndex": _State},
    "tables": {"Quantized": Quantized},
    "term_sums": {"TermSums": _TermSums},
    "terms": {"Terms": _State},
    "unseen": {"UnseenWords": _State},
    "unseen_by_characters": {"UnseenByCharacters": _State},
}


def add_former_modules() -> None:
    for name, classes in _MODULES.items():
        module = ModuleType(f"cmw_keras.encoder.{name}")
        vars(module).update(classes)
        sys.modules[module.__name__] = module
    sys.modules["cmw_keras.encoder.index"] = sys.modules["cmw_keras.encoder"]  # which has `Index`
