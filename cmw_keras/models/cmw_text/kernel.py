"""The kernel behind `fit`: it shares the model's table, optimizer state and loss."""

from collections.abc import Generator

from cmw_keras.kernels.text.step import train_step
from cmw_keras.layers.term_table import TermTable
from cmw_keras.models.base import CorpusModel
from cmw_keras.models.cmw_text.batches import TextBatches
from cmw_keras.prefetch import read_ahead
from cmw_keras.training import optimizers
from cmw_keras.training.loop import Logs
from cmw_keras.training.paths import FusedTrainer, why_no_kernel
from cmw_keras.training.shared_table import SharedTable
from cmw_keras.training.state import TrainingState


def why_not(model: CorpusModel, table: TermTable) -> str | None:
    """The first reason that the kernel would not do what this compiled model's graph does."""
    if not (type(model.optimizer) is optimizers.Adagrad and model.optimizer.rowwise):
        return f"it has Adagrad(rowwise=True), not this {type(model.optimizer).__name__}"
    return why_no_kernel(model, [table.embeddings])


class TextKernelTrainer(FusedTrainer):
    """Takes the graph's steps, on the same minibatches. A second thread makes those."""

    description = "fused kernel on CPU"

    def __init__(self, model: CorpusModel, table: TermTable, batches: TextBatches) -> None:
        super().__init__(model)
        self.batches = batches
        weight = table.embeddings
        self._table, self._sums = (
            SharedTable({"terms": variable}, {"terms": 0}, weight.shape[0])
            for variable in (weight, model.optimizer.sums_of(weight))
        )

    def train(self, state: TrainingState) -> Generator[Logs, None, None]:
        model, optimizer = self._model, self._model.optimizer
        minibatches = self.batches.minibatches(state.index, state.batch)
        for bags in minibatches if model.execution.threads == 1 else read_ahead(minibatches, 2):
            rate, _ = self.count_steps(state, 1)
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
            self.add_loss("contrastive", loss, count)
            yield model.get_metrics_result()
