"""The errors that a user can mend. The command line prints these without a traceback."""


class InputError(ValueError):
    """A file, text or option cannot be used. The message names the cause and the remedy."""


class MissingExtraError(ImportError):
    """An optional dependency is not installed."""

    def __init__(self, purpose: str, extra: str) -> None:
        super().__init__(
            f"{purpose} needs the '{extra}' extra. Run: pip install {extra}, "
            f'or in the cmw_keras checkout: pip install ".[{extra}]"'
        )


class DivergedError(FloatingPointError):
    """Training stopped because the loss is no longer finite."""
