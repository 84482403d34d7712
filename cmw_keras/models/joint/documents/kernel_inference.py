"""Inference on the fused kernel."""

from collections.abc import Mapping

import numpy as np

from cmw_keras.corpus import Passage
from cmw_keras.kernel.engine import Kernel
from cmw_keras.kernel.levels import Weights, aligned_zeros
from cmw_keras.kernel.sampling import Groups, Sampler
from cmw_keras.models.joint.batches.kernel import groups_of, shuffled
from cmw_keras.models.joint.documents.inference import NOISE_ROWS, Tables
from cmw_keras.models.joint.fused.levels import make_levels, step_limit, word_sampler
from cmw_keras.models.joint.settings import JointSettings
from cmw_keras.models.joint.targets import Targets
from cmw_keras.training.shared_table import stack_rows


class KernelInference:
    """The `train` of `infer_units`. It has a table of its own, so calls share nothing.

    Args:
        words: The values of the word level's tables, by key. Skip-gram needs no `word.table`.
        unit_rows: The rows of each unit table, for the longest text.
    """

    def __init__(
        self,
        settings: JointSettings,
        targets: Targets,
        words: Tables,
        unit_rows: Mapping[str, int],
        *,
        epochs: int,
        seed: int,
    ) -> None:
        self._levels, self._epochs, self._seed = settings.levels, epochs, seed
        self._rate = settings.learning_rate or settings.default_rate()
        rows = {key: len(values) for key, values in words.items()} | dict(unit_rows)
        self._first_rows, total = stack_rows(rows)
        self._table = aligned_zeros(total, words["word.targets"].shape[1])
        self._put(words)
        frozen = np.ones(total, bool)
        for key, count in unit_rows.items():
            frozen[self._first_rows[key] + NOISE_ROWS : self._first_rows[key] + count] = False
        # In skip-gram a unit makes its own predictions, so the words' inputs are never read.
        rows = {"word.table": rows["word.targets"]} | rows
        levels = make_levels(settings, targets, rows, {"word.table": 0} | self._first_rows)
        levels["word"] = levels["word"]._replace(sibling_queries=False)
        weights = Weights(self._table, np.empty(0, np.float32), 0.0, step_limit(settings), frozen)
        self._kernel = Kernel(weights, levels)
        self._words = word_sampler(targets, np.arange(len(targets.counts)))

    def __call__(self, passage: Passage, tables: Tables) -> Tables:
        self._put(tables)
        random, all_groups = np.random.default_rng(self._seed), groups_of([passage], self._levels)
        # The levels take turns each epoch. One level alone can take all its epochs in one call.
        turns = self._epochs if len(all_groups) > 1 else 1
        for turn in range(turns):
            rates = self._rate * (1 - turn / turns), self._rate * (1 - (turn + 1) / turns)
            for level, groups in all_groups.items():
                epochs = [shuffled(groups, random)[1:] for _ in range(self._epochs // turns)]
                repeated = Groups(groups.ids, *map(np.concatenate, zip(*epochs, strict=True)))
                sampler = self._words if level == "word" else Sampler(NOISE_ROWS)
                self._kernel.train(level, sampler, repeated, rates, random)
        return {key: self._table[self._first_rows[key] :] for key in tables}

    def _put(self, tables: Tables) -> None:
        for key, values in tables.items():
            self._table[self._first_rows[key] :][: len(values)] = values
