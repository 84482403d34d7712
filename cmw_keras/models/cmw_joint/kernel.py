"""The character model on CMW's kernel, which gives the graph's gradients to its optimizer."""

from collections.abc import Generator
from functools import partial
from itertools import islice

import numpy as np

from cmw_keras import backend
from cmw_keras.kernels.cmw.arrays import Arrays, summed
from cmw_keras.kernels.cmw.characters import Direction, Words
from cmw_keras.kernels.cmw.workers import Workers
from cmw_keras.models.base import CorpusModel
from cmw_keras.models.cmw.characters import variables_of
from cmw_keras.models.cmw_joint.batches import STEPS, WordBatches
from cmw_keras.training.loop import Logs
from cmw_keras.training.paths import FusedTrainer, cpu_threads, zero_gradients
from cmw_keras.training.state import TrainingState


class SpellingKernelTrainer(FusedTrainer):
    """Takes the graph's steps, on the same batches. Each direction has a thread."""

    def __init__(self, model: CorpusModel, batches: WordBatches) -> None:
        super().__init__(model)
        self.batches, self._workers = batches, Workers(min(2, model.execution.cores))
        self.description = f"fused kernel on {cpu_threads(self._workers.threads)}"
        self._directions = Direction("forward", "next"), Direction("backward", "previous")
        self._variables, self._apply = variables_of(model.layers), backend.optimizer_step(model)
        self._gradients = zero_gradients(model, self._variables)

    def train(self, state: TrainingState) -> Generator[Logs, None, None]:
        for batch in islice(self.batches.epoch(state.index), state.batch, None):
            factors = state.rate_factors(state.batch + np.arange(STEPS) / STEPS).tolist()
            with self._workers.working():
                totals = sum(map(self._step, batch["characters"], factors), np.zeros(2))
            self.add_loss("character", *totals)
            yield self._model.get_metrics_result()

    def _step(self, characters: np.ndarray, factor: float) -> np.ndarray:
        """Returns the summed loss, and the number of its terms."""
        weights = {name: np.array(backend.view(one)) for name, one in self._variables.items()}

        def gradients_of(direction: Direction, spellings: np.ndarray) -> Arrays:
            direction.read(weights, spellings, 1 / 2)  # Both make as many predictions.
            return direction.gradients()

        words = Words.among(characters)
        both = zip(self._directions, (words.forward, words.backward), strict=True)
        parts = self._workers.run(*(partial(gradients_of, *one) for one in both))
        for name, gradient in summed(parts).items():
            self._gradients[name][...] = gradient
        self._apply(list(self._gradients.values()), factor)
        return np.sum([(one.loss, one.count) for one in self._directions], axis=0)
