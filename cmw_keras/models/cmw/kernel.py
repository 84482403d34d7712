"""The kernel behind `fit`: it takes the graph's steps, on the same minibatches."""

import math
from collections import deque
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice

import keras
import numpy as np

from cmw_keras import backend
from cmw_keras.backend import keras_internals
from cmw_keras.kernels.cmw.adam import SOFTMAX, Adam
from cmw_keras.kernels.cmw.arrays import Arrays
from cmw_keras.kernels.cmw.step import TrainingStep
from cmw_keras.kernels.cmw.workers import Workers
from cmw_keras.models.base import CorpusModel
from cmw_keras.models.cmw.batches import TripleBatches
from cmw_keras.models.cmw.graph import Network
from cmw_keras.models.cmw.warm_start import make_distillation
from cmw_keras.training.loop import Logs
from cmw_keras.training.optimizers import LayerwiseAdam
from cmw_keras.training.paths import FusedTrainer, cpu_threads, why_no_kernel
from cmw_keras.training.shared_table import SharedTable, stack_rows
from cmw_keras.training.state import TrainingState

# Handing the weights back to Keras costs as much as a third of a step, so a batch has several.
BATCH_STEPS, LEAST_BATCHES = 16, 16


def why_not(model: CorpusModel, network: Network) -> str | None:
    """The first reason that the kernel would not do what this compiled model's graph does."""
    settings, optimizer = model.settings, model.optimizer
    if settings.sampled or settings.packs > 1:
        return "for CMW it has the full softmax and one pack a step"
    if any(layer.compute_dtype != "float32" for layer in model.layers):
        return "it computes in float32"
    if type(optimizer) not in (LayerwiseAdam, keras.optimizers.Adam):
        return f"for CMW it has Adam, not {type(optimizer).__name__}"
    if backend.rate_variable(model) is None:
        return "for CMW it takes no learning rate schedule"
    fixed = ("mean", "variance", "vectors", "steps")
    weights = [one for one in network.variables().values() if one.name not in fixed]
    return why_no_kernel(model, weights, options=["global_clipnorm"])


@dataclass
class _Size:
    count: int
    words: int


class CMWKernelTrainer(FusedTrainer):
    """`single_steps` makes each batch one optimizer step, as on the graph."""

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
        self.batches = _Size(math.ceil(minibatches.count / self._batch_steps), minibatches.words)
        self._workers = Workers(model.execution.cores)
        self.description = f"fused kernel on {cpu_threads(self._workers.threads)}"
        self._step = TrainingStep(
            model.part_weights,
            model.settings.cut_threshold,
            self._workers,
            make_distillation(self._workers),
        )

        optimizer, weights = model.optimizer, network.variables()
        trained = {name: weight for name, weight in weights.items() if weight.trainable}
        factor_of = getattr(optimizer, "factor_of", lambda _: 1.0)
        self._factors = {name: factor_of(weight) for name, weight in trained.items()}
        moments = {
            name: keras_internals.adam_state(optimizer, one) for name, one in trained.items()
        }
        self._variables = {
            "weights": weights,
            "momentums": {name: momentum for name, (momentum, _) in moments.items()},
            "velocities": {name: velocity for name, (_, velocity) in moments.items()},
        }
        # The softmax's three tables are shared with Keras. The rest are small, and are copied.
        large = {kind: variables.pop(SOFTMAX) for kind, variables in self._variables.items()}
        self._first_rows, rows = stack_rows(dict.fromkeys(large, model.sizes.words))
        self._table = SharedTable(large, self._first_rows, rows)

    def train(self, state: TrainingState) -> Generator[Logs, None, None]:
        model, first = self._model, state.batch * self._batch_steps
        steps = min(self._minibatches.count, state.batches * self._batch_steps)
        coming = islice(self._minibatches.epoch(state.index), first, steps)
        ready = deque(islice(coming, 1))
        for start in range(first, steps, self._batch_steps):
            numbers = np.arange(start, min(start + self._batch_steps, steps))
            rates = state.rate_factors(numbers * state.batches / steps)
            rates *= float(model.optimizer.learning_rate.numpy())
            totals = {part: np.zeros(2) for part in model.part_weights}
            with self._state() as (weights, adam), self._workers.working():
                for rate in rates.tolist():
                    pack = {name: array[0] for name, array in ready.popleft().items()}
                    outcome = self._step(weights, pack, lambda: ready.extend(islice(coming, 1)))
                    adam.apply(weights, outcome.gradients, outcome.softmax, rate, self._workers)
                    for part, loss in outcome.losses.items():
                        totals[part] += loss
            for part, (total, count) in totals.items():
                self.add_loss(part, total, count)
            yield model.get_metrics_result()

    @contextmanager
    def _state(self) -> Iterator[tuple[Arrays, Adam]]:
        """The weights and the optimizer as they are now. Keras has their new values afterwards."""
        optimizer, words = self._model.optimizer, self._model.sizes.words
        with self._table.writing() as table:
            arrays = {
                kind: {
                    name: np.array(backend.view(one), order="C") for name, one in variables.items()
                }
                | {SOFTMAX: table[self._first_rows[kind] :][:words]}
                for kind, variables in self._variables.items()
            }
            adam = Adam(
                momentums=arrays["momentums"],
                velocities=arrays["velocities"],
                factors=self._factors,
                iterations=int(optimizer.iterations.numpy()),
                beta_1=optimizer.beta_1,
                beta_2=optimizer.beta_2,
                epsilon=optimizer.epsilon,
                clipnorm=optimizer.global_clipnorm,
            )
            try:
                yield arrays["weights"], adam
            finally:
                optimizer.iterations.assign(adam.iterations)
                for kind, variables in self._variables.items():
                    for name, variable in variables.items():
                        variable.assign(arrays[kind][name])
