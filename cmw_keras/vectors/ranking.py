"""Picking the highest of many scores."""

from collections.abc import Iterator
from typing import Any

import numpy as np

_SCORES_AT_ONCE = 1 << 24  # 64 MiB
_SAMPLE = 4096


def in_blocks(queries: Any, candidates: int) -> Iterator[Any]:
    """Yields as many queries at a time as keeps their scores small in memory."""
    step = max(_SCORES_AT_ONCE // max(candidates, 1), 1)
    return (queries[first : first + step] for first in range(0, len(queries), step))


def best(scores: np.ndarray, count: int) -> list[int]:
    """The places of the `count` highest scores, best first. Of equal ones, the earlier is first."""
    count = min(count, len(scores))
    if not count:
        return []
    # The best of a sample set a bar that few others pass, which is quicker than a whole partition.
    sample = scores[:: max(len(scores) // max(_SAMPLE, 16 * count), 1)]
    places = np.flatnonzero(scores >= np.partition(sample, -count)[-count])
    passed = scores[places]
    places = places[passed >= np.partition(passed, -count)[-count]]
    return places[np.argsort(-scores[places], kind="stable")[:count]].tolist()
