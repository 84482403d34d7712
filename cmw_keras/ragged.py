"""Ragged arrays: rows of different lengths, stored end to end with the offset of each."""

import numpy as np
from numpy.typing import ArrayLike


def offsets_of(lengths: ArrayLike) -> np.ndarray:
    """Where each row starts, and then the total: `[2, 3]` gives `[0, 2, 5]`."""
    return np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])


def ranges(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """`arange(start, start + length)` for each row, joined."""
    return _ranges(starts, lengths, offsets_of(lengths))


def gather(
    values: np.ndarray, offsets: np.ndarray, rows: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The values of the chosen `rows`, and where each row starts among those."""
    starts = offsets.take(rows)
    lengths = offsets[1:].take(rows) - starts
    gathered = offsets_of(lengths)
    return values[_ranges(starts, lengths, gathered)], gathered


def _ranges(starts: np.ndarray, lengths: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    return np.repeat(starts - offsets[:-1], lengths) + np.arange(offsets[-1])
