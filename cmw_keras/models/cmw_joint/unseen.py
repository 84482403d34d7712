"""Vectors for strings outside the vocabulary."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from nltk import edit_distance
from scipy import sparse

from cmw_keras.layers.piece_table import as_matrix
from cmw_keras.models.cmw_joint import pieces
from cmw_keras.models.cmw_joint.settings import CMWJointSettings
from cmw_keras.models.cmw_joint.spelling import Spelling
from cmw_keras.morphology.gaps import fold
from cmw_keras.vectors.algebra import inverse_norms

LOOKALIKES = 64
EDIT_COST = 2.5  # Each edit after the first divides a look-alike's weight by e to this power.
PIECE_WEIGHT = 0.15  # where a word that is one edit away has 1


class UnseenWords:
    """Embeds a string as a weighted sum of known words: those with its pieces, and look-alikes.

    So the result lies among the finished vectors, and needs no table but theirs.

    Args:
        matrix: The vectors of the vocabulary's first words, `[words, dimension]`.
        membership: `[words, pieces]`, 1 where one of those words has a piece.
    """

    def __init__(
        self,
        spelling: Spelling,
        settings: CMWJointSettings,
        matrix: np.ndarray,
        piece_names: Sequence[str],
        membership: sparse.csr_array,
    ) -> None:
        self._spelling, self._settings, self._matrix = spelling, settings, matrix
        self._piece_names, self._membership = piece_names, membership

    def __call__(self, words: list[str]) -> np.ndarray:
        """`[words, dimension]`, each as long as a typical known word's vector."""
        weights = PIECE_WEIGHT * self._by_pieces(words) + self._by_spelling(words)
        weights = weights.multiply(1 / weights.sum(axis=1)[:, None]).multiply(self._inverse_norms)
        sums = sparse.csr_array(weights, dtype=np.float32) @ self._matrix
        typical = np.median(self._inverse_norms) or 1.0
        return sums * (inverse_norms(sums) / typical)[:, None]

    def _by_pieces(self, words: list[str]) -> sparse.csr_array:
        """`[words, known words]`. Each piece shares its weight among the words that have it."""
        names = [
            pieces.piece_names(word, stems, self._settings)
            for word, stems in zip(words, self._spelling.stems(words), strict=True)
        ]
        members = pieces.member_rows(names, self._piece_rows, self._settings.slots)
        return as_matrix(members, self._shares.shape[0]) @ self._shares

    def _by_spelling(self, words: list[str]) -> sparse.csr_array:
        """`[words, known words]`. The speller proposes look-alikes, and edits weigh them."""
        known = self._spelling.words
        rows = np.array(list(self._spelling.lookalikes(words, LOOKALIKES, len(self._matrix))))
        edits = [
            edit_distance(fold(word), fold(known[row]), transpositions=True)
            for word, own in zip(words, rows, strict=True)
            for row in own
        ]
        weights = np.exp(-EDIT_COST * (np.array(edits) - 1.0))
        entries = (weights, rows.ravel(), np.arange(len(words) + 1) * rows.shape[1])
        return sparse.csr_array(entries, shape=(len(words), len(self._matrix)))

    @cached_property
    def _inverse_norms(self) -> np.ndarray:
        return inverse_norms(self._matrix)

    @cached_property
    def _piece_rows(self) -> dict[str, int]:
        return pieces.rows_of(self._piece_names)

    @cached_property
    def _shares(self) -> sparse.csr_array:
        """`[pieces, known words]`."""
        weights = pieces.weights(self._piece_names, self._settings)
        owners = self._membership
        return sparse.csr_array(owners.multiply(weights / np.maximum(owners.sum(axis=0), 1)).T)
