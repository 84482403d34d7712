"""Imports Keras without TensorFlow's start-up messages. TF_CPP_MIN_LOG_LEVEL=0 shows them."""

import importlib
import os
import tempfile


def _import_keras() -> None:
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    if os.environ["TF_CPP_MIN_LOG_LEVEL"] == "0":
        return
    # Some messages come before TensorFlow reads its log level, and from C++, past `sys.stderr`.
    with tempfile.TemporaryFile() as messages:
        stderr = os.dup(2)
        os.dup2(messages.fileno(), 2)
        try:
            importlib.import_module("keras")
        except Exception:
            messages.seek(0)
            os.write(stderr, messages.read())
            raise
        finally:
            os.dup2(stderr, 2)
            os.close(stderr)


_import_keras()
