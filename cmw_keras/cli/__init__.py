"""The `cmw-keras` command: a thin shell over the library's calls."""

from cmw_keras.cli.app import main

__all__ = ["main"]
