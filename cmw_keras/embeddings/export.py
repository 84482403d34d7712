"""The result of training, which every model file holds and every query reads."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from scipy import sparse

from cmw_keras.embeddings.tables import Table
from cmw_keras.text import TextSettings
from cmw_keras.text.tokens import Tokenizer


@dataclass(frozen=True, eq=False, kw_only=True)
class Export:
    """Words, how text becomes words, and tables of plain arrays. It is never changed.

    Attributes:
        name: The model's name, which by default is its preset's.
        words, counts: The vocabulary, and how often each word occurred in training.
        pooling: How a text's vector is made: "word_means" or "term_sums". A classifier has
            "class_scores", and its classes for words.
        options: The pooling's, ready for JSON. Each pooling lists its options and tables.
        postprocessing: What is still to be done to the tables, or None if they are final.
            See `postprocessing.finished`.
    """

    name: str
    words: list[str]
    counts: np.ndarray
    text_settings: TextSettings
    pooling: str
    tables: Mapping[str, Table]
    options: Mapping[str, Any] = field(default_factory=dict)
    postprocessing: Mapping[str, Any] | None = None

    @property
    def is_sparse(self) -> bool:
        return any(map(sparse.issparse, self.tables.values()))

    def with_tokenizer(self, tokenizer: Tokenizer | None) -> Self:
        """With the user's function, which no file holds. None changes nothing."""
        if tokenizer is None:
            return self
        settings = replace(self.text_settings, custom_tokenizer=True, tokenizer=tokenizer)
        return replace(self, text_settings=settings)
