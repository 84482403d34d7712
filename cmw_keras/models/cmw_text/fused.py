"""The kernel behind `fit`: it shares the model's table, optimizer state and loss."""

from collections.abc import Generator
from typing import Any

import numpy as np
from keras import ops

from cmw_keras import backend
from cmw_keras.kernel.bags import train_step
from cmw_keras.models.cmw_text.batches import TextBatches
from cmw_keras.prefetch import read_ahead
from cmw_keras.training.loop import Logs
from cmw_keras.training.run import Path, Run
from cmw_keras.training.shared_table import SharedTable


class KernelTrainer:
    """Takes the graph's steps, on the same minibatches. A second thread makes those."""

    path: Path = "kernel"
    description = "fused kernel on CPU"

    def __init__(self, model: Any, batches: TextBatches) -> None:
        self.batches, self._model = batches, model
        weight = model.table.embeddings
        self._table, self._sums = (
            SharedTable({"terms": variable}, {"terms": 0}, weight.shape[0])
            for variable in (weight, model.optimizer.sums_of(weight))
        )

    def train(self, run: Run) -> Generator[Logs, None, None]:
        model, optimizer = self._model, self._model.optimizer
        mean = next(metric for metric in model.metrics if metric.name == "contrastive_loss")
        minibatches = self.batches.minibatches(run.index, run.batch)
        for bags in minibatches if model.execution.threads == 1 else read_ahead(minibatches, 2):
            rate = float(ops.convert_to_numpy(optimizer.learning_rate))
            if backend.rate_variable(model) is not None:
                rate *= float(run.rate_factors(np.array(run.batch)))
            with self._table.writing() as table, self._sums.writing() as sums:
                loss, count = train_step(
                    table,
                    sums[:, 0],
                    bags,
                    model.settings.batch_size,
                    temperature=model.settings.temperature,
                    rate=rate,
                    epsilon=optimizer.epsilon,
                )
            counters = (mean.total, loss), (mean.count, count), (optimizer.iterations, 1)
            for variable, added in counters:
                variable.assign(ops.convert_to_numpy(variable) + added)
            yield model.get_metrics_result()
