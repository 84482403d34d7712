"""Inference on the fused kernel."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np

from cmw_keras.corpus import Passage
from cmw_keras.kernels.memory import aligned_zeros
from cmw_keras.kernels.word2vec.engine import Kernel
from cmw_keras.kernels.word2vec.levels import Parameters
from cmw_keras.kernels.word2vec.sampling import Groups, Sampler
from cmw_keras.models.exporting import digest
from cmw_keras.models.joint.batches.kernel import groups_of, shuffled
from cmw_keras.models.joint.documents.inference import NOISE_ROWS, Tables, Train
from cmw_keras.models.joint.levels import make_levels, step_limit, word_sampler
from cmw_keras.models.joint.settings import JointSettings
from cmw_keras.models.joint.targets import Targets
from cmw_keras.training.shared_table import stack_rows


class KernelInference:
    """Trains a copy of a model's tables, which is kept between calls until the model changes."""

    def __init__(self) -> None:
        self._idle: list[tuple[Any, _FrozenCopy]] = []  # at most one, and what it was made from

    @contextmanager
    def trainer(
        self,
        settings: JointSettings,
        targets: Targets,
        words: Tables,
        unit_keys: Iterable[str],
        *,
        rows: int,
        epochs: int,
        seed: int,
    ) -> Iterator[Train]:
        """The `train` of `infer_units`. A thread that finds the copy in use makes another.

        Args:
            words: The values of the word level's tables, by key.
            rows: The rows that the longest text needs in each unit table.
        """
        if settings.context == "skipgram":  # A unit makes its own predictions, without the words'.
            words = {key: words[key] for key in words if key not in ("word.table", "word.subwords")}
        source = [settings, targets, digest(words.values())]
        try:
            made_from, copy = self._idle.pop()
        except IndexError:
            made_from, copy = None, None
        if copy is None or made_from != source or copy.unit_rows < rows:
            copy = None  # which frees its table before another is made
            copy = _FrozenCopy(settings, targets, words, unit_keys, 2 * max(rows, NOISE_ROWS))
        yield partial(copy.train, epochs, seed)
        self._idle = [(source, copy)]


class _FrozenCopy:
    """A kernel with a table of its own, in which only the rows of a new text's units change."""

    def __init__(
        self,
        settings: JointSettings,
        targets: Targets,
        words: Tables,
        unit_keys: Iterable[str],
        unit_rows: int,
    ) -> None:
        self._levels, self.unit_rows = settings.levels, unit_rows
        units = dict.fromkeys(unit_keys, unit_rows)
        self._rate = settings.learning_rate or settings.default_rate()
        rows = {key: len(values) for key, values in words.items()} | units
        self._first_rows, total = stack_rows(rows)
        self._table = aligned_zeros(total, words["word.targets"].shape[1])
        self._put(words)
        frozen = np.ones(total, bool)
        for key, count in units.items():
            frozen[self._first_rows[key] + NOISE_ROWS : self._first_rows[key] + count] = False
        # Skip-gram has no `word.table` here, and never reads the rows that stand in for it.
        rows = {"word.table": rows["word.targets"]} | rows
        levels = make_levels(settings, targets, rows, {"word.table": 0} | self._first_rows)
        levels["word"] = levels["word"]._replace(siblings_predict=False)
        weights = Parameters(
            self._table, np.empty(0, np.float32), 0.0, step_limit(settings), frozen
        )
        self._kernel = Kernel(weights, levels)
        self._words = word_sampler(targets, np.arange(len(targets.counts)))

    def train(self, epochs: int, seed: int, passage: Passage, tables: Tables) -> Tables:
        self._put(tables)
        random, all_groups = np.random.default_rng(seed), groups_of([passage], self._levels)
        # The levels take turns each epoch. One level alone can take all its epochs in one call.
        turns = epochs if len(all_groups) > 1 else 1
        for turn in range(turns):
            rates = self._rate * (1 - turn / turns), self._rate * (1 - (turn + 1) / turns)
            for level, groups in all_groups.items():
                orders = [shuffled(groups, random)[1:] for _ in range(epochs // turns)]
                repeated = Groups(groups.ids, *map(np.concatenate, zip(*orders, strict=True)))
                sampler = self._words if level == "word" else Sampler(NOISE_ROWS)
                self._kernel.train(level, sampler, repeated, rates, random)
        return {key: self._table[self._first_rows[key] :] for key in tables}

    def _put(self, tables: Tables) -> None:
        for key, values in tables.items():
            self._table[self._first_rows[key] :][: len(values)] = values
