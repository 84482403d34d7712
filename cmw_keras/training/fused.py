"""What the trainers that stand in for the Keras graph have in common."""

from typing import Any

import numpy as np

from cmw_keras import backend
from cmw_keras.training.state import Path, TrainingState

Rates = tuple[float, float]  # at the start and at the end


class FusedTrainer:
    """Keeps a model's step count and running losses as its graph would, while a kernel trains."""

    path: Path = "kernel"

    def __init__(self, model: Any) -> None:
        self._model = model
        self._means = {metric.name: metric for metric in model.metrics}

    def count_steps(self, run: TrainingState, steps: int) -> Rates:
        """Counts the optimizer steps of the next batch. Returns the rate before and after them."""
        optimizer, rates = self._model.optimizer, []
        first = int(backend.view(optimizer.iterations))
        factors = run.rate_factors(run.batch + np.arange(2))
        for step, factor in zip((first, first + steps), factors, strict=True):
            backend.assign_locally(optimizer.iterations, step)
            rate = float(np.asarray(optimizer.learning_rate))
            rate *= 1 if backend.rate_variable(self._model) is None else factor
            rates.append(rate / (1 + getattr(optimizer, "decay", 0) * step))
        return rates[0], rates[1]

    def add_loss(self, part: str, total: float, count: float) -> None:
        """Adds the sum of `count` terms to the epoch's mean of one part of the loss."""
        mean = self._means[f"{part}_loss"]
        for variable, added in (mean.total, total), (mean.count, count):
            backend.assign_locally(variable, float(backend.view(variable)) + added)
