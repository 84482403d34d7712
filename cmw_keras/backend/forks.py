"""A forked process has none of the backend's threads, and a graph would wait for them forever."""

import os

from cmw_keras.errors import InputError

_first_process: int | None = None


def note_process() -> None:
    """Called when a model is made, which starts the backend."""
    global _first_process
    _first_process = _first_process or os.getpid()


def check_not_forked() -> None:
    if _first_process not in (None, os.getpid()):
        raise InputError(
            "This call runs a Keras graph, which would hang in a forked process. Use threads, or "
            'multiprocessing.get_context("spawn"). word_vectors() and text_encoder() work here.'
        )
