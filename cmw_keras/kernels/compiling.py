"""The decorators that compile the kernels, and their options."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numba
from llvmlite import binding
from numba.core.registry import CPUDispatcher

from cmw_keras.kernels.background import compile_in_background
from cmw_keras.kernels.caching import CheckedCache
from cmw_keras.kernels.linking import LinkedOnly

# Numba's annotations lack the options and the settings that are used here.
_njit: Any = numba.njit
_config: Any = numba.config

_FEATURES = _config.CPU_FEATURES
if _FEATURES is None:
    _FEATURES = binding.get_host_cpu_features().flatten()
# The floats in one vector register. They change only the speed and rounding.
LANES = 16 if "+avx512f" in _FEATURES else 8

_OPTIONS = {
    "nogil": True,
    "error_model": "numpy",
    # Sums may be reordered, but a NaN must still reach the loss.
    "fastmath": {"reassoc", "contract", "nsz", "arcp"},
    # Nothing here allocates, and counting references to arrays would cost more than the maths.
    "_nrt": False,
}
_INNER = _OPTIONS | {
    "no_cpython_wrapper": True,
    "no_cfunc_wrapper": True,
    "pipeline_class": LinkedOnly,
}

# For functions that only compiled code may call.
compiled: Callable[..., Any] = _njit(**_INNER)
inlined: Callable[..., Any] = _njit(forceinline=True, **_INNER)


class _EntryPoint(CPUDispatcher):
    """What `numba.njit` makes of a function, with a checked cache and a background compiler."""

    def enable_caching(self) -> None:
        self._cache: Any = CheckedCache(self.py_func)

    def compile(self, signature: Any) -> Any:
        return compile_in_background(partial(super().compile, signature))


def entry_point(function: Callable[..., Any]) -> Any:
    """Compiles a function for Python to call, and keeps its machine code on disk if it can."""
    # Numba would notice a change to this function's file, but not to those that it calls.
    folders = {Path(file).parent for file in (__file__, function.__code__.co_filename)}
    files = sorted(path for folder in folders for path in folder.glob("*.py"))
    sources = b"".join(path.read_bytes() for path in files)
    digest = hashlib.sha256(sources + str(_config.BOUNDSCHECK).encode()).hexdigest()
    function.__qualname__ += f"_{digest[:12]}"
    options = _OPTIONS | {"nopython": True, "no_cfunc_wrapper": True}
    dispatcher = _EntryPoint(function, targetoptions=options)
    with suppress(RuntimeError):  # Neither the package's folder nor the user's cache is writable.
        dispatcher.enable_caching()
    return dispatcher
