"""The kernel behind `fit`: it shares the model's weights, optimizer state and losses."""

from collections.abc import Generator
from contextlib import ExitStack

import numpy as np

from cmw_keras.kernels.text.hinge import Descent
from cmw_keras.layers.class_scores import ClassScores
from cmw_keras.models.base import CorpusModel
from cmw_keras.models.text_classifier.batches import ClassBatches
from cmw_keras.prefetch import read_ahead
from cmw_keras.training import optimizers
from cmw_keras.training.loop import Logs
from cmw_keras.training.paths import FusedTrainer, why_no_kernel
from cmw_keras.training.shared_table import SharedTable
from cmw_keras.training.state import TrainingState


def why_not(model: CorpusModel, layer: ClassScores) -> str | None:
    """The first reason that the kernel would not do what this compiled model's graph does."""
    if type(model.optimizer) is not optimizers.Adagrad or model.optimizer.rowwise:
        return f"it has our Adagrad with a sum for each weight, not this {model.optimizer.name}"
    return why_no_kernel(model, [layer.common, layer.rare])


class HingeKernelTrainer(FusedTrainer):
    """Takes the graph's steps, on the same minibatches. A second thread makes those."""

    description = "fused kernel on CPU"

    def __init__(self, model: CorpusModel, layer: ClassScores, batches: ClassBatches) -> None:
        super().__init__(model)
        self.batches, weights = batches, (layer.common, layer.rare)
        self._tables = [
            SharedTable({"weights": variable}, {"weights": 0}, variable.shape[0])
            for variable in (*weights, *map(model.optimizer.sums_of, weights))
        ]
        self._descent = Descent(batches.layout, model.settings.batch_size, model.optimizer.epsilon)

    def train(self, state: TrainingState) -> Generator[Logs, None, None]:
        model, layout, steps = self._model, self.batches.layout, self.batches.minibatches
        batches = self.batches.bags(state.index, state.batch)
        for bags, targets in batches if model.execution.threads == 1 else read_ahead(batches, 2):
            rates = np.linspace(*self.count_steps(state, steps), steps, endpoint=False)
            with ExitStack() as stack:
                common, rare, *sums = (stack.enter_context(one.writing()) for one in self._tables)
                weights = layout.weights(common, rare)
                loss, right = self._descent.run(weights, sums, bags, targets, rates)
            texts = int(targets.any(axis=1).sum())
            self.add_loss("hinge", loss, texts)
            self.add_to_mean("accuracy", right, texts)
            yield model.get_metrics_result()
