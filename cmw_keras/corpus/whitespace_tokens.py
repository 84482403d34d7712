"""Numbering whitespace tokens, the items of `str.split`, without making a string of each.

A dictionary of them all is far larger than the processor's caches, and Python waits for each
look-up in turn. So a direct-mapped cache of short ones stands before it, which NumPy reads in bulk.
"""

from collections.abc import Sequence

import numpy as np

from cmw_keras.corpus.chunks import last_keys, numbering
from cmw_keras.ragged import offsets_of, ranges

_CACHE_BITS = 20
_KEY_BYTES = 16
# For each length of a token, the bits that it fills in the two halves of its key.
_MASKS = (np.tri(_KEY_BYTES + 1, _KEY_BYTES, -1, np.uint8) * 255).view(np.uint64).T.copy()
_MULTIPLIERS = np.array([0x9E3779B97F4A7C15, 0xC2B2AE3D27D4EB4F], np.uint64)

_SPACES = [one for one in map(chr, range(0x3001)) if one.isspace()]  # those of `str.split`
_IS_SPACE = bytes(code < 0x80 and chr(code).isspace() for code in range(256))


class WhitespaceTokenNumbers:
    """Gives each distinct whitespace token a number.

    Attributes:
        strings: The token of each number.
    """

    def __init__(self) -> None:
        self.strings: list[str] = []
        self._numbers = numbering()
        self._cache = np.zeros((1 << _CACHE_BITS, 3), np.uint64)  # a key's halves, and its number

    def __call__(self, texts: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
        """The number of each item of `" ".join(texts).split()`, and the texts' offsets in those."""
        data, text_offsets = _encoded(texts)
        edges = np.flatnonzero(np.diff(np.frombuffer(data.translate(_IS_SPACE), bool))) + 1
        starts, stops = edges[0::2], edges[1::2]
        lengths = stops - starts
        low, high = _keys(data, starts, np.minimum(lengths, _KEY_BYTES))
        mixed = (low ^ high * _MULTIPLIERS[1]) * _MULTIPLIERS[0]
        cache_rows = (mixed >> np.uint64(64 - _CACHE_BITS)).view(np.int64)
        cached = self._cache.take(cache_rows, axis=0)
        numbers = cached[:, 2].astype(np.int32)

        too_long = lengths >= _KEY_BYTES  # So a key with no padding is never trusted.
        missed = np.flatnonzero((cached[:, 0] != low) | (cached[:, 1] != high) | too_long)
        strings = _decoded(data, starts[missed], lengths[missed])
        found = np.fromiter(map(self._numbers.__getitem__, strings), np.uint64, len(missed))
        numbers[missed] = found
        self._cache[cache_rows[missed]] = np.column_stack([low[missed], high[missed], found])
        self.strings += last_keys(self._numbers, len(self._numbers) - len(self.strings))
        return numbers, np.searchsorted(starts, text_offsets)


def _encoded(texts: Sequence[str]) -> tuple[bytes, np.ndarray]:
    """The texts in UTF-8 with only ASCII spaces, of which some are around each, and offsets."""
    encoded = [text.encode(errors="surrogatepass") for text in texts]
    data = b" ".join([b"", *encoded, b" " * _KEY_BYTES])
    wide = "".join(text for text in texts if not text.isascii())
    for space in _SPACES:
        if not space.isascii() and space in wide:
            data = data.replace(space.encode(), b" " * len(space.encode()))
    return data, offsets_of(np.fromiter(map(len, encoded), np.int64, len(encoded)) + 1)


def _decoded(data: bytes, starts: np.ndarray, lengths: np.ndarray) -> list[str]:
    places = ranges(starts, lengths + 1)  # Each token keeps a space.
    return np.frombuffer(data, np.uint8)[places].tobytes().decode(errors="surrogatepass").split()


def _keys(data: bytes, starts: np.ndarray, lengths: np.ndarray) -> list[np.ndarray]:
    """Each token's bytes, inverted and padded with zeros. UTF-8 has no 0xFF, so none is 0."""
    eight_bytes = np.ndarray((len(data) - 7,), np.uint64, data, strides=(1,))
    return [~eight_bytes[starts + 8 * half] & _MASKS[half].take(lengths) for half in (0, 1)]
