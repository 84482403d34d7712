"""`text_classifier`'s scores, and what its layers and Adagrad do in a step, without the graph.

The time goes into waiting for memory. So weights are prefetched, and a step visits only the blocks
of a row in which some text has an error, which with many classes are few.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numba.cpython.unsafe import numbers
from numpy import float32, ndarray, uint32, uint64

from cmw_keras.kernels.compiling import compiled, entry_point, inlined
from cmw_keras.kernels.fetching import fetch_at
from cmw_keras.kernels.intrinsics import inverse_root, load, multiply_add, prefetch, repeat, store
from cmw_keras.kernels.memory import aligned_zeros
from cmw_keras.kernels.text.features import Bags

trailing_zeros: Any = numbers.trailing_zeros  # Its annotations count the typing context.

TOLERANCE = 0.1  # A score that lacks no more than this of its margin is left alone.

_NARROW, _WIDE = 4, 16  # the classes in a block: a few, or a cache line's worth
_AHEAD = 8  # the features whose weights are on their way to the cache
_PREVIOUS, _TEXT = 0, 1  # the columns of an entry's links


def padded_width(classes: int) -> int:
    """A row of weights has whole blocks."""
    return classes + -classes % (_NARROW if classes <= _WIDE - _NARROW else _WIDE)


class Weights(NamedTuple):
    """A `[features, classes]` matrix whose first rows are whole, and the others sparse.

    Attributes:
        common: `[common features, padded_width(classes)]`.
        rare, starts, classes: The other rows. Row `i` of those has the weights `rare[j, 0]` for the
            classes `classes[j]`, where `j` goes from `starts[i]` to `starts[i + 1]`.
    """

    common: ndarray
    rare: ndarray
    starts: ndarray
    classes: ndarray


class Layout(NamedTuple):
    """Which weights there are: the shape of `Weights.common`, and its `starts` and `classes`."""

    shape: tuple[int, int]
    starts: ndarray
    classes: ndarray

    def weights(self, common: ndarray, rare: ndarray) -> Weights:
        return Weights(common, rare, self.starts, self.classes)

    def zeros(self) -> Weights:
        return self.weights(aligned_zeros(*self.shape), aligned_zeros(len(self.classes), 1))


def class_scores(bags: Bags, weights: Weights, classes: int) -> ndarray:
    """float32 `[texts, classes]`."""
    scores = np.empty((len(bags.offsets) - 1, weights.common.shape[1]), float32)
    _score(scores, np.empty(len(bags.features) + 1, uint32), *bags, *weights)
    return scores[:, :classes]


class Descent:
    """Takes steps of Adagrad on the squared hinge loss, and keeps the scratch arrays for those."""

    def __init__(self, layout: Layout, texts_a_step: int, epsilon: float) -> None:
        rows, width = layout.shape
        self._epsilon = float32(epsilon)
        self._errors = aligned_zeros(texts_a_step, width)
        self._wrong = np.empty(texts_a_step, uint64)
        self._latest = np.full(rows + len(layout.starts) - 1, -1, np.int32)

    def run(
        self,
        weights: Weights,
        sums: Sequence[ndarray],
        bags: Bags,
        targets: ndarray,
        rates: ndarray,
    ) -> tuple[float, int]:
        """Takes a step at each rate. Returns the summed loss, and the texts that were right.

        Args:
            sums: Adagrad's, of `weights.common` and `weights.rare`.
            targets: `[texts, classes]`, as for the layer `SquaredHinge`.
        """
        errors, wrong, entries = self._errors, self._wrong, len(bags.features) + 1
        listed, links = np.empty(entries, uint32), np.empty((entries, 2), np.int32)
        scratch = self._latest, listed, links, np.empty(entries, uint64)
        loss, right = 0.0, 0
        for first, rate in zip(range(0, len(targets), len(errors)), rates, strict=False):
            step = bags.offsets[first : first + len(errors) + 1], bags.features, bags.values
            _score(errors, listed, *step, *weights)
            totals = _replace_by_errors(errors, wrong, targets[first : first + len(errors)])
            _descend(*weights, *sums, *scratch, errors, wrong, *step, float32(rate), self._epsilon)
            loss, right = loss + totals[0], right + totals[1]
        return loss, right


@entry_point
def _score(
    scores: ndarray,
    listed: ndarray,
    offsets: ndarray,
    features: ndarray,
    values: ndarray,
    common: ndarray,
    rare: ndarray,
    starts: ndarray,
    classes: ndarray,
) -> None:
    for text in range(len(offsets) - 1):
        # The text's common entries go to the front of the list, and its rare ones to the back.
        by_kind = listed[: offsets[text + 1] - offsets[text] + 1]
        front, back = uint32(0), uint32(len(by_kind) - 1)
        for entry in range(uint32(offsets[text]), uint32(offsets[text + 1])):
            by_kind[front] = by_kind[back] = entry
            is_common = uint32(features[entry] < len(common))
            front, back = uint32(front + is_common), uint32(back + is_common - uint32(1))
        scores[text] = 0
        if common.shape[1] < _WIDE:
            _add_narrow_rows(scores, text, by_kind[:front], features, values, common)
        else:
            _add_wide_rows(scores, text, by_kind[:front], features, values, common)

        text_scores, entries = scores[text], by_kind[back + 1 :]
        for entry in entries:
            first = starts[uint32(features[entry] - len(common))]
            _fetch_rare(rare, classes, first)
        for entry in entries:
            row = uint32(features[entry] - len(common))
            for place in range(uint32(starts[row]), uint32(starts[row + uint32(1)])):
                text_scores[uint32(classes[place])] += values[entry] * rare[place, 0]


@inlined
def _fetch_rare(rare: ndarray, classes: ndarray, place: int) -> None:
    place = min(place, len(classes) - 1)
    fetch_at(rare, place, 0)
    prefetch(classes, place)


@entry_point
def _replace_by_errors(scores: ndarray, wrong: ndarray, targets: ndarray) -> tuple[float, int]:
    """Replaces each score by the loss's gradient. Returns the loss, and the texts that are right.

    Bit `b % 64` of a text's `wrong` is set if it has an error in block `b`.
    """
    loss, right, lanes = 0.0, 0, _NARROW if scores.shape[1] < _WIDE else _WIDE
    for text in range(len(targets)):
        row, wanted, total = scores[text], targets[text], float32(0)
        right += wanted[row[: len(wanted)].argmax()] > 0
        for column in range(len(wanted)):
            margin = row[column] if wanted[column] > 0 else -row[column]
            shortfall = float32(1) - margin
            # In this order, so that a NaN stays.
            weight = float32(0) if shortfall <= float32(TOLERANCE) else wanted[column]
            row[column] = -weight * shortfall
            total += abs(weight) * (shortfall * shortfall - float32(TOLERANCE**2))
        loss, wrong[text] = loss + float(total) / 2, 0
        for block in range(len(row) // lanes):
            any_error = row[block * lanes : (block + 1) * lanes].any()
            wrong[text] |= uint64(any_error) << uint64(block % 64)
    return loss, right


@entry_point
def _descend(
    common: ndarray,
    rare: ndarray,
    starts: ndarray,
    classes: ndarray,
    common_sums: ndarray,
    rare_sums: ndarray,
    latest: ndarray,
    listed: ndarray,
    links: ndarray,
    blocks: ndarray,
    errors: ndarray,
    wrong: ndarray,
    offsets: ndarray,
    features: ndarray,
    values: ndarray,
    rate: float,
    epsilon: float,
) -> None:
    """Moves each weight once, by the sum of its gradients.

    Args:
        latest, links: Chain each feature's entries, from its latest. That is -1 between steps.
        listed: Gets the distinct features, the common ones at the front and the rare at the back.
        blocks: For each entry, the `wrong` blocks of all the texts in its chain.
    """
    distinct = listed[: offsets[-1] - offsets[0] + 1]
    front, back, first = uint32(0), uint32(len(distinct) - 1), offsets[0]
    features, values = features[first:], values[first:]
    for text in range(len(offsets) - 1):
        if not wrong[text]:
            continue
        for entry in range(uint32(offsets[text] - first), uint32(offsets[text + 1] - first)):
            feature = uint32(features[entry])
            previous = latest[feature]
            links[entry, _PREVIOUS], links[entry, _TEXT], latest[feature] = previous, text, entry
            blocks[entry] = wrong[text]
            blocks[entry] |= blocks[uint32(previous if previous >= 0 else entry)]
            distinct[front] = distinct[back] = feature
            front = uint32(front + uint32((previous < 0) & (feature < len(common))))
            back = uint32(back - uint32((previous < 0) & (feature >= len(common))))

    chains = latest, links, blocks, errors, values
    if common.shape[1] < _WIDE:
        _move_narrow_rows(common, common_sums, distinct[:front], chains, rate, epsilon)
    else:
        _move_wide_rows(common, common_sums, distinct[:front], chains, rate, epsilon)

    rare_features = distinct[back + 1 :]
    for number, feature in enumerate(rare_features):
        upcoming = rare_features[min(number + _AHEAD, len(rare_features) - 1)]
        _fetch_rare(rare_sums, classes, starts[uint32(upcoming - len(common))])
        row, last, latest[feature] = uint32(feature - len(common)), latest[feature], -1
        for place in range(uint32(starts[row]), uint32(starts[row + uint32(1)])):
            gradient, entry = float32(0), last
            while entry >= 0:
                error = errors[uint32(links[entry, _TEXT]), uint32(classes[place])]
                gradient, entry = gradient + values[entry] * error, links[entry, _PREVIOUS]
            if gradient:
                rare_sums[place, 0] += gradient * gradient
                rare[place, 0] -= rate * gradient / np.sqrt(rare_sums[place, 0] + epsilon)


def _row_functions(lanes: int) -> Any:
    """Makes the parts of `_score` and `_descend` that take common rows by blocks of this size."""
    ahead = _AHEAD * _WIDE // lanes  # A narrow row takes less time, so it must be fetched sooner.

    @compiled
    def add_rows(
        scores: ndarray,
        text: int,
        entries: ndarray,
        features: ndarray,
        values: ndarray,
        table: ndarray,
    ) -> None:
        for entry in entries[:ahead]:
            fetch_at(table, features[entry], 0)
        for number, entry in enumerate(entries):
            upcoming = features[entries[min(number + ahead, len(entries) - 1)]]
            row, value = uint32(features[entry]), repeat(values[entry], lanes)
            for column in range(0, table.shape[1], lanes):
                fetch_at(table, upcoming, column)
                weights, before = load(table, row, column, lanes), load(scores, text, column, lanes)
                store(scores, text, column, multiply_add(value, weights, before))

    @compiled
    def move_rows(
        table: ndarray, sums: ndarray, rows: ndarray, chains: Any, rate: float, epsilon: float
    ) -> None:
        latest, links, blocks, errors, values = chains
        zero, one, width = repeat(0.0, lanes), repeat(1.0, lanes), table.shape[1]
        for number, row in enumerate(rows):
            upcoming = rows[min(number + ahead, len(rows) - 1)]
            left = blocks[uint32(latest[upcoming])]
            while left:
                fetch_at(sums, upcoming, trailing_zeros(left) * uint64(lanes))
                fetch_at(table, upcoming, trailing_zeros(left) * uint64(lanes))
                left &= left - uint64(1)

            last, latest[row] = latest[row], -1
            left = blocks[uint32(last)]
            while left:
                column = np.int64(trailing_zeros(left)) * lanes
                while column < width:
                    gradient, entry = zero, last
                    while entry >= 0:
                        text_errors = load(errors, links[uint32(entry), _TEXT], column, lanes)
                        value = repeat(values[uint32(entry)], lanes)
                        gradient = multiply_add(value, text_errors, gradient)
                        entry = links[uint32(entry), _PREVIOUS]
                    total = multiply_add(gradient, gradient, load(sums, row, column, lanes))
                    scale = inverse_root(multiply_add(one, total, repeat(epsilon, lanes)))
                    step = multiply_add(gradient, repeat(-rate, lanes), zero)
                    moved = multiply_add(step, scale, load(table, row, column, lanes))
                    store(sums, row, column, total)
                    store(table, row, column, moved)
                    column += 64 * lanes
                left &= left - uint64(1)

    return add_rows, move_rows


_add_narrow_rows, _move_narrow_rows = _row_functions(_NARROW)
_add_wide_rows, _move_wide_rows = _row_functions(_WIDE)
