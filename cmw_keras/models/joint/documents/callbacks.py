"""Keeping the unit vectors ready as `fit` and `evaluate` go on."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import keras
import numpy as np

from cmw_keras.models.joint.batches.buffers import BufferedBatches, Buffers
from cmw_keras.models.joint.batches.shards import Shard
from cmw_keras.models.joint.documents.store import Rows
from cmw_keras.models.joint.gradient_scales import scale_units


class StartUnits(keras.callbacks.Callback):
    """Starts the unit vectors when the warm-up ends, and the held-out ones during each scoring."""

    def __init__(self, buffers: Buffers, held_out: range) -> None:
        super().__init__()
        self._corpus, self._first_rows = buffers.corpus, buffers.first_rows or {}
        self._held_out = held_out
        self._kept: dict[str, Rows] = {}  # what an earlier `fit` trained

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        model = self.model
        epochs = max(model.assets.epochs_trained, epoch)
        if not model.units_started and epochs >= model.settings.warmup_epochs:
            if model.settings.tfidf_start:
                model.start_units(self._corpus, range(self._corpus.num_sentences))
                model.start_words.assign(model.stored("word"))
            model.started.assign(1.0)

    def on_test_begin(self, logs: Any = None) -> None:
        model = self.model
        if self._held_out and model.settings.tfidf_start:
            for level in model.settings.unit_levels:
                own, first = self._corpus.units_of(self._held_out)[level], self._first_rows[level]
                rows, key = slice(first + own.start, first + own.stop), f"{level}.table"
                self._kept[key] = rows.start, model.units.read(key, rows)
            model.start_units(self._corpus, self._held_out)

    def on_test_end(self, logs: Any = None) -> None:
        while self._kept:
            key, rows = self._kept.popitem()
            self.model.units.write(key, [rows])


class Paging(keras.callbacks.Callback):
    """Swaps shards between batches, and leaves them all on disk after each epoch.

    Args:
        trained, scored: The batches of `fit` and of `evaluate`.
        unseen: Whether those scored are held out, so that their units only have start values.
        loads: For the levels whose gradients are scaled, the `load` of `scale_units`.
    """

    def __init__(
        self,
        trained: BufferedBatches | None,
        scored: BufferedBatches | None,
        *,
        unseen: bool = False,
        loads: Mapping[str, float] | None = None,
    ) -> None:
        super().__init__()
        self._trained, self._scored, self._unseen = trained, scored, unseen
        self._loads = loads or {}

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        self._index = max(self.model.assets.epochs_trained, epoch)

    def on_train_batch_begin(self, batch: int, logs: Any = None) -> None:
        if self._trained and (shard := self._missing(self._trained, self._index, batch)):
            runs = self._bring(self._trained.buffers, shard, training=True)
            for level, load in self._loads.items():
                own = [self._children[level][run.start : run.stop] for run in runs[level]]
                scale_units(self.model.table(level), np.concatenate(own), load)

    def on_test_batch_begin(self, batch: int, logs: Any = None) -> None:
        if self._scored and (shard := self._missing(self._scored, 0, batch)):
            model, corpus = self.model, self._scored.buffers.corpus
            self._bring(self._scored.buffers, shard, training=False)
            if self._unseen and model.settings.tfidf_start:
                model.tfidf_start(corpus).write_in_memory(model.units, corpus, shard)

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        self.model.units.release()

    @cached_property
    def _children(self) -> dict[str, np.ndarray]:
        return {level: self.model.outline.children(level) for level in self._loads}

    def _missing(self, batches: BufferedBatches, index: int, batch: int) -> Shard | None:
        """The batch's shard, if it has one that the tables do not hold."""
        shard = batches.shard_of(index, batch)
        return None if shard is self.model.units.held else shard

    def _bring(self, buffers: Buffers, shard: Shard, training: bool) -> dict[str, list[range]]:
        runs = {
            level: [range(first + run.start, first + run.stop) for run in shard.runs[level]]
            for level, first in (buffers.first_rows or {}).items()
        }
        self.model.units.hold(shard, runs, training=training)
        return runs
