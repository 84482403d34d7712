"""The callbacks that every `fit` runs with."""

import math
import time
from collections.abc import Mapping
from typing import Any

import keras
from keras import ops

from cmw_keras.display import Bar, clock, note
from cmw_keras.errors import DivergedError

LARGEST_WEIGHT = 1e4  # Trained weights stay below 100.


class StopOnDivergence(keras.callbacks.Callback):
    """Raises as soon as the loss blows up, before a checkpoint can overwrite a good one.

    Args:
        limits: For some of the logs, a value that no batch of a sound run reaches.
    """

    def __init__(self, limits: Mapping[str, float]) -> None:
        super().__init__()
        self._limits = limits

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        self._before: Mapping[str, float] = {}

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        if not math.isfinite(logs["loss"]):
            raise _diverged(self.model, f"The loss became {logs['loss']}")
        for name, limit in self._limits.items():
            # The logs are means over the epoch so far, in which one batch would hardly show.
            latest = logs[name] + batch * (logs[name] - self._before.get(name, logs[name]))
            if latest > limit:
                raise _diverged(self.model, f"`{name}` rose to {latest:.3g}")
        self._before = logs

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        check_weights(self.model)


def check_weights(model: keras.Model) -> None:
    """A loss is taken before its step, so only the weights show a fault in the latest one."""
    for weight in model.trainable_weights:
        if not math.isfinite(ops.sum(weight)):
            raise _diverged(model, "The weights stopped being finite")
        if (largest := max(float(ops.max(weight)), -float(ops.min(weight)))) > LARGEST_WEIGHT:
            raise _diverged(model, f"A weight grew to {largest:.3g}")


def _diverged(model: keras.Model, what: str) -> DivergedError:
    rate = float(ops.convert_to_numpy(model.optimizer.learning_rate))
    return DivergedError(
        f"{what} at learning rate {rate:.3g}. Start again, or resume from a checkpoint, with a "
        "lower one: create_model(..., learning_rate=) or --set learning_rate=."
    )


class Progress(keras.callbacks.Callback):
    """Shows words/s and time left over the whole run, and a line for each finished epoch."""

    def __init__(
        self, *, words_per_epoch: int, initial_epoch: int, bar: bool, name: str, device: str
    ) -> None:
        super().__init__()
        self._words_per_epoch, self._initial_epoch = words_per_epoch, initial_epoch
        self._bar, self._name, self._device = Bar(drawn=bar), name, device

    def on_train_begin(self, logs: Any = None) -> None:
        self._total = (self.params["epochs"] - self._initial_epoch) * self.params["steps"]
        self._start = time.monotonic()
        self._done = self._untimed = 0
        self._compiled: float | None = None
        self._bar.update(0, f"Compiling for {self._device}")

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        self._title = f"{self._name} {epoch + 1}/{self.params['epochs']}"
        self._before = (epoch - self._initial_epoch) * self.params["steps"]

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        self._done = self._before + batch + 1
        if self._compiled is None:
            self._compiled, self._untimed = time.monotonic(), self._done
            return
        done = self._done / self._total
        status = f"{self._title} ({done:.0%}) - {self._speed()} - loss: {logs['loss']:.4f}"
        self._bar.update(done, f"{status} - {self._device}")

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        figures = (f"{name}: {value:.4f}" for name, value in logs.items())
        self._bar.close()
        note(" - ".join([self._title, self._speed(), *figures, self._device]))

    def close(self) -> None:
        """Gives the terminal back, however training ended."""
        self._bar.close()

    def _speed(self) -> str:
        """Leaves out the first batch, which waits for compilation, once there is a second."""
        if self._compiled is not None and self._done > self._untimed:
            seconds_per_batch = (time.monotonic() - self._compiled) / (self._done - self._untimed)
        else:
            seconds_per_batch = (time.monotonic() - self._start) / max(self._done, 1)
        speed = self._words_per_epoch / self.params["steps"] / seconds_per_batch
        left = clock((self._total - self._done) * seconds_per_batch)
        return f"{speed:,.0f} words/s - {left} left"
