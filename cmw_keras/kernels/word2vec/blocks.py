"""A block of nodes as a small network: queries, linked to the rows that make and score them.

A query is the vector that makes a prediction. In skip-gram it is one node's input, and predicts
each sibling in its window. In CBOW it is the mean of the window, and predicts the node.
"""

from typing import NamedTuple, Self

import numpy as np
from numpy import float32, ndarray

from cmw_keras.kernels.word2vec.levels import BLOCK, aligned_zeros

MOST_QUERIES = 2 * BLOCK  # one for each node, and one for each parent
_SPARE = 256  # `dots` writes past its end, and arrays that lie close would not be vectorised


class Places(NamedTuple):
    """Where a worker finds the rows that it is using. See `rounds`.

    Attributes:
        slots: For each row of the table, a small number.
        rows: For each slot, the row to read and write, which may be a copy.
    """

    slots: ndarray
    rows: ndarray


class Links(NamedTuple):
    """Links between a block's queries and rows, listed by query and chained by row.

    Attributes:
        starts: `[queries + 1]`, each query's first link.
        queries, rows: `[links]`, the two ends.
        earlier: `[links]`, the previous link to the same row. Link 0 is never used.
        latest: `[slots]`, the last link to each row, or 0.
        slots: Those of the distinct rows.
        counts: How many links there are, and how many distinct rows.
        errors: `[links]`, what multiplies the query's vector in the row's gradient.
        mistakes: `[links]`, how many wrong answers the link stands for.
    """

    starts: ndarray
    queries: ndarray
    rows: ndarray
    earlier: ndarray
    latest: ndarray
    slots: ndarray
    counts: ndarray
    errors: ndarray
    mistakes: ndarray

    @classmethod
    def empty(cls, links: int, slots: int) -> Self:
        indices = np.zeros((6, max(links, slots) + _SPARE), np.uint32)
        return cls(*indices, np.zeros(_SPARE, np.int64), *np.zeros((2, links + _SPARE), float32))  # type: ignore[call-arg]


class Answers(NamedTuple):
    """For each pair of a query and a target: the weights of "yes" and of "no", and the score."""

    positives: ndarray
    negatives: ndarray
    logits: ndarray

    @classmethod
    def empty(cls, pairs: int) -> Self:
        return cls(*np.zeros((3, pairs + _SPARE), float32))


class Negatives(NamedTuple):
    """The distinct rows that a block drew. Every query is scored against each, so none is linked.

    Attributes:
        counts: How many there are, and that rounded up to 4, which is the number of columns.
        rows, slots, shares: `[columns]`, each one's row, slot, and share of the draws.
        columns: `[slots]`, one more than the row's column, or 0.
        answers, errors, mistakes: `[queries, columns]`, flat.
    """

    counts: ndarray
    rows: ndarray
    slots: ndarray
    columns: ndarray
    shares: ndarray
    errors: ndarray
    mistakes: ndarray
    answers: Answers

    @classmethod
    def empty(cls, draws: int, slots: int) -> Self:
        pairs, indices = MOST_QUERIES * (draws + 3), np.zeros((3, slots + _SPARE), np.uint32)
        numbers = np.zeros((3, pairs + _SPARE), float32)
        return cls(np.zeros(_SPARE, np.int64), *indices, *numbers, Answers.empty(pairs))  # type: ignore[call-arg]


class Block(NamedTuple):
    """One thread's scratch space.

    Attributes:
        sources, shares: The links to the rows that are summed into each query, and their weights.
        targets, answers: The links to the rows that each query is scored against, and its answers.
        queries, gradients: `[queries, width]`.
        row_gradients: `[4, width]`.
        row_queries, row_errors: The links of one row, side by side.
        in_order, ones: 0, 1, 2 and so on, and ones, to pass as `rows` and `weights`.
    """

    sources: Links
    shares: ndarray
    targets: Links
    answers: Answers
    negatives: Negatives
    queries: ndarray
    gradients: ndarray
    row_gradients: ndarray
    row_queries: ndarray
    row_errors: ndarray
    in_order: ndarray
    ones: ndarray

    @classmethod
    def empty(cls, links: int, draws: int, slots: int, width: int) -> Self:
        return cls(
            sources=Links.empty(links, slots),
            shares=np.zeros(links + _SPARE, float32),
            targets=Links.empty(links, slots),
            answers=Answers.empty(links),
            negatives=Negatives.empty(draws, slots),
            queries=aligned_zeros(MOST_QUERIES, width),
            gradients=aligned_zeros(MOST_QUERIES, width),
            row_gradients=aligned_zeros(4, width),
            row_queries=np.zeros(_SPARE, np.uint32),
            row_errors=np.zeros(_SPARE, float32),
            in_order=np.arange(MOST_QUERIES, dtype=np.uint32),
            ones=np.ones(MOST_QUERIES, float32),
        )
