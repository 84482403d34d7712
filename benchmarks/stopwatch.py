"""Timing a few seconds of `fit`."""

import time
from typing import Any

import keras


class Stopwatch(keras.callbacks.Callback):
    """Stops training `seconds` after the first batch, which waits for compilation."""

    def __init__(self, seconds: float) -> None:
        super().__init__()
        self.seconds, self.ends = seconds, list[float]()

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        float(logs["loss"])  # waits for the device
        self.ends.append(time.perf_counter())
        if len(self.ends) > 2 and self.ends[-1] - self.ends[0] > self.seconds:
            self.model.stop_training = True
