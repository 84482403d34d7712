"""A table of words that share the rows of their subwords, which saved models call pieces."""

from typing import Any

import keras
import numpy as np
from keras import ops
from scipy import sparse

from cmw_keras import backend
from cmw_keras.backend import Tensor
from cmw_keras.embeddings.postprocessing import membership, subword_means
from cmw_keras.layers.table import Table, scale_gradient

MAX_PIECES = 1 << 24  # A float32 holds every whole number up to this.


@keras.saving.register_keras_serializable(package="cmw_keras")
class PieceTable(Table):
    """A word's vector is the mean of its own row and those of up to `max_subwords` subwords.

    As in fastText, each of those rows takes the mean's whole gradient, not its share.
    """

    def __init__(
        self, rows: int, dimension: int, *, pieces: int, max_subwords: int, **kwargs: Any
    ) -> None:
        super().__init__(rows, dimension, **kwargs)
        self.max_subwords = max_subwords
        self.pieces = Table(pieces, dimension, name="pieces")
        # Floats, because TensorFlow keeps an int32 variable off the GPU. -1 is no subword.
        empty = keras.initializers.Constant(-1)
        self.members = self.add_weight(
            (rows, max_subwords), empty, "float32", trainable=False, autocast=False, name="members"
        )

    def call(self, ids: Tensor) -> Tensor:
        total = super().call(ids)
        members = ops.cast(backend.gather_rows(self.members, ops.maximum(ids, 0)), "int32")
        sizes = ops.ones_like(total[..., :1])
        # XLA fuses a lookup for each column into one pass, five times as fast as one for them all.
        for column in range(self.max_subwords):
            used = ops.cast(members[..., column, None] >= 0, total.dtype)
            total += self.pieces(members[..., column]) * used
            sizes += used
        return scale_gradient(total / sizes, sizes)

    def set_gradient_scales(self, expected_updates: np.ndarray) -> None:
        """A subword is updated as often as all its words together."""
        super().set_gradient_scales(expected_updates)
        self.pieces.set_gradient_scales(expected_updates @ self.membership(self.pieces.rows))

    def vectors(self) -> np.ndarray:
        weights = np.ones(self.pieces.rows, np.float32)
        subwords, members = backend.view(self.pieces.embeddings), backend.view(self.members)
        return subword_means(super().vectors(), subwords, members, weights)

    def membership(self, pieces: int) -> sparse.csr_array:
        """`[words, pieces]`, with 1 where a word has a subword."""
        return membership(ops.convert_to_numpy(self.members), pieces)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {
            "pieces": self.pieces.rows,
            "max_subwords": self.max_subwords,
        }
