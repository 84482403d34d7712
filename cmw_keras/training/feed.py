"""Carries a family's batches into Keras's `fit` and `evaluate`."""

from collections.abc import Iterator, Mapping
from itertools import islice, repeat
from typing import Any, NamedTuple, Protocol

import keras
import numpy as np

from cmw_keras import backend

Batch = dict[str, np.ndarray]


class Position(NamedTuple):
    """The next batch to train on."""

    epoch: int
    batch: int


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
        model: Says how its devices, if it has several, share a batch.
        limit: Cuts each epoch short after this many batches.
        first_index: The index for the first epoch. A model passes the number of epochs that it
            has trained, so that a second `fit` does not replay the first one's order.
        falling_over: The rate falls linearly to zero over this many epochs. None holds it.
        rising_over: A falling rate first rises over this many packs of the epoch with index 0,
            or over a quarter of that epoch if that is less.
        skip: How many batches of the first epoch were trained on before.
    """

    def __init__(
        self,
        batches: Batches,
        model: Any,
        *,
        limit: int | None = None,
        first_index: int = 0,
        falling_over: int | None = None,
        rising_over: int = 0,
        skip: int = 0,
    ) -> None:
        super().__init__()
        self.count = min(batches.count, limit or batches.count)
        self.words = batches.words * self.count // batches.count
        self._batches, self._index, self._falling_over = batches, first_index, falling_over
        self._epoch, self.skip, self._rising_over = 0, skip, rising_over
        self._replicas = backend.replicas(model)
        self._splits = {name: model.split_of(name) for name in batches.signature}

    def dataset(self) -> Any:
        signature = {
            name: (self._splits[name].shape(shape, self._replicas), dtype)
            for name, (shape, dtype) in self._batches.signature.items()
        }
        return backend.dataset(self._generate, self.count, signature)

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        self._epoch, self._index = epoch, max(self._index, epoch)

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        self._index, self.skip = self._index + 1, 0

    def _generate(self) -> Iterator[tuple[Batch, np.ndarray]]:
        epoch, skip = self._epoch, self.skip
        rising_over = self._rising_over if self._index == 0 else 0
        for number, batch in islice(enumerate(self._batches.epoch(self._index)), skip, self.count):
            packs = len(next(iter(batch.values())))
            factors = np.ones(packs)
            if self._falling_over:
                done = epoch + (number + np.arange(packs) / packs) / self.count
                factors -= done / self._falling_over
                if rising := min(rising_over, self.count * packs // 4):
                    factors *= np.minimum(1, (number * packs + np.arange(packs) + 1) / rising)
            if self._replicas > 1:
                batch = {k: self._splits[k].apply(v, self._replicas) for k, v in batch.items()}
                factors = np.resize(factors, len(next(iter(batch.values()))))
            yield (item := (batch, factors.astype("float32")))
        # The dataset has promised `count`, and may read ahead. `FitCallbacks` stops before these.
        yield from repeat(item, skip)


class FitCallbacks(keras.callbacks.CallbackList):
    """Numbers a resumed epoch's batches from where it stopped, and ends it on time."""

    def __init__(self, feed: Feed, callbacks: list[Any], *, model: Any, **params: Any) -> None:
        super().__init__(
            [feed, *callbacks], True, model=model, verbose=0, steps=feed.count, **params
        )
        self._feed = feed

    def on_train_batch_begin(self, batch: int, logs: Any = None) -> None:
        if batch + self._feed.skip >= self._feed.count:
            raise StopIteration  # Keras takes it for the end of the data.
        super().on_train_batch_begin(batch + self._feed.skip, logs)

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        super().on_train_batch_end(batch + self._feed.skip, logs)
