"""Weight decay, which lets a small corpus train for many epochs without overfitting."""

import math
from typing import Any

import keras
from keras import ops

from cmw_keras import backend


class WeightDecay(keras.callbacks.Callback):
    """Shrinks the word tables between epochs, so that the graph and the kernel share it.

    Common words soon grow back, and rare words keep only what their contexts agree on. A word's
    own row shrinks twice as fast as the others, which moves what words share into their subwords.
    """

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        self._epoch = epoch

    def on_train_batch_begin(self, batch: int, logs: Any = None) -> None:
        # Here the last epoch's weights have been scored and saved, and a resumed epoch is past it.
        model, epochs = self.model, self.params["epochs"]
        if batch or not self._epoch or not ops.convert_to_numpy(model.optimizer.learning_rate):
            return
        # The shares add up to 1 over the run, and follow the learning rate.
        left = epochs - self._epoch
        share = (2 * left / epochs if model.settings.falling_rate else 1) / (epochs - 1)
        factor = math.exp(-model.settings.weight_decay * share)
        words, outputs = model.table("word"), model.get_layer("word_output").targets
        for table, own in (words, factor**2), (words.pieces, factor), (outputs, factor):
            backend.assign_locally(table.embeddings, backend.view(table.embeddings) * own)
