"""Bringing each shard's unit vectors into memory as its batches come up."""

from functools import cached_property
from typing import Any

import keras
import numpy as np

from cmw_keras.models.joint.batches import JointBatches
from cmw_keras.models.joint.shards import Shard
from cmw_keras.models.joint.starts import start_in_tables


class Paging(keras.callbacks.Callback):
    """Swaps shards between batches, and leaves them all on disk after each epoch.

    Args:
        trained, scored: The batches of `fit` and of `evaluate`.
        unseen: Whether those scored are held out, so that their units only have start values.
    """

    def __init__(
        self, trained: JointBatches | None, scored: JointBatches | None, *, unseen: bool = False
    ) -> None:
        super().__init__()
        self._trained, self._scored, self._unseen = trained, scored, unseen

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        self._index = max(self.model.assets.epochs_trained, epoch)

    def on_train_batch_begin(self, batch: int, logs: Any = None) -> None:
        if self._trained and (shard := self._missing(self._trained, self._index, batch)):
            runs = self._bring(self._trained, shard, training=True)
            for level, sizes in self._children.items():
                own = [sizes[run.start : run.stop] for run in runs[level]]
                self.model.damp_units(level, np.concatenate(own))

    def on_test_batch_begin(self, batch: int, logs: Any = None) -> None:
        if self._scored and (shard := self._missing(self._scored, 0, batch)):
            self._bring(self._scored, shard, training=False)
            if self._unseen:
                start_in_tables(self.model, self._scored.corpus, shard)

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        self.model.units.release()

    @cached_property
    def _children(self) -> dict[str, np.ndarray]:
        levels = [level for level in self.model.settings.unit_levels if level != "sentence"]
        return {level: self.model.outline.children(level) for level in levels}

    def _missing(self, batches: JointBatches, index: int, batch: int) -> Shard | None:
        """The batch's shard, if it has one that the tables do not hold."""
        shard = batches.shard_of(index, batch)
        return None if shard is self.model.units.held else shard

    def _bring(self, batches: JointBatches, shard: Shard, training: bool) -> dict[str, list[range]]:
        runs = {
            level: [range(first + run.start, first + run.stop) for run in shard.runs[level]]
            for level, first in (batches.first_rows or {}).items()
        }
        self.model.units.hold(shard, runs, training=training)
        return runs
