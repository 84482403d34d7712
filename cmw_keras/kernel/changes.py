"""The changes that a process has made to the table, in a form to send, and how several are merged.

The rows are dealt into parts, `_RUN` at a time, so that threads and processes can divide the work.
A part's changes are one record for each changed row, in order, and then a record for row -1.
"""

from typing import NamedTuple, Self

import numpy as np
from numpy import float32, int32, ndarray

from cmw_keras.kernel.compiling import entry_point, inlined
from cmw_keras.kernel.curvature import Curvature, scale_sum

_RUN = 16
# A record is the change of each column as an int8, and then these 32-bit fields: the row, what
# multiplies the int8 values, the change of Adagrad's sum, and the row's progress.
_ROW, _UNIT, _SUM, _PROGRESS = _FIELDS = -4, -3, -2, -1
_LARGEST_CODE = 127


class Records(NamedTuple):
    """Three views of one array of records, `[..., records, fields]`."""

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


def part_shape(rows: int, width: int, parts: int) -> tuple[int, int]:
    """The int32 array that can hold a part's records, if all its rows change."""
    return -(-rows // (_RUN * parts)) * _RUN + 1, -(-width // 4) + len(_FIELDS)


@entry_point
def take_changes(
    now: Rows, before: Rows, progress: ndarray, part: int, parts: int, out: Records, change: ndarray
) -> int:
    """Records the changes of a part's rows that have any `progress`, and undoes them.

    Returns the number of records. `change` is scratch for one row.
    """
    count = 0
    for first in range(part * _RUN, len(progress), parts * _RUN):
        for row in range(first, min(first + _RUN, len(progress))):
            if progress[row] == 0:
                continue
            new, old, added = now.table[row], before.table[row], float32(0)
            for k in range(len(change)):
                change[k] = new[k] - old[k]
            for k in range(len(change)):
                new[k] = old[k]
            if len(now.sums):
                added, now.sums[row] = now.sums[row] - before.sums[row], before.sums[row]
            _record(out, count, row, change, float32(1))
            out.floats[count, _SUM], out.floats[count, _PROGRESS] = added, progress[row]
            count += 1
    out.integers[count, _ROW] = -1
    return count + 1


@entry_point
def merge_changes(
    received: Records,
    part: int,
    curvature: Curvature,
    out: Records,
    total: ndarray,
    cursors: ndarray,
    progress: ndarray,
) -> int:
    """Merges one part of `[processes, parts, records, fields]`. Returns the number of records.

    The last three are scratch: one row, and a zero and a float for each process.
    """
    count, row = 0, _next_row(received, part, cursors)
    while row >= 0:
        users, added = 0, float32(0)
        for k in range(len(total)):
            total[k] = 0
        for process in range(len(cursors)):
            at = cursors[process]
            if received.integers[process, part, at, _ROW] != row:
                continue
            codes, fields = received.codes[process, part, at], received.floats[process, part, at]
            unit, progress[users] = fields[_UNIT], fields[_PROGRESS]
            for k in range(len(total)):
                total[k] += unit * float32(codes[k])
            users, added, cursors[process] = users + 1, added + fields[_SUM], at + 1
        scale = scale_sum(curvature, row, progress[:users], total) if users > 1 else float32(1)
        _record(out, count, row, total, scale)
        out.floats[count, _SUM] = added
        count, row = count + 1, _next_row(received, part, cursors)
    out.integers[count, _ROW] = -1
    return count + 1


@entry_point
def apply_changes(rows: Rows, merged: Records) -> None:
    for at in range(len(merged.integers)):
        row = merged.integers[at, _ROW]
        if row < 0:
            return
        values, codes, unit = rows.table[row], merged.codes[at], merged.floats[at, _UNIT]
        for k in range(len(values)):
            values[k] += unit * float32(codes[k])
        if len(rows.sums):
            rows.sums[row] += merged.floats[at, _SUM]


@inlined
def _next_row(received: Records, part: int, cursors: ndarray) -> int:
    """The lowest row that is left, or -1."""
    lowest = -1
    for process in range(len(cursors)):
        row = received.integers[process, part, cursors[process], _ROW]
        if row >= 0 and (lowest < 0 or row < lowest):
            lowest = row
    return lowest


@inlined
def _largest(values: ndarray) -> float:
    """The largest magnitude. Compared as integers, they are vectorised, and a NaN wins."""
    bits = int32(0)
    for k in range(len(values)):
        bits = max(bits, int32(float32(values[k]).view(int32) & 0x7FFFFFFF))
    return int32(bits).view(float32)  # type: ignore[return-value]


@inlined
def _record(out: Records, at: int, row: int, change: ndarray, scale: float) -> None:
    codes, largest = out.codes[at], _largest(change)
    factor = float32(_LARGEST_CODE) / max(largest, float32(1e-30))
    for k in range(len(change)):
        codes[k] = int32(np.rint(change[k] * factor))
    out.integers[at, _ROW], out.floats[at, _UNIT] = row, scale * largest / float32(_LARGEST_CODE)
