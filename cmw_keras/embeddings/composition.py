"""What a family of models supplies to a `TextEncoder`: how tokens become a text's vector."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from itertools import count
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse

from cmw_keras.embeddings.tables import Table, principal_axes, product
from cmw_keras.ragged import gather
from cmw_keras.text import TextSettings
from cmw_keras.vectors import WordVectors

__all__ = ["Description", "Pooling", "Table", "Tokens", "Weights", "product"]

# From a layer's name, and a number among its own weights, to a copy of that weight. A layer in
# another is named by its own name alone. It reads a live model and a file alike.
Weights = Callable[[str, int], Table]


@dataclass(frozen=True, eq=False)
class Description:
    """All of a model but its weights, under the keys that docs/reference/formats.md gives.

    Attributes:
        family: The name of the Keras class.
        name: The model's name, which by default is its preset's.
    """

    family: str
    name: str
    settings: Mapping[str, Any]
    sizes: Mapping[str, int]
    words: list[str]
    counts: np.ndarray
    text_settings: TextSettings
    extra: Mapping[str, Any]

    @classmethod
    def from_dicts(cls, family: str, config: Mapping[str, Any], assets: Mapping[str, Any]) -> Self:
        """From what a file's `config.json` and `assets.json` hold."""
        return cls(
            family,
            config["name"],
            config["settings"],
            config["sizes"],
            assets["vocabulary"]["words"],
            np.array(assets["vocabulary"]["counts"], np.int64),
            TextSettings.from_dict(assets["text_settings"]),
            assets["extra"],
        )

    def to_dicts(self) -> tuple[str, dict[str, Any], dict[str, Any]]:
        """The arguments of `from_dicts`, ready for JSON."""
        config = {"name": self.name, "settings": self.settings, "sizes": self.sizes}
        assets = {
            "vocabulary": {"words": self.words, "counts": self.counts.tolist()},
            "text_settings": self.text_settings.to_dict(),
            "extra": self.extra,
        }
        return self.family, config, assets


@dataclass(frozen=True, eq=False)
class Tokens:
    """The tokens of some texts.

    Attributes:
        words: The distinct tokens, whether the model knows them or not.
        ids: int32 `[tokens]`, indices into `words`, in the order of the texts.
        offsets: `[texts + 1]`; text `i` is `ids[offsets[i]:offsets[i + 1]]`.
    """

    words: list[str]
    ids: np.ndarray
    offsets: np.ndarray

    @classmethod
    def of(cls, texts: Iterable[Iterable[str]]) -> Self:
        numbers: dict[str, int] = defaultdict(count().__next__)
        ids: list[int] = []
        offsets = [0]
        for tokens in texts:
            ids += map(numbers.__getitem__, tokens)
            offsets.append(len(ids))
        return cls(list(numbers), np.fromiter(ids, np.int32, len(ids)), np.array(offsets))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def expanded(self, parts: "Tokens") -> "Tokens":
        """With the tokens of `parts`' text `i` in place of each `words[i]`."""
        ids, offsets = gather(parts.ids, parts.offsets, self.ids)
        return Tokens(parts.words, ids, offsets[self.offsets])

    def counts(self) -> sparse.csr_array:
        """float32 `[texts, words]`: how often each text has each word."""
        entries = (np.ones(len(self.ids), np.float32), self.ids, self.offsets)
        # Transposing sorts in linear time, which `sum_duplicates` does not.
        by_word = sparse.csr_array(entries, shape=(len(self), len(self.words))).tocsc()
        by_word.sum_duplicates()
        return by_word.tocsr()


class Pooling(ABC):
    """Makes vectors from a description and some tables, and changes neither.

    Those two are all that is pickled or saved. Threads share a composition without a lock, so
    anything that it works out on first use must be the same whichever thread stores it.
    """

    dimension: int

    # The tables whose rows are summed into vectors, which a compact file stores in fewer bits.
    vector_tables: ClassVar[tuple[str, ...]] = ("words",)

    @staticmethod
    def extra(model: Description) -> Mapping[str, Any]:
        """What it keeps of the model's `extra`, once it has its tables."""
        return {key: value for key, value in model.extra.items() if key != "outline"}

    @classmethod
    def projection(
        cls, model: Description, tables: Mapping[str, Table], dimension: int
    ) -> np.ndarray:
        """`[old dimension, dimension]`, by which a compact file multiplies `vector_tables`."""
        return principal_axes(np.asarray(tables[cls.vector_tables[0]]), dimension)

    @staticmethod
    @abstractmethod
    def tables(model: Description, weights: Weights) -> dict[str, Table]:
        """The arrays that queries need, from the model's weights."""

    @abstractmethod
    def __init__(self, model: Description, tables: Mapping[str, Table]) -> None: ...

    @abstractmethod
    def encode(self, tokens: Tokens) -> np.ndarray:
        """float32 `[texts, dimension]`, with zeros for a text of which nothing is known."""

    @abstractmethod
    def word_vectors(self) -> WordVectors:
        """The vocabulary's vectors. They may share the memory of the tables."""
