"""From any strings to vectors, as a trained model reads them."""

import dataclasses
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from scipy import sparse

from cmw_keras.embeddings.composition import Description, Pooling, Table, Tokens, Weights
from cmw_keras.embeddings.tables import QUANTIZED_TYPES, Quantized
from cmw_keras.encoder import inputs
from cmw_keras.encoder.families import COMPOSITIONS, NoEncoderError
from cmw_keras.encoder.index import Index, checked_labels
from cmw_keras.encoder.inputs import Text
from cmw_keras.encoder.model_file import open_model
from cmw_keras.errors import InputError, warn
from cmw_keras.files import PathLike
from cmw_keras.text import TextSettings, Tokenizer
from cmw_keras.vectors import WordVectors
from cmw_keras.vectors.ranking import check_count

if TYPE_CHECKING:
    from cmw_keras.corpus import Corpus
    from cmw_keras.layers.text_encoding import TextEncoding


class TextEncoder:
    """Turns texts into vectors with a model's own tokens, phrases and unseen words, in NumPy.

    Make one with `model.text_encoder()` or `TextEncoder.load`. It never changes, so threads and
    forked processes may share it, and it can be pickled.

    Example:
        encoder = ck.TextEncoder.load("model.keras")
        encoder.encode(["Oil prices rose.", "Wheat fell."])  # [2, dimension]
        encoder.index(documents).search(["price of oil"], topn=3)
    """

    __slots__ = ("_composition", "_model", "_tables")
    _composition: Pooling
    _model: Description
    _tables: Mapping[str, Table]

    def __init__(self, model: Description, tables: Mapping[str, Table]) -> None:
        self._model, self._tables = model, tables
        self._composition = _composition_of(model)(model, tables)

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
            model = Description.from_dicts(file.family, file.config, file.assets)
            if tokenizer is not None:
                settings = dataclasses.replace(
                    model.text_settings, custom_tokenizer=True, tokenizer=tokenizer
                )
                model = dataclasses.replace(model, text_settings=settings)
            if file.compact:
                return cls(model, file.tables())
            return cls.from_weights(model, file.weight)

    @classmethod
    def from_weights(cls, model: Description, weights: Weights) -> Self:
        composition = _composition_of(model)
        tables = composition.tables(model, weights)
        return cls(dataclasses.replace(model, extra=composition.extra(model)), tables)

    @property
    def dimension(self) -> int:
        """The length of each vector."""
        return self._composition.dimension

    @property
    def text_settings(self) -> TextSettings:
        """How the model tokenizes."""
        return self._model.text_settings

    def tokenize(self, text: Text) -> list[str]:
        """The tokens that the model reads in a text.

        Args:
            text: A string, or a list of tokens.
        """
        return self.text_settings.tokens(inputs.as_text(text) or [])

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
        read: Any = inputs.document_chunks if inputs.is_corpus(texts) else inputs.text_chunks
        return self.encode_tokens(read(texts, self.text_settings))

    def encode_tokens(self, chunks: Iterable[Tokens]) -> np.ndarray:
        """The vectors of texts that are tokenized already, as the model would have done it."""
        parts = list(map(self._composition.encode, chunks))
        if len(parts) == 1:
            return parts[0]
        return np.concatenate([np.empty((0, self.dimension), np.float32), *parts])

    def word_vectors(self) -> WordVectors:
        """The vocabulary's vectors, with a read-only `matrix`, and unseen words if it has them."""
        return self._composition.word_vectors().read_only()

    def index(
        self, documents: "Iterable[Text] | Corpus", *, labels: Iterable[Any] | None = None
    ) -> Index:
        """Encodes documents, to be searched.

        Args:
            documents: Texts as for `encode`, or one `Corpus`.
            labels: What a search returns for each document. By default, a corpus's own labels, the
                index of a pandas column, or else the positions.
        """
        vectors = self.encode_quietly(documents)
        warn_of_zeros(vectors)
        return Index(self, vectors, checked_labels(labels, documents, len(vectors)))

    def to_keras_layer(self, sequence_length: int | None = None, **kwargs: Any) -> "TextEncoding":
        """A frozen layer that takes strings, and is saved and loaded with your model.

        Args:
            sequence_length: None gives `encode`'s vectors, `[batch, dimension]`. A number gives
                those of each text's first tokens, `[batch, sequence_length, dimension]`, padded
                with zeros, which `keras.layers.Masking` hides.
            **kwargs: Those of any layer, such as `name`.
        """
        from cmw_keras.layers.text_encoding import TextEncoding

        self._check_dense("no layer can take")
        layer = TextEncoding(self.dimension, sequence_length, **kwargs)
        layer.encoder = self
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
        tables = dict(self._tables)
        axes = None
        if dimension < self.dimension:
            axes = self._composition.projection(self._model, tables, dimension)
        for name in self._composition.vector_tables:
            rows = np.asarray(tables[name])
            rows = rows if axes is None else (rows @ axes).astype(np.float32, copy=False)
            tables[name] = rows if kind == "float32" else Quantized.of(rows, kind)
        settings = {**self._model.settings, "dimension": int(dimension)}
        return type(self)(dataclasses.replace(self._model, settings=settings), tables)

    def parts(self) -> tuple[Description, Mapping[str, Table]]:
        """All that it is made from, which is not to be changed."""
        return self._model, self._tables

    def _check_dense(self, problem: str) -> None:
        if any(map(sparse.issparse, self._tables.values())):
            raise InputError(f"{self._model.name} has sparse vectors, which {problem}.")

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), self.parts()

    def __deepcopy__(self, memo: Any) -> Self:
        return self

    def __repr__(self) -> str:
        return (
            f"<TextEncoder of {self._model.name}: {len(self._model.words):,} words, "
            f"{self.dimension:,} dimensions>"
        )


def warn_of_zeros(vectors: np.ndarray) -> None:
    empty = np.flatnonzero(~vectors.any(axis=1))
    if len(empty):
        places = ", ".join(map(str, empty[:5])) + ", ..." * (len(empty) > 5)
        warn(
            f"{len(empty):,} of {len(vectors):,} texts got a vector of zeros, because they are "
            f"empty or the model knows none of their words. Their positions: {places}."
        )


def _type_name(dtype: Any) -> str | None:
    try:
        return np.dtype(dtype).name
    except TypeError:
        return None


def _composition_of(model: Description) -> type[Pooling]:
    if model.family not in COMPOSITIONS:
        raise NoEncoderError(
            f"{model.name} has no table of words, so it has no TextEncoder: its network reads each "
            "sentence. Use ck.load_model(path).embed_sentences(), or train cmw_joint."
        )
    return COMPOSITIONS[model.family]
