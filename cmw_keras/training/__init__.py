"""Optimizers, callbacks, and the loop of `fit`."""

from cmw_keras._lazy import lazy_names

__getattr__, __dir__ = lazy_names(__name__, {})
