"""The errors that a user can mend. The command line prints these without a traceback."""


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
