"""Texts as weighted sums of a table's rows."""

from functools import partial
from typing import Any

import keras

from cmw_keras import backend
from cmw_keras.backend import Tensor
from cmw_keras.layers.indexing import sum_into_rows, take_rows


@keras.saving.register_keras_serializable(package="cmw_keras")
class TermTable(keras.layers.Layer):
    """Multiplies a sparse `[texts, rows]` matrix by its table: `[minibatches, texts, dimension]`.

    `rows`, `[minibatches, distinct]`, lists the rows that a minibatch uses, so that each is read
    once and gets one gradient. Each entry of the matrix then has a place in that list (`columns`),
    one of the `texts` and one of the `weights`, all `[minibatches, entries]`. Padding has a weight
    of 0.

    Attributes:
        passage_counts, passages: The passages that hold each term, and all that were counted.
        variances: The share of the corpus's variance on each of its first LSA axes.
        topics: The first `topic_dimension` of those axes. Only the encoder reads them.
    """

    def __init__(
        self,
        rows: int,
        dimension: int,
        texts: int,
        *,
        topic_dimension: int = 0,
        initializer: Any = "zeros",
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.rows, self.dimension, self.texts = rows, dimension, texts
        self.topic_dimension = topic_dimension
        self.initializer = keras.initializers.get(initializer)
        self.embeddings = self.add_weight((rows, dimension), self.initializer, name="embeddings")
        frozen = partial(self.add_weight, initializer="zeros", trainable=False)
        self.passage_counts = frozen((rows,), name="passage_counts")
        self.passages = frozen((), name="passages")
        self.variances = frozen((max(dimension, topic_dimension),), name="variances")
        self.topics = frozen((rows, max(topic_dimension, 1)), name="topics")
        self.built = True

    def call(self, rows: Tensor, columns: Tensor, texts: Tensor, weights: Tensor) -> Tensor:
        vectors = take_rows(backend.gather_rows(self.embeddings, rows), columns)
        return sum_into_rows(vectors * weights[..., None], texts, self.texts)

    def compute_output_spec(self, rows: Any, *_: Any, **__: Any) -> keras.KerasTensor:
        return keras.KerasTensor((rows.shape[0], self.texts, self.dimension), self.compute_dtype)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {
            "rows": self.rows,
            "dimension": self.dimension,
            "texts": self.texts,
            "topic_dimension": self.topic_dimension,
            "initializer": keras.initializers.serialize(self.initializer),
        }
