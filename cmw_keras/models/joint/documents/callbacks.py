"""Keeping the unit vectors ready as `fit` and `evaluate` go on."""

from collections.abc import Mapping
from typing import Any

import keras
import numpy as np

from cmw_keras.models.joint.batches.buffers import BufferedBatches
from cmw_keras.models.joint.documents.store import ShardedStore
from cmw_keras.models.joint.documents.units import Units
from cmw_keras.models.joint.gradient_scales import scale_units
from cmw_keras.training.state import TrainingState


class StartUnits(keras.callbacks.Callback):
    """Starts the unit vectors when the warm-up ends, and the held-out ones before each scoring."""

    def __init__(self, units: Units, trained: BufferedBatches, state: TrainingState) -> None:
        super().__init__()
        self._units, self._state = units, state
        self._corpus, self._held_out = trained.buffers.corpus, trained.held_out

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        units = self._units
        if units.are_started:
            units.note_training(self._corpus, self._held_out)
        elif self._state.index >= units.settings.warmup_epochs:
            units.start(self._corpus, self._held_out)

    def on_test_begin(self, logs: Any = None) -> None:
        if self._held_out and (untrained := self._units.untrained(self._corpus)):
            sentences = untrained[-len(self._held_out) :]
            self._units.set_to_means(self._corpus, sentences, self._units.words.vectors())


class Paging(keras.callbacks.Callback):
    """Swaps shards between batches, and leaves them all on disk after each epoch.

    Args:
        trained, scored: The batches of `fit` and of `evaluate`.
        loads: For the levels whose gradients are scaled, the `load` of `scale_units`.
    """

    def __init__(
        self,
        units: Units,
        trained: BufferedBatches | None,
        scored: BufferedBatches | None,
        state: TrainingState | None,
        loads: Mapping[str, float],
    ) -> None:
        super().__init__()
        assert isinstance(units.store, ShardedStore)
        self._store, self._state = units.store, state
        self._trained, self._scored, self._loads = trained, scored, loads
        self._children = {level: units.layout.children(level) for level in loads}

    def on_train_batch_begin(self, batch: int, logs: Any = None) -> None:
        assert self._trained and self._state
        if rows := self._bring(self._trained, self._state.index, batch, training=True):
            for level, load in self._loads.items():
                children = [self._children[level][part.start : part.stop] for part in rows[level]]
                scale_units(self._store.tables()[f"{level}.table"], np.concatenate(children), load)

    def on_test_batch_begin(self, batch: int, logs: Any = None) -> None:
        # On JAX, `evaluate` holds the weights, and gives them back when a callback reads `model`.
        if self._scored and self.model is not None:
            self._bring(self._scored, 0, batch, training=False)

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        self._store.release()

    def _bring(
        self, batches: BufferedBatches, index: int, batch: int, *, training: bool
    ) -> dict[str, list[range]]:
        """Loads the batch's shard, unless the tables hold it. Returns the rows that it loaded."""
        shard = batches.shard_of(index, batch)
        if shard is None or shard is self._store.held:
            return {}
        rows = {
            level: [range(first + part.start, first + part.stop) for part in shard.runs[level]]
            for level, first in (batches.buffers.first_rows or {}).items()
        }
        self._store.hold(shard, rows, training=training)
        return rows
