"""The kernel's `entry_point`, whose cache here also follows this package's files."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

from cmw_keras.kernel import compiling

_SOURCES = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))


def entry_point(function: Callable[..., Any]) -> Any:
    function.__qualname__ += f"_{hashlib.sha256(_SOURCES).hexdigest()[:12]}"
    return compiling.entry_point(function)
