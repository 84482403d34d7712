"""word2vec's update, summed over one block."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy import float32, ndarray

from cmw_keras.kernels.compiling import compiled, inlined
from cmw_keras.kernels.matrices import all_dots, set_four_sums
from cmw_keras.kernels.vectors import add_sum, dots, mean_square, set_sum
from cmw_keras.kernels.word2vec.blocks import Answers, Block, Links
from cmw_keras.kernels.word2vec.fetching import Upcoming, fetch_next
from cmw_keras.kernels.word2vec.levels import Level, Parameters
from cmw_keras.kernels.word2vec.scaling import gradient_scale

LEAST_LIMIT = 2.0  # mistakes: about one prediction, for which word2vec too takes a whole step

_gradient_scale = inlined(gradient_scale)


class Step(NamedTuple):
    """One block's step.

    Attributes:
        weight: Multiplies the gradient.
        progress: Adds up how far each private copy of a row has moved. See `rounds`.
    """

    rate: float
    weight: float
    progress: ndarray
    upcoming: Upcoming


@compiled
def train_block(weights: Parameters, level: Level, block: Block, queries: int, step: Step) -> float:
    """Takes one step on a linked block, and returns its loss before the step."""
    table, sources, targets, drawn = weights.table, block.sources, block.targets, block.negatives
    columns = drawn.counts[1]
    negatives = drawn.rows[:columns]

    # Make each query from its rows, and score it against its targets and the negatives.
    for query in range(queries):
        fetch_next(step.upcoming, table)
        own, scored = _of(sources, query), _of(targets, query)
        set_sum(block.queries, query, block.shares[own], table, sources.rows[own])
        dots(
            block.answers.logits[scored.start :], block.queries, query, table, targets.rows[scored]
        )
    all_dots(drawn.answers.logits, block.queries, queries, table, negatives, step.upcoming)

    loss = _logistic_loss(block.answers, targets.errors, targets.mistakes, targets.counts[0])
    loss += _logistic_loss(drawn.answers, drawn.errors, drawn.mistakes, queries * columns)

    # A query's gradient is the sum of those rows, each times its error.
    keep, one = float32(columns > 0), float32(1)
    for query in range(queries):
        fetch_next(step.upcoming, table)
        own, scored, first = _of(sources, query), _of(targets, query), query * columns
        if columns and query % 4 == 0:
            errors = drawn.errors[first:]
            set_four_sums(block.gradients, query, errors, (columns, np.int64(1)), table, negatives)
        errors = targets.errors[scored]
        add_sum(block.gradients, query, keep, one, errors, table, targets.rows[scored])
        mistakes = _total(targets.mistakes[scored]) + _total(drawn.mistakes[first:][:columns])
        # The nodes of a path point in different directions, so their steps add as a random walk's.
        mistakes /= float32(math.sqrt(level.depth))
        for link in range(own.start, own.stop):
            sources.mistakes[link] = mistakes * sources.errors[link]

    _descend_negatives(weights, block, queries, step)
    _descend(weights, block, targets, block.queries, step)
    _descend(weights, block, sources, block.gradients, step)
    return loss


@compiled
def _descend(weights: Parameters, block: Block, links: Links, vectors: ndarray, step: Step) -> None:
    """Moves each linked row against its gradient: its links' errors times their `vectors`."""
    errors, queries = block.row_errors, block.row_queries
    for slot in links.slots[: links.counts[1]]:
        fetch_next(step.upcoming, weights.table)
        link = links.latest[slot]
        row, count, mistakes = np.int64(links.rows[link]), 0, float32(0)
        if len(weights.frozen) and weights.frozen[row]:
            continue
        while link:
            errors[count], queries[count] = links.errors[link], links.queries[link]
            count, mistakes, link = count + 1, mistakes + links.mistakes[link], links.earlier[link]
        if len(weights.sums) and (count > 1 or errors[0] != 1):  # Adagrad needs it whole.
            set_sum(block.row_gradients, 0, errors, vectors, queries[:count])
            gradient = block.ones, block.row_gradients, block.in_order[:1]
        else:
            gradient = errors, vectors, queries[:count]
        _move(weights, row, slot, gradient, mistakes, step)


@inlined
def _descend_negatives(weights: Parameters, block: Block, queries: int, step: Step) -> None:
    drawn, out, all_queries = block.negatives, block.row_gradients, block.in_order[:queries]
    columns = drawn.counts[1]
    for column in range(drawn.counts[0]):
        row, mistakes, own = np.int64(drawn.rows[column]), float32(0), column % 4
        if own == 0:
            errors = drawn.errors[column:]
            set_four_sums(out, own, errors, (np.int64(1), columns), block.queries, all_queries)
        if len(weights.frozen) and weights.frozen[row]:
            continue
        for query in range(queries):
            mistakes += drawn.mistakes[np.uint64(query * columns + column)]
        gradient = block.ones, out, block.in_order[own : own + 1]
        _move(weights, row, drawn.slots[column], gradient, mistakes, step)


@inlined
def _move(
    weights: Parameters, row: int, slot: int, gradient: Any, mistakes: float, step: Step
) -> None:
    """The gradient is `errors @ vectors[rows]`. For Adagrad, it is one vector alone."""
    errors, vectors, rows = gradient
    if len(weights.sums):  # row-wise Adagrad
        weights.sums[row] += step.weight**2 * mean_square(vectors, rows[0])
        size = step.weight * step.rate / math.sqrt(weights.sums[row] + weights.epsilon)
    else:
        size = step.weight * step.rate
        limit = max(LEAST_LIMIT * step.rate, weights.step_limit)
        if size * mistakes > limit:
            size *= _gradient_scale(size * mistakes / limit)
    add_sum(weights.table, row, float32(1), float32(-size), errors, vectors, rows)
    step.progress[slot] += size * mistakes


@compiled
def _logistic_loss(answers: Answers, errors: ndarray, mistakes: ndarray, pairs: int) -> float:
    """`-Σ positive log σ(logit) + negative log σ(-logit)`. It sets each pair's error and mistakes.

    Polynomials stand in for `exp` and `log`, to 1e-6, so that the loop is vectorised.
    """
    loss, one = float32(0), float32(1)
    for k in range(pairs):
        logit, positive, negative = answers.logits[k], answers.positives[k], answers.negatives[k]
        x = min(abs(logit), float32(30)) / float32(16)
        odds = one
        for n in (7, 6, 5, 4, 3, 2, 1):
            odds = one + odds * x * float32(1 / n)
        for _ in range(4):
            odds *= odds  # exp(|logit|)
        z, series = one / (odds + odds + one), float32(0)
        for n in (11, 9, 7, 5, 3, 1):
            series = series * z * z + float32(2 / n)
        loss += (positive + negative) * z * series  # log(1 + 1 / odds) = 2 atanh(z)
        loss += logit * (negative if logit > 0 else -positive)
        sigmoid = (odds if logit > 0 else one) / (odds + one)
        too_high, too_low = negative * sigmoid, positive * (one - sigmoid)
        errors[k], mistakes[k] = too_high - too_low, too_high + too_low
    return loss  # type: ignore[return-value]


@inlined
def _of(links: Links, query: int) -> slice:
    return slice(links.starts[query], links.starts[query + 1])


@inlined
def _total(values: ndarray) -> float:
    total = float32(0)
    for k in range(len(values)):
        total += values[k]
    return total  # type: ignore[return-value]
