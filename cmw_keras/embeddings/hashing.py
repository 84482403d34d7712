"""A sparse random vector for any string, from its hash. Saved models rely on every detail."""

import zlib
from collections.abc import Sequence

import numpy as np

NONZEROS = 4  # With one, a single collision would pass for a match.

WORD, PREFIX = 0, 1  # The CRC's starting value, so that a word differs from the same prefix.


def hashes(strings: Sequence[str], kind: int) -> np.ndarray:
    each = (zlib.crc32(string.encode(errors="surrogatepass"), kind) for string in strings)
    return np.fromiter(each, np.uint64, len(strings))


def signed_columns(codes: np.ndarray, width: int) -> tuple[np.ndarray, np.ndarray]:
    """Where each hash's vector is not zero, and its value there: both `[codes, NONZEROS]`."""
    # SplitMix64's mixing function: a CRC alone is linear, so similar strings would collide alike.
    bits = codes[:, None] * np.uint64(NONZEROS) + np.arange(NONZEROS, dtype=np.uint64)
    for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB):
        bits = (bits ^ (bits >> np.uint64(shift))) * np.uint64(factor)
    bits ^= bits >> np.uint64(31)
    columns = (bits >> np.uint64(1)) % np.uint64(width)
    return columns.astype(np.int32), 1 - 2 * (bits & np.uint64(1)).astype(np.float32)
