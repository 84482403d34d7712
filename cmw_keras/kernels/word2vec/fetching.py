"""Prefetching. The next block's rows come from memory, one at a time, while this one computes."""

from typing import NamedTuple

from numpy import ndarray

from cmw_keras.kernels.compiling import inlined
from cmw_keras.kernels.intrinsics import prefetch

_LINE = 16  # the floats in a cache line


class Upcoming(NamedTuple):
    """Rows to fetch: those from `rows[span[0]]` up to `rows[span[1]]`."""

    rows: ndarray
    span: ndarray


@inlined
def fetch_next(upcoming: Upcoming, table: ndarray) -> None:
    if upcoming.span[0] < upcoming.span[1]:
        row = upcoming.rows[upcoming.span[0]]
        for column in range(0, table.shape[1], _LINE):
            prefetch(table, row, column)
        upcoming.span[0] += 1
