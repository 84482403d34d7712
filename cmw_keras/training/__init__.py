"""Optimizers, callbacks, and the feed that carries batches into `fit`."""
