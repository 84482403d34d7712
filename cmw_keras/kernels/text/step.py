"""One step of `cmw_text`: what its layers and row-wise Adagrad do, without the graph."""

from typing import NamedTuple

import numpy as np
from numpy import float32, ndarray

from cmw_keras.kernels.compiling import entry_point
from cmw_keras.kernels.vectors import mean_square, set_sum


class TermBags(NamedTuple):
    """A sparse `[texts, rows]` matrix by column. Column `k` is the table's row `rows[k]`.

    Its entries are those from `starts[k]` to `starts[k + 1]`, in `texts` and `weights`.
    """

    rows: ndarray
    starts: ndarray
    texts: ndarray
    weights: ndarray


def train_step(
    table: ndarray,
    sums: ndarray,
    bags: TermBags,
    pairs: int,
    *,
    temperature: float,
    rate: float,
    epsilon: float,
) -> tuple[float, int]:
    """Updates the table and Adagrad's sums. Returns the summed loss, and its number of terms."""
    vectors = np.zeros((2 * pairs, table.shape[1]), float32)
    _compose(vectors, table, *bags)
    loss, count = _replace_by_gradients(vectors.reshape(2, pairs, -1), temperature)
    scratch = np.zeros((1, table.shape[1]), float32)
    _descend(table, sums, scratch, vectors, *bags, float32(rate), float32(epsilon))
    return loss, count


def _replace_by_gradients(sides: ndarray, temperature: float) -> tuple[float, int]:
    """Replaces both sides' vectors by their gradients. Returns the loss and its number of terms."""
    norms = np.sqrt(np.einsum("spd,spd->sp", sides, sides))
    present = norms.all(axis=0)
    norms = norms[:, present, None]
    units = sides[:, present] / norms
    first, second = units
    odds = first @ second.T
    matched = (odds.diagonal() - 1) / temperature
    np.exp((odds - 1) / float32(temperature), out=odds)  # A cosine is at most 1.
    across, down = odds.sum(axis=1), odds.sum(axis=0)
    loss = np.sum(np.log(across) + np.log(down) - 2 * matched)

    odds *= 1 / across[:, None] + 1 / down
    odds[np.diag_indices_from(odds)] -= 2
    gradients = np.stack([odds @ second, odds.T @ first])
    gradients -= units * np.einsum("spd,spd->sp", gradients, units)[..., None]
    sides[:] = 0
    sides[:, present] = gradients / (norms * float32(temperature))
    return float(loss), 2 * len(first)


@entry_point
def _compose(
    vectors: ndarray,
    table: ndarray,
    rows: ndarray,
    starts: ndarray,
    texts: ndarray,
    weights: ndarray,
) -> None:
    """Adds each text's weighted rows to its vector. It reads the table once, in order."""
    for k in range(len(rows)):
        row = table[rows[k]]
        for entry in range(starts[k], starts[k + 1]):
            vector, weight = vectors[texts[entry]], weights[entry]
            for column in range(len(row)):
                vector[column] += weight * row[column]


@entry_point
def _descend(
    table: ndarray,
    sums: ndarray,
    gradient: ndarray,
    gradients: ndarray,
    rows: ndarray,
    starts: ndarray,
    texts: ndarray,
    weights: ndarray,
    rate: float,
    epsilon: float,
) -> None:
    """Takes a step of row-wise Adagrad on each row, from the gradients of its texts' vectors."""
    for k in range(len(rows)):
        row, first, last = rows[k], starts[k], starts[k + 1]
        set_sum(gradient, 0, weights[first:last], gradients, texts[first:last])
        sums[row] += mean_square(gradient, 0)
        step = rate / np.sqrt(sums[row] + epsilon)
        for column in range(table.shape[1]):
            table[row, column] -= step * gradient[0, column]
