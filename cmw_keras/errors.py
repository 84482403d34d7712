"""Errors and warnings that a user can mend. The command line prints them without a traceback."""

import inspect
import warnings
from numbers import Integral


class InputError(ValueError):
    """A file, text or option cannot be used. The message names the cause and the remedy."""


class UnknownWordError(KeyError):
    """A word has no vector. The message gives close spellings."""

    def __str__(self) -> str:
        return str(self.args[0])  # KeyError would put the whole message in quotes.


class MissingExtraError(ImportError):
    """An optional dependency is not installed."""

    def __init__(self, purpose: str, extra: str, package: str | None = None) -> None:
        super().__init__(
            f"{purpose} needs the '{extra}' extra. Run: pip install {package or extra}, "
            f'or in the cmw_keras checkout: pip install ".[{extra}]"'
        )


class ProcessLostError(ConnectionError):
    """Training stopped because another process of the run has died, or cannot be reached."""


class DivergedError(FloatingPointError):
    """Training stopped because the loss is no longer finite."""


def check_count(name: str, value: object, least: int = 0, *, optional: bool = False) -> None:
    """Refuses an argument that is no integer of at least `least`, or if `optional`, None."""
    if optional and value is None:
        return
    if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < least:
        raise InputError(f"`{name}` must be an integer, at least {least}. Received: {value!r}.")


def warn(message: str) -> None:
    """Issues a `UserWarning` at the user's own line, however deep in this package or Keras."""
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").split(".")[0] in ("cmw_keras", "keras"):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, stacklevel=level)
