"""From any strings to vectors, as a trained model reads them."""

import dataclasses
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from cmw_keras.embeddings.export import Export
from cmw_keras.embeddings.tables import QUANTIZED_TYPES, Quantized
from cmw_keras.encoder import inputs
from cmw_keras.errors import InputError, check_count, warn
from cmw_keras.files import PathLike
from cmw_keras.formats.migrations import pickles
from cmw_keras.formats.model_file import open_model
from cmw_keras.text import TextSettings, Tokenizer
from cmw_keras.text.given import Text, as_text
from cmw_keras.vectors import WordVectors

if TYPE_CHECKING:
    from cmw_keras.corpus import Corpus
    from cmw_keras.encoder.keras_layer import TextEncoding
    from cmw_keras.search import Index


class TextEncoder:
    """Turns texts into vectors with a model's own tokens, phrases and unseen words, in NumPy.

    Make one with `model.text_encoder()` or `TextEncoder.load`. It never changes, so threads and
    forked processes may share it, and it can be pickled.

    Example:
        encoder = ck.TextEncoder.load("model.keras")
        encoder.encode(["Oil prices rose.", "Wheat fell."])  # [2, dimension]
        encoder.index(documents).search(["price of oil"], topn=3)
    """

    __slots__ = ("pooling",)

    def __init__(self, export: Export, former_tables: Any = None) -> None:
        if former_tables is not None:  # A pickle of release 0.2.0 passes two arguments.
            export = pickles.export_of(export, former_tables)
        self.pooling = inputs.pooling_of(export)

    @classmethod
    def load(cls, path: PathLike, *, tokenizer: Tokenizer | None = None) -> Self:
        """Opens a saved model, without importing TensorFlow.

        Args:
            path: A `.keras` file from `save`, `save_for_inference` or a checkpoint.
            tokenizer: The function that the corpus was built with, if any. No file holds it.

        Raises:
            InputError: The file is damaged or of a later version, or its model is CMW, which has no
                table of words.
        """
        with open_model(path) as file:
            export = file.export().with_tokenizer(tokenizer)
            with file.damage_reported():
                return cls(export)

    @property
    def export(self) -> Export:
        """All that it is made from."""
        return self.pooling.export

    @property
    def dimension(self) -> int:
        """The length of each vector."""
        return self.pooling.dimension

    @property
    def text_settings(self) -> TextSettings:
        """How the model tokenizes."""
        return self.export.text_settings

    def tokenize(self, text: Text) -> list[str]:
        """The tokens that the model reads in a text.

        Args:
            text: A string, or a list of tokens.
        """
        return self.text_settings.tokens(as_text(text) or [])

    def encode(self, texts: "Iterable[Text] | Corpus") -> np.ndarray:
        """One vector for each text, float32 `[texts, dimension]`.

        A text that is empty or missing, or of which the model knows nothing, gets zeros and a
        warning. A text's vector does not depend on the others.

        Args:
            texts: A list, generator or pandas column of texts of any length, each a string or a
                list of tokens. A `Corpus` stands for its documents.
        """
        vectors = self.encode_quietly(texts)
        warn_of_zeros(vectors)
        return vectors

    def encode_quietly(self, texts: "Iterable[Text] | Corpus") -> np.ndarray:
        """`encode` without its warning, for callers who expect empty texts.

        Args:
            texts: As for `encode`.
        """
        return inputs.encode(self.pooling, texts)

    def word_vectors(self) -> WordVectors:
        """The vocabulary's vectors, with a read-only `matrix`, and unseen words if it has them."""
        return self.pooling.word_vectors().read_only()

    def index(
        self, documents: "Iterable[Text] | Corpus", *, labels: Iterable[Any] | None = None
    ) -> "Index":
        """An `Index` that searches documents by their vectors and their keywords.

        Args:
            documents: Texts as for `encode`, or one `Corpus`.
            labels: What a search returns for each document. By default, a corpus's own labels, the
                index of a pandas column, or else the positions.
        """
        from cmw_keras.search import Index

        return Index.of(self, documents, labels)

    def to_keras_layer(self, sequence_length: int | None = None, **kwargs: Any) -> "TextEncoding":
        """A frozen layer that takes strings, and is saved and loaded with your model.

        Args:
            sequence_length: None gives `encode`'s vectors, `[batch, dimension]`. A number gives
                those of each text's first tokens, `[batch, sequence_length, dimension]`, padded
                with zeros, which `keras.layers.Masking` hides.
            **kwargs: Those of any layer, such as `name`.
        """
        from cmw_keras.encoder.keras_layer import TextEncoding

        self._check_dense("no layer can take")
        layer = TextEncoding(self.dimension, sequence_length, **kwargs)
        layer.pooling = self.pooling
        return layer

    def compact(self, dtype: str = "float32", dimension: int | None = None) -> Self:
        """A smaller encoder, as `save_for_inference` writes it.

        Args:
            dtype: "float32", "float16", or "int8" with one scale for each row.
            dimension: Keeps this many principal components.
        """
        if (kind := _type_name(dtype)) not in ("float32", *QUANTIZED_TYPES):
            raise InputError(f"`dtype` must be float32, float16 or int8. Received: {dtype!r}.")
        dimension = self.dimension if dimension is None else dimension
        check_count("dimension", dimension)
        if not 1 <= dimension <= self.dimension:
            raise InputError(
                f"`dimension` must be from 1 to {self.dimension}. Received: {dimension}."
            )
        self._check_dense("cannot be made compact")
        export = self.export
        if dimension < self.dimension:
            export = self.pooling.narrowed(int(dimension))
        tables = dict(export.tables)
        for name in self.pooling.vector_tables:
            rows = np.asarray(tables[name])
            tables[name] = rows if kind == "float32" else Quantized.of(rows, kind)
        return type(self)(dataclasses.replace(export, tables=tables))

    def _check_dense(self, problem: str) -> None:
        if self.export.is_sparse:
            raise InputError(f"{self.export.name} has sparse vectors, which {problem}.")

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.export,)

    def __deepcopy__(self, memo: Any) -> Self:
        return self

    def __repr__(self) -> str:
        return (
            f"<TextEncoder of {self.export.name}: {len(self.export.words):,} words, "
            f"{self.dimension:,} dimensions>"
        )


def warn_of_zeros(vectors: np.ndarray) -> None:
    empty = np.flatnonzero(~vectors.any(axis=1))
    if len(empty):
        places = ", ".join(map(str, empty[:5])) + (", ..." if len(empty) > 5 else "")
        warn(
            f"{len(empty):,} of {len(vectors):,} texts got a vector of zeros, because they are "
            f"empty or the model knows none of their words. Their positions: {places}."
        )


def _type_name(dtype: Any) -> str | None:
    try:
        return np.dtype(dtype).name
    except TypeError:
        return None
