"""The changes that a process has made to the table, in a form to send, and how several are merged.

The rows are dealt into parts, `_STRIPE` at a time, for threads and processes to divide the work.
A part's changes are one record for each changed row, in order, and then a record for row -1.
An array of them is `[records, parts, fields]`, so that those in use lie together at its start.
"""

from typing import NamedTuple, Self

import numpy as np
from numpy import float32, int32, ndarray

from cmw_keras.kernels.compiling import entry_point, inlined
from cmw_keras.kernels.word2vec.curvature import Curvature, scale_sum

_STRIPE = 16
# A record is the change of each column as an int8, and then these 32-bit fields: the row, what
# multiplies the int8 values, the change of Adagrad's sum, and the row's summed step.
_ROW, _UNIT, _SUM, _SUMMED_STEP = _FIELDS = -4, -3, -2, -1
_LARGEST_CODE = 127


class Records(NamedTuple):
    """Three views of one array of records."""

    integers: ndarray
    floats: ndarray
    codes: ndarray

    @classmethod
    def of(cls, array: ndarray) -> Self:
        return cls(array, array.view(float32), array.view(np.int8))


class Rows(NamedTuple):
    """A table and Adagrad's sum for each of its rows. The sums are empty for SGD."""

    table: ndarray
    sums: ndarray


def record_shape(rows: int, width: int, parts: int) -> tuple[int, int]:
    """Returns the most records of a part, and the number of int32 fields in each."""
    return -(-rows // (_STRIPE * parts)) * _STRIPE + 1, -(-width // 4) + len(_FIELDS)


@entry_point
def take_changes(
    now: Rows,
    before: Rows,
    summed_steps: ndarray,
    part: int,
    parts: int,
    out: Records,
    change: ndarray,
) -> int:
    """Records the changes of a part's rows that have any `summed_steps`, and undoes them.

    Returns the number of records. `change` is scratch for one row.
    """
    count, local_part = 0, part % out.integers.shape[1]
    for first in range(part * _STRIPE, len(summed_steps), parts * _STRIPE):
        for row in range(first, min(first + _STRIPE, len(summed_steps))):
            if summed_steps[row] == 0:
                continue
            new, old, added = now.table[row], before.table[row], float32(0)
            for k in range(len(change)):
                change[k] = new[k] - old[k]
            for k in range(len(change)):
                new[k] = old[k]
            if len(now.sums):
                added, now.sums[row] = now.sums[row] - before.sums[row], before.sums[row]
            _record(out, count, local_part, row, change, float32(1))
            out.floats[count, local_part, _SUM] = added
            out.floats[count, local_part, _SUMMED_STEP] = summed_steps[row]
            count += 1
    out.integers[count, local_part, _ROW] = -1
    return count + 1


@entry_point
def merge_changes(
    received: Records,
    part: int,
    curvature: Curvature,
    sums: ndarray,
    out: Records,
    total: ndarray,
    cursors: ndarray,
    summed_steps: ndarray,
) -> int:
    """Merges one part of `[processes, records, parts, fields]`. Returns the number of records.

    `sums` are Adagrad's, from before. The last three arguments are scratch: one row, and a zero and
    a float for each process.
    """
    count, row = 0, _next_row(received, part, cursors)
    while row >= 0:
        users, added, together = 0, float32(0), float32(0)
        for k in range(len(total)):
            total[k] = 0
        for process in range(len(cursors)):
            at = cursors[process]
            if received.integers[process, at, part, _ROW] != row:
                continue
            codes, fields = received.codes[process, at, part], received.floats[process, at, part]
            unit, summed_steps[users] = fields[_UNIT], fields[_SUMMED_STEP]
            for k in range(len(total)):
                total[k] += unit * float32(codes[k])
            together += summed_steps[users] * _slowing(sums, row, fields[_SUM])
            users, added, cursors[process] = users + 1, added + fields[_SUM], at + 1
        scale, together = float32(1), together / _slowing(sums, row, added)
        if users > 1:
            scale = scale_sum(curvature, row, summed_steps[:users], together, total)
        _record(out, count, part, row, total, scale)
        out.floats[count, part, _SUM] = added
        count, row = count + 1, _next_row(received, part, cursors)
    out.integers[count, part, _ROW] = -1
    return count + 1


@entry_point
def apply_changes(rows: Rows, merged: Records, part: int) -> None:
    """Adds one part's changes to the rows."""
    for at in range(len(merged.integers)):
        row = merged.integers[at, part, _ROW]
        if row < 0:
            return
        values = rows.table[row]
        codes = merged.codes[at, part]
        unit = merged.floats[at, part, _UNIT]
        for k in range(len(values)):
            values[k] += unit * float32(codes[k])
        if len(rows.sums):
            rows.sums[row] += merged.floats[at, part, _SUM]


@inlined
def _slowing(sums: ndarray, row: int, added: float) -> float:
    """Returns what divides Adagrad's steps, on average, while `added` joins the row's sum.

    A process sees only what it adds itself, and so takes longer steps than one with all the text.
    """
    if not len(sums):
        return float32(1)  # type: ignore[return-value]
    return np.sqrt(sums[row]) + np.sqrt(sums[row] + added) + float32(1e-20)


@inlined
def _next_row(received: Records, part: int, cursors: ndarray) -> int:
    """Returns the lowest row that is left, or -1."""
    lowest = -1
    for process in range(len(cursors)):
        row = received.integers[process, cursors[process], part, _ROW]
        if row >= 0 and (lowest < 0 or row < lowest):
            lowest = row
    return lowest


@inlined
def _largest(values: ndarray) -> float:
    """Returns the largest magnitude. Compared as integers, they are vectorised, and a NaN wins."""
    bits = int32(0)
    for k in range(len(values)):
        bits = max(bits, int32(float32(values[k]).view(int32) & 0x7FFFFFFF))
    return int32(bits).view(float32)  # type: ignore[return-value]


@inlined
def _record(out: Records, at: int, part: int, row: int, change: ndarray, scale: float) -> None:
    """Writes `scale * change` as the row's record, in int8."""
    codes, largest = out.codes[at, part], _largest(change)
    factor = float32(_LARGEST_CODE) / max(largest, float32(1e-30))
    for k in range(len(change)):
        codes[k] = int32(np.rint(change[k] * factor))
    out.integers[at, part, _ROW] = row
    out.floats[at, part, _UNIT] = scale * largest / float32(_LARGEST_CODE)
