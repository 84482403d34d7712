"""The loop of `fit`. It calls callbacks as Keras's does, and can also begin within an epoch."""

from collections.abc import Callable, Generator, Mapping
from contextlib import closing
from typing import Any, Protocol

import keras

from cmw_keras.training.state import Path, TrainingState

Logs = Mapping[str, Any]


class Trainer(Protocol):
    """One way to train a model on a corpus: its Keras graph, or the fused kernel."""

    path: Path

    description: str
    """The path and the device, for progress."""

    batches: Any
    """The data. It has the `count` of batches in an epoch, and the `words` that they cover."""

    def train(self, run: TrainingState) -> Generator[Logs, None, None]:
        """Each item trains on one batch of the rest of the epoch, and is the losses so far."""
        ...


def run_epochs(
    model: keras.Model,
    trainer: Trainer,
    run: TrainingState,
    callbacks: keras.callbacks.CallbackList,
    validate: Callable[[int], Logs],
) -> None:
    """Trains from where `run` stands. `validate` gives any further logs of an epoch."""
    model.stop_training, logs = False, {}
    callbacks.on_train_begin()
    run.epoch = model._initial_epoch or run.epoch  # which Keras's BackupAndRestore sets
    while run.epoch < run.epochs and not model.stop_training:
        # Restored weights come without assets, so the run may know of more epochs.
        epoch, run.index = run.epoch, max(model.assets.epochs_trained, run.epoch)
        model.reset_metrics()
        callbacks.on_epoch_begin(epoch)
        with closing(trainer.train(run)) as batches:
            while run.batch < run.batches and not model.stop_training:
                callbacks.on_train_batch_begin(run.batch)
                so_far = next(batches)
                run.batch += 1
                callbacks.on_train_batch_end(run.batch - 1, so_far)
        logs = {name: float(value) for name, value in model.get_metrics_result().items()}
        logs |= {f"val_{name}": value for name, value in validate(epoch).items()}
        run.epoch, run.batch, model.assets.epochs_trained = epoch + 1, 0, run.index + 1
        callbacks.on_epoch_end(epoch, logs)
    model.optimizer.finalize_variable_values(model.trainable_weights)
    callbacks.on_train_end(logs)
