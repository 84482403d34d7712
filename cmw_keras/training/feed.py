"""Carries a family's batches into Keras's `fit` and `evaluate`."""

from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any, Protocol

import keras
import numpy as np

from cmw_keras import backend

Batch = dict[str, np.ndarray]


class Batches(Protocol):
    """A corpus as a model's inputs. Every array has a leading axis of self-contained packs."""

    count: int
    """Batches in an epoch; the same for every epoch."""

    words: int
    """Corpus tokens that an epoch covers, for progress."""

    signature: Mapping[str, tuple[backend.Shape, str]]
    """Each input's shape and dtype, with None where a size varies between batches."""

    def epoch(self, index: int) -> Iterator[Batch]:
        """Exactly `count` batches, which depend only on the seed and `index`."""
        ...


class Feed(keras.callbacks.Callback):
    """Serves the current epoch's batches, and the factor on the learning rate for each pack.

    Args:
        batches: The data.
        limit: Cuts each epoch short after this many batches.
        first_index: The index for the first epoch. A model passes the number of epochs that it
            has trained, so that a second `fit` does not replay the first one's order.
        falling_over: The rate falls linearly to zero over this many epochs. None holds it.
    """

    def __init__(
        self,
        batches: Batches,
        *,
        limit: int | None = None,
        first_index: int = 0,
        falling_over: int | None = None,
    ) -> None:
        super().__init__()
        self.count = min(batches.count, limit or batches.count)
        self.words = batches.words * self.count // batches.count
        self._batches, self._index, self._falling_over = batches, first_index, falling_over
        self._epoch = 0

    def dataset(self) -> Any:
        return backend.dataset(self._generate, self.count, self._batches.signature)

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        self._epoch, self._index = epoch, max(self._index, epoch)

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        self._index += 1

    def _generate(self) -> Iterator[tuple[Batch, np.ndarray]]:
        for number, batch in enumerate(islice(self._batches.epoch(self._index), self.count)):
            packs = len(next(iter(batch.values())))
            factors = np.ones(packs)
            if self._falling_over:
                done = self._epoch + (number + np.arange(packs) / packs) / self.count
                factors -= done / self._falling_over
            yield batch, factors.astype("float32")
