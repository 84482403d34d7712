"""Noticing that weights have changed, so that what was made from them can be kept until then."""

from collections.abc import Iterable

import numpy as np


def checksums(arrays: Iterable[np.ndarray]) -> list[tuple[int, bytes]]:
    """An exact sum of each array's bits, which takes no longer than reading them."""
    sums = []
    for array in arrays:
        octets = array.reshape(-1).view(np.uint8)
        whole = len(octets) // 8 * 8
        sums.append((int(octets[:whole].view(np.uint64).sum()), octets[whole:].tobytes()))
    return sums
