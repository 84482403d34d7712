"""A block of nodes as a small network: hidden vectors, and the rows that make and score them.

A hidden vector makes a prediction. In skip-gram it is one node's input, and predicts each sibling
in its window. In CBOW it is the mean of the window, and predicts the node.
"""

from typing import NamedTuple, Self

import numpy as np
from numpy import float32, ndarray

from cmw_keras.kernels.memory import aligned_zeros
from cmw_keras.kernels.word2vec.levels import BLOCK

MOST_HIDDEN = 2 * BLOCK  # one for each node, and one for each parent
_SPARE = 256  # `dots` writes past its end, and arrays that lie close would not be vectorised


class LocalRows(NamedTuple):
    """Where a worker finds the rows that it is using. See `rounds`.

    Attributes:
        local_ids: For each row of the table, a small number.
        rows: For each local id, the row to read and write, which may be a copy.
    """

    local_ids: ndarray
    rows: ndarray


class Pairs(NamedTuple):
    """Pairs of a hidden vector and a row, listed by hidden vector and chained by row.

    Attributes:
        starts: `[hidden vectors + 1]`, each one's first pair.
        hidden_ids, rows: `[pairs]`, the two members.
        earlier: `[pairs]`, the previous pair with the same row. Pair 0 is never used.
        latest: `[local ids]`, the last pair with each row, or 0.
        local_ids: Those of the distinct rows.
        counts: How many pairs there are, and how many distinct rows.
        errors: `[pairs]`, what multiplies the hidden vector in the row's gradient.
        absolute_errors: `[pairs]`, the sum of |label - probability| over the pair's predictions.
    """

    starts: ndarray
    hidden_ids: ndarray
    rows: ndarray
    earlier: ndarray
    latest: ndarray
    local_ids: ndarray
    counts: ndarray
    errors: ndarray
    absolute_errors: ndarray

    @classmethod
    def empty(cls, pairs: int, id_count: int) -> Self:
        indices = np.zeros((6, max(pairs, id_count) + _SPARE), np.uint32)
        return cls(*indices, np.zeros(_SPARE, np.int64), *np.zeros((2, pairs + _SPARE), float32))  # type: ignore[call-arg]


class Labels(NamedTuple):
    """For each pair of a hidden vector and a target: the weights of labels 1 and 0, and a logit."""

    positives: ndarray
    negatives: ndarray
    logits: ndarray

    @classmethod
    def empty(cls, pairs: int) -> Self:
        return cls(*np.zeros((3, pairs + _SPARE), float32))


class Negatives(NamedTuple):
    """The distinct rows that a block drew. Every hidden vector is scored against all of them.

    Attributes:
        counts: How many there are, and that rounded up to 4, which is the number of columns.
        rows, local_ids, shares: `[columns]`, each one's row, local id, and share of the draws.
        columns: `[local ids]`, one more than the row's column, or 0.
        labels, errors, absolute_errors: `[hidden vectors, columns]`, flat.
    """

    counts: ndarray
    rows: ndarray
    local_ids: ndarray
    columns: ndarray
    shares: ndarray
    errors: ndarray
    absolute_errors: ndarray
    labels: Labels

    @classmethod
    def empty(cls, draws: int, id_count: int) -> Self:
        pairs, indices = MOST_HIDDEN * (draws + 3), np.zeros((3, id_count + _SPARE), np.uint32)
        numbers = np.zeros((3, pairs + _SPARE), float32)
        return cls(np.zeros(_SPARE, np.int64), *indices, *numbers, Labels.empty(pairs))  # type: ignore[call-arg]


class Block(NamedTuple):
    """One thread's scratch space.

    Attributes:
        sources, shares: The rows that are summed into each hidden vector, and their weights.
        targets, labels: The rows that each hidden vector is scored against, and their labels.
        hidden, gradients: `[hidden vectors, width]`.
        row_gradients: `[4, width]`.
        row_hidden_ids, row_errors: The pairs of one row, side by side.
        in_order, ones: 0, 1, 2 and so on, and ones, to pass as `rows` and `weights`.
    """

    sources: Pairs
    shares: ndarray
    targets: Pairs
    labels: Labels
    negatives: Negatives
    hidden: ndarray
    gradients: ndarray
    row_gradients: ndarray
    row_hidden_ids: ndarray
    row_errors: ndarray
    in_order: ndarray
    ones: ndarray

    @classmethod
    def empty(cls, pairs: int, draws: int, id_count: int, width: int) -> Self:
        return cls(
            sources=Pairs.empty(pairs, id_count),
            shares=np.zeros(pairs + _SPARE, float32),
            targets=Pairs.empty(pairs, id_count),
            labels=Labels.empty(pairs),
            negatives=Negatives.empty(draws, id_count),
            hidden=aligned_zeros(MOST_HIDDEN, width),
            gradients=aligned_zeros(MOST_HIDDEN, width),
            row_gradients=aligned_zeros(4, width),
            row_hidden_ids=np.zeros(_SPARE, np.uint32),
            row_errors=np.zeros(_SPARE, float32),
            in_order=np.arange(MOST_HIDDEN, dtype=np.uint32),
            ones=np.ones(MOST_HIDDEN, float32),
        )
