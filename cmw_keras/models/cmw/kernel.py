"""The kernel behind `fit`: it gives the graph's gradients, and the optimizer applies them."""

import math
from collections import deque
from collections.abc import Callable, Generator
from dataclasses import dataclass
from itertools import islice

import numpy as np

from cmw_keras import backend
from cmw_keras.kernels.cmw.arrays import Arrays
from cmw_keras.kernels.cmw.softmax import SOFTMAX
from cmw_keras.kernels.cmw.step import Losses, TrainingStep
from cmw_keras.kernels.cmw.workers import Workers
from cmw_keras.models.base import CorpusModel
from cmw_keras.models.cmw.batches import TripleBatches
from cmw_keras.models.cmw.graph import Network
from cmw_keras.models.cmw.triples import Triples
from cmw_keras.models.cmw.warm_start import make_distillation
from cmw_keras.training.loop import Logs
from cmw_keras.training.paths import (
    OPTIMIZER_OPTIONS,
    FusedTrainer,
    cpu_threads,
    why_no_kernel,
    zero_gradients,
)
from cmw_keras.training.state import TrainingState

# Starting the threads and reporting the losses take time, so a batch has several passes.
BATCH_STEPS, LEAST_BATCHES = 16, 16


def why_not(model: CorpusModel, network: Network) -> str | None:
    """The first reason that the kernel would not do what this compiled model's graph does."""
    settings = model.settings
    if settings.sampled or settings.packs > 1:
        return "for CMW it has the full softmax and one pack a step"
    if any(layer.compute_dtype != "float32" for layer in model.layers):
        return "it computes in float32"
    fixed = ("mean", "variance", "vectors", "steps")
    weights = [one for one in network.variables().values() if one.name not in fixed]
    return why_no_kernel(model, weights, options=OPTIMIZER_OPTIONS)


@dataclass
class _Batches:
    count: int
    words: int
    triples: Triples


class CMWKernelTrainer(FusedTrainer):
    """`single_steps` makes each batch one pass, as on the graph."""

    def __init__(
        self,
        model: CorpusModel,
        network: Network,
        minibatches: TripleBatches,
        *,
        single_steps: bool,
    ) -> None:
        super().__init__(model)
        self._minibatches = minibatches
        steps = 1 if single_steps else min(BATCH_STEPS, minibatches.count // LEAST_BATCHES)
        self._batch_steps = max(1, steps)
        count = math.ceil(minibatches.count / self._batch_steps)
        self.batches = _Batches(count, minibatches.words, minibatches.triples)
        self._workers = Workers(model.execution.cores)
        self.description = f"fused kernel on {cpu_threads(self._workers.threads)}"
        self._step = TrainingStep(
            model.part_losses.weights,
            model.settings.cut_threshold,
            self._workers,
            make_distillation(self._workers),
        )

        self._variables, self._apply = network.variables(), backend.optimizer_step(model)
        self._gradients = zero_gradients(model, self._variables)

    def train(self, state: TrainingState) -> Generator[Logs, None, None]:
        model, first = self._model, state.batch * self._batch_steps
        steps = min(self._minibatches.count, state.batches * self._batch_steps)
        coming = islice(self._minibatches.epoch(state.index), first, steps)
        ready = deque(islice(coming, 1))
        for start in range(first, steps, self._batch_steps):
            numbers = np.arange(start, min(start + self._batch_steps, steps))
            factors = state.rate_factors(numbers * state.batches / steps)
            totals = {part: np.zeros(2) for part in model.part_losses.weights}
            with self._workers.working():
                for factor in factors.tolist():
                    pack = {name: array[0] for name, array in ready.popleft().items()}
                    losses = self._differentiate(pack, lambda: ready.extend(islice(coming, 1)))
                    self._apply(list(self._gradients.values()), factor)
                    for part, loss in losses.items():
                        totals[part] += loss
            for part, (total, count) in totals.items():
                self.add_loss(part, total, count)
            yield model.get_metrics_result()

    def _differentiate(self, pack: Arrays, meanwhile: Callable[[], object]) -> Losses:
        """Fills the gradients, and moves any running statistics."""
        # The optimizer works in place only if nothing still reads a weight. The kernel keeps the
        # small ones until its next step, so those are copied.
        weights = {
            name: backend.view(one) if name == SOFTMAX else np.array(backend.view(one))
            for name, one in self._variables.items()
        }
        losses = self._step(weights, pack, self._gradients, meanwhile)
        for name, variable in self._variables.items():
            if variable.name in ("mean", "variance"):
                variable.assign(weights[name])
        return losses
