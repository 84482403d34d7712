"""Numba's cache of machine code, made safe against damaged files and a full disk.

Numba trusts what it reads, and lets any error in reading or writing end the call.
"""

import hashlib
import pickle
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from numba.core import caching, serialize


class CheckedCache(caching.FunctionCache):
    """One function's cache. What it cannot read is compiled again, and then written if possible."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._cache_file: Any = _CheckedFiles(self._cache_file)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(OSError):  # The code is in memory, so only the next process loses by it.
            super().save_overload(signature, compiled)


class _CheckedFiles:
    """Wraps Numba's index (.nbi) and data files (.nbc), and stores a checksum with each entry.

    Garbled machine code would still unpickle, and then crash the process or compute nonsense.
    """

    def __init__(self, files: Any) -> None:
        self._files = files

    def load(self, key: Any) -> Any:
        """Returns what was saved under the key, or None if that is missing or damaged."""
        with suppress(Exception):  # Unpickling damaged bytes can raise anything.
            checksum, content = self._files.load(key)
            if checksum == hashlib.sha256(content).digest():
                saved_key, data = pickle.loads(content)
                # Numba writes the index first, so after a failure it may name another key's file.
                if saved_key == key:
                    return data
        return None

    def save(self, key: Any, data: Any) -> None:
        """Saves the data under the key, and starts a new index if the old one is damaged."""
        content = serialize.dumps((key, data))
        entry = hashlib.sha256(content).digest(), content
        try:
            self._files.save(key, entry)
        except OSError:
            raise  # The disk is at fault, and the index's other entries are still good.
        except Exception:
            self.flush()
            self._files.save(key, entry)

    def flush(self) -> None:
        """Empties the index."""
        self._files.flush()
