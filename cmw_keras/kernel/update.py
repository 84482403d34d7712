"""word2vec's update, summed over one block."""

import math

import numpy as np
from numpy import float32, ndarray

from cmw_keras.kernel.blocks import Block, Links
from cmw_keras.kernel.compiling import compiled, inlined
from cmw_keras.kernel.levels import Level, Weights
from cmw_keras.kernel.scaling import gradient_scale
from cmw_keras.kernel.vectors import add_sum, dots, mean_square, prefetch_rows, set_sum

LEAST_LIMIT = 2.0  # mistakes: about one prediction, for which word2vec too takes a whole step

_gradient_scale = inlined(gradient_scale)


@compiled
def train_block(
    weights: Weights,
    level: Level,
    block: Block,
    queries: int,
    rate: float,
    progress: ndarray,
    upcoming: ndarray,
) -> float:
    """Takes one step on a linked block, and returns its loss before the step.

    Args:
        progress: Adds up how far each private copy of a row has moved. See `rounds`.
        upcoming: Rows that the next block needs, which are fetched meanwhile.
    """
    table, sources, targets = weights.table, block.sources, block.targets
    share = -(-len(upcoming) // max(queries, 1))
    for query in range(queries):
        prefetch_rows(table, upcoming[query * share : (query + 1) * share])
        own, scored = _of(sources, query), _of(targets, query)
        set_sum(block.queries, query, block.shares[own], table, sources.rows[own])
        dots(block.logits[scored.start :], block.queries, query, table, targets.rows[scored])

    loss = _logistic_loss(block, targets.counts[0])

    for query in range(queries):
        own, scored = _of(sources, query), _of(targets, query)
        set_sum(block.gradients, query, targets.errors[scored], table, targets.rows[scored])
        # The nodes of a path point in different directions, so their steps add as a random walk's.
        mistakes = _total(targets.mistakes[scored]) / float32(math.sqrt(level.depth))
        for link in range(own.start, own.stop):
            sources.mistakes[link] = mistakes * sources.errors[link]

    _descend(weights, block, targets, block.queries, rate, level.weight, progress)
    _descend(weights, block, sources, block.gradients, rate, level.weight, progress)
    return loss


@compiled
def _descend(
    weights: Weights,
    block: Block,
    links: Links,
    vectors: ndarray,
    rate: float,
    weight: float,
    progress: ndarray,
) -> None:
    """Moves each linked row against its gradient: its links' errors times their `vectors`."""
    table, errors, queries = weights.table, block.row_errors, block.row_queries
    limit = max(LEAST_LIMIT, weights.step_limit / rate)
    for slot in links.slots[: links.counts[1]]:
        link = links.latest[slot]
        row, count, mistakes = np.int64(links.rows[link]), 0, float32(0)
        if len(weights.frozen) and weights.frozen[row]:
            continue
        while link:
            errors[count], queries[count] = links.errors[link], links.queries[link]
            count, mistakes, link = count + 1, mistakes + links.mistakes[link], links.earlier[link]
        if len(weights.sums):  # row-wise Adagrad
            set_sum(block.step, 0, errors, vectors, queries[:count])
            weights.sums[row] += weight**2 * mean_square(block.step, 0)
            step = weight * rate / math.sqrt(weights.sums[row] + weights.epsilon)
            errors[0], queries[0] = 1, 0
            add_sum(table, row, float32(1), float32(-step), errors, block.step, queries[:1])
        else:
            step = weight * rate * _gradient_scale(weight * mistakes / limit)
            add_sum(table, row, float32(1), float32(-step), errors, vectors, queries[:count])
        progress[slot] += step * mistakes


@compiled
def _logistic_loss(block: Block, stop: int) -> float:
    """`-Σ positive log σ(logit) + negative log σ(-logit)`. It sets each link's error and mistakes.

    Polynomials stand in for `exp` and `log`, to 1e-6, so that the loop is vectorised.
    """
    loss, one = float32(0), float32(1)
    for link in range(1, stop):
        logit, positive, negative = block.logits[link], block.positives[link], block.negatives[link]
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
        block.targets.errors[link] = too_high - too_low
        block.targets.mistakes[link] = too_high + too_low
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
