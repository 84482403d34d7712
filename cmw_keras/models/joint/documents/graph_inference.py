"""Inference on the Keras graph, for the contexts and outputs that the kernel lacks."""

import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import islice
from typing import Any

import keras
import numpy as np

from cmw_keras import backend
from cmw_keras.corpus import Passage
from cmw_keras.models.base import CorpusModel
from cmw_keras.models.joint.batches.minibatches import MinibatchMaker, spread
from cmw_keras.models.joint.documents.inference import NOISE_ROWS, Tables, Train
from cmw_keras.models.joint.targets import Targets
from cmw_keras.training.feed import Batch

_WORD_BLOCKS = 4
_STEPS_PER_BATCH = 10


class GraphInference:
    """Trains a small copy of a model, which is kept between calls because compiling takes seconds.

    Args:
        make_copy: Gives an untrained model whose unit tables have so many rows.
    """

    def __init__(self, make_copy: Callable[[int], CorpusModel]) -> None:
        self._make_copy, self._lock = make_copy, threading.Lock()
        self._copy: Any = None

    @contextmanager
    def trainer(
        self, layers: Iterable[keras.Layer], targets: Targets, *, rows: int, epochs: int, seed: int
    ) -> Iterator[Train]:
        """The `train` of `infer_units`, with these layers' weights. One thread has it at a time."""
        backend.check_not_forked()
        with self._lock:
            if self._copy is None or getattr(self._copy.sizes, self._copy.units.levels[0]) < rows:
                self._copy = backend.on_one_device(self._frozen_copy, 2 * max(NOISE_ROWS, rows))
            settings, trained = self._copy.settings, {layer.name: layer for layer in layers}
            for layer in self._copy.layers:
                # In skip-gram a unit makes its own predictions, whatever the words' inputs are.
                unused = layer.name == "word_table" and settings.context == "skipgram"
                if layer.weights and not (unused or layer.trainable):
                    backend.on_one_device(layer.set_weights, trained[layer.name].get_weights())
            maker = MinibatchMaker(
                settings,
                self._copy.contexts(),
                targets,
                np.arange(len(targets.counts), dtype=np.int32),
                groups={level: -(-settings.length(level) // 4) for level in settings.levels},
                noise_rows=dict.fromkeys(settings.levels, NOISE_ROWS),
            )
            yield partial(backend.on_one_device, self._train, maker, epochs, seed)

    def _frozen_copy(self, rows: int) -> CorpusModel:
        copy = self._make_copy(rows)
        for layer in copy.layers:
            if layer.name.startswith("word_") or layer.name.endswith("_context"):
                layer.trainable = False
        for table in copy.units.tables().values():
            table.step_scales.assign(np.arange(table.rows)[:, None] >= NOISE_ROWS)
        copy.compile()
        return copy

    def _train(
        self, maker: MinibatchMaker, epochs: int, seed: int, passage: Passage, tables: Tables
    ) -> Tables:
        units = self._copy.units
        for key, table in units.tables().items():
            table.embeddings.assign(
                np.pad(tables[key], [(0, table.rows - len(tables[key])), (0, 0)])
            )
        steps = self._steps(maker, passage, epochs, seed)
        while batch := list(islice(steps, _STEPS_PER_BATCH)):
            # A short batch is filled with steps at rate 0, so that one compilation serves all.
            batch += [(batch[0][0], np.float32(0))] * (_STEPS_PER_BATCH - len(batch))
            inputs = {name: np.stack([step[name] for step, _ in batch]) for name in batch[0][0]}
            self._copy.train_on_batch(inputs, np.array([factor for _, factor in batch]))
        return {key: units.read(key) for key in tables}

    def _steps(
        self, maker: MinibatchMaker, passage: Passage, epochs: int, seed: int
    ) -> Iterator[tuple[Batch, np.float32]]:
        """Each minibatch, with its factor on the learning rate."""
        random = np.random.default_rng(seed)
        widths = dict.fromkeys(self._copy.settings.levels, 1) | {"word": _WORD_BLOCKS}
        for epoch in range(epochs):
            cut = maker.cut([passage], random)
            steps = max(1, *(-(-len(cut[level]) // width) for level, width in widths.items()))
            numbers = {
                level: spread(random.permutation(len(cut[level])), steps, width)
                for level, width in widths.items()
            }
            arrays = maker.inputs(cut, numbers, random)
            for step in range(steps):
                factor = np.float32(1 - (epoch + step / steps) / epochs)
                yield {name: array[step] for name, array in arrays.items()}, factor
