"""Errors and warnings that a user can mend. The command line prints them without a traceback."""

import inspect
import warnings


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


def warn(message: str) -> None:
    """Issues a `UserWarning` at the user's own line, however deep in this package or Keras."""
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").split(".")[0] in ("cmw_keras", "keras"):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, stacklevel=level)
