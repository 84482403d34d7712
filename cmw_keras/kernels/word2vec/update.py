"""word2vec's update, summed over one block."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy import float32, ndarray

from cmw_keras.kernels.compiling import compiled, inlined
from cmw_keras.kernels.matrices import all_dots, set_four_sums
from cmw_keras.kernels.vectors import Upcoming, add_sum, dots, fetch_next, mean_square, set_sum
from cmw_keras.kernels.word2vec.blocks import Block, Labels, Pairs
from cmw_keras.kernels.word2vec.levels import Level, Parameters
from cmw_keras.kernels.word2vec.scaling import gradient_scale

LEAST_LIMIT = 2.0  # The absolute error of about one prediction, which word2vec takes whole.

_gradient_scale = inlined(gradient_scale)


class BlockStep(NamedTuple):
    """What one block's step needs besides the block.

    Attributes:
        weight: Multiplies the gradient.
        summed_steps: By local id, adds up each step's size times its absolute error. See `rounds`.
    """

    rate: float
    weight: float
    summed_steps: ndarray
    upcoming: Upcoming


@compiled
def train_block(
    parameters: Parameters, level: Level, block: Block, hidden_count: int, step: BlockStep
) -> float:
    """Takes one step on a block whose pairs are listed, and returns its loss before the step."""
    table, sources, targets, drawn = parameters.table, block.sources, block.targets, block.negatives
    columns = drawn.counts[1]
    negatives = drawn.rows[:columns]

    # Make each hidden vector from its rows, and score it against its targets and the negatives.
    for hidden_id in range(hidden_count):
        fetch_next(step.upcoming, table)
        summed, scored = _pairs_of(sources, hidden_id), _pairs_of(targets, hidden_id)
        set_sum(block.hidden, hidden_id, block.shares[summed], table, sources.rows[summed])
        logits = block.labels.logits[scored.start :]
        dots(logits, block.hidden, hidden_id, table, targets.rows[scored])
    all_dots(drawn.labels.logits, block.hidden, hidden_count, table, negatives, step.upcoming)

    loss = _logistic_loss(block.labels, targets.errors, targets.absolute_errors, targets.counts[0])
    loss += _logistic_loss(
        drawn.labels, drawn.errors, drawn.absolute_errors, hidden_count * columns
    )

    # A hidden vector's gradient is the sum of those rows, each times its error.
    keep, one = float32(columns > 0), float32(1)
    for hidden_id in range(hidden_count):
        fetch_next(step.upcoming, table)
        summed, scored = _pairs_of(sources, hidden_id), _pairs_of(targets, hidden_id)
        first = hidden_id * columns
        if columns and hidden_id % 4 == 0:
            errors = drawn.errors[first:]
            set_four_sums(
                block.gradients, hidden_id, errors, (columns, np.int64(1)), table, negatives
            )
        errors = targets.errors[scored]
        add_sum(block.gradients, hidden_id, keep, one, errors, table, targets.rows[scored])
        absolute_error = _total(targets.absolute_errors[scored])
        absolute_error += _total(drawn.absolute_errors[first:][:columns])
        # The nodes of a path point in different directions, so their steps add as a random walk's.
        absolute_error /= float32(math.sqrt(level.depth))
        for pair in range(summed.start, summed.stop):
            sources.absolute_errors[pair] = absolute_error * sources.errors[pair]

    _descend_negatives(parameters, block, hidden_count, step)
    _descend(parameters, block, targets, block.hidden, step)
    _descend(parameters, block, sources, block.gradients, step)
    return loss


@compiled
def _descend(
    parameters: Parameters, block: Block, pairs: Pairs, vectors: ndarray, step: BlockStep
) -> None:
    """Moves each paired row against its gradient: its pairs' errors times their `vectors`."""
    errors, hidden_ids = block.row_errors, block.row_hidden_ids
    for local_id in pairs.local_ids[: pairs.counts[1]]:
        fetch_next(step.upcoming, parameters.table)
        pair = pairs.latest[local_id]
        row, count, absolute_error = np.int64(pairs.rows[pair]), 0, float32(0)
        if len(parameters.frozen) and parameters.frozen[row]:
            continue
        while pair:
            errors[count], hidden_ids[count] = pairs.errors[pair], pairs.hidden_ids[pair]
            absolute_error += pairs.absolute_errors[pair]
            count, pair = count + 1, pairs.earlier[pair]
        if len(parameters.sums) and (count > 1 or errors[0] != 1):  # Adagrad needs it whole.
            set_sum(block.row_gradients, 0, errors, vectors, hidden_ids[:count])
            gradient = block.ones, block.row_gradients, block.in_order[:1]
        else:
            gradient = errors, vectors, hidden_ids[:count]
        _move(parameters, row, local_id, gradient, absolute_error, step)


@inlined
def _descend_negatives(
    parameters: Parameters, block: Block, hidden_count: int, step: BlockStep
) -> None:
    """Moves each shared negative against its gradient, which is computed for four at a time."""
    drawn, out, all_hidden = block.negatives, block.row_gradients, block.in_order[:hidden_count]
    columns = drawn.counts[1]
    for column in range(drawn.counts[0]):
        row, absolute_error, place = np.int64(drawn.rows[column]), float32(0), column % 4
        if place == 0:
            errors = drawn.errors[column:]
            set_four_sums(out, place, errors, (np.int64(1), columns), block.hidden, all_hidden)
        if len(parameters.frozen) and parameters.frozen[row]:
            continue
        for hidden_id in range(hidden_count):
            absolute_error += drawn.absolute_errors[np.uint64(hidden_id * columns + column)]
        gradient = block.ones, out, block.in_order[place : place + 1]
        _move(parameters, row, drawn.local_ids[column], gradient, absolute_error, step)


@inlined
def _move(
    parameters: Parameters,
    row: int,
    local_id: int,
    gradient: Any,
    absolute_error: float,
    step: BlockStep,
) -> None:
    """Moves a row against the gradient `errors @ vectors[rows]`. For Adagrad that is one vector."""
    errors, vectors, rows = gradient
    if len(parameters.sums):  # row-wise Adagrad
        parameters.sums[row] += step.weight**2 * mean_square(vectors, rows[0])
        size = step.weight * step.rate / math.sqrt(parameters.sums[row] + parameters.epsilon)
    else:
        size = step.weight * step.rate
        limit = max(LEAST_LIMIT * step.rate, parameters.step_limit)
        if size * absolute_error > limit:
            size *= _gradient_scale(size * absolute_error / limit)
    add_sum(parameters.table, row, float32(1), float32(-size), errors, vectors, rows)
    step.summed_steps[local_id] += size * absolute_error


@compiled
def _logistic_loss(labels: Labels, errors: ndarray, absolute_errors: ndarray, count: int) -> float:
    """Returns `-Σ positive log σ(logit) + negative log σ(-logit)`, and sets each pair's errors.

    Polynomials stand in for `exp` and `log`, to 1e-6, so that the loop is vectorised.
    """
    loss, one = float32(0), float32(1)
    for k in range(count):
        logit, positive, negative = labels.logits[k], labels.positives[k], labels.negatives[k]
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
        errors[k], absolute_errors[k] = too_high - too_low, too_high + too_low
    return loss  # type: ignore[return-value]


@inlined
def _pairs_of(pairs: Pairs, hidden_id: int) -> slice:
    return slice(pairs.starts[hidden_id], pairs.starts[hidden_id + 1])


@inlined
def _total(values: ndarray) -> float:
    total = float32(0)
    for k in range(len(values)):
        total += values[k]
    return total  # type: ignore[return-value]
