"""Saving a run as it goes, and resuming it exactly."""

import time
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Self

import keras
from keras import ops

from cmw_keras import backend
from cmw_keras.errors import InputError, warn
from cmw_keras.files import PathLike, check_writable
from cmw_keras.training import checkpoint_file
from cmw_keras.training.monitors import check_weights
from cmw_keras.training.signals import HeldSignals
from cmw_keras.training.state import TrainingState

# The counters of Keras's EarlyStopping, ReduceLROnPlateau and ModelCheckpoint.
_COUNTERS = ("best", "best_epoch", "wait", "cooldown_counter")
_TRAINING_PER_SAVING = 10


class Checkpoint(keras.callbacks.Callback):
    """Saves the run as it goes. The same `fit` again resumes it, and ends with the same weights.

    It saves after each epoch, every `seconds`, and on Ctrl-C or SIGTERM. The file is also a model
    that `load_model` opens. It stays after the run, so that a finished run is not trained twice.

    Args:
        path: A `.keras` file, or else a folder for `checkpoint.keras`.
        seconds: The time between saves. It grows if saving would take over a tenth of the run.
        batches: Also saves after every so many batches.
        resume: False ignores an existing checkpoint, and replaces it.

    Example:
        model = ck.create_model("cmw_joint", corpus)
        model.fit(corpus, epochs=5, callbacks=[Checkpoint("run.keras")])
    """

    def __init__(
        self,
        path: PathLike,
        *,
        seconds: float = 300,
        batches: int | None = None,
        resume: bool = True,
    ) -> None:
        super().__init__()
        if not seconds > 0 or (batches is not None and batches < 1):
            raise InputError(
                f"`seconds` and `batches` must be above 0. Received: {seconds} and {batches}."
            )
        self.path = Path(path).expanduser()
        if self.path.suffix != ".keras":
            if self.path.is_file():
                raise InputError(f"{path} is a file. Give a folder, or a name that ends in .keras.")
            self.path.mkdir(parents=True, exist_ok=True)
            self.path /= "checkpoint.keras"
        check_writable(self.path)
        self.seconds, self.batches, self.resume = seconds, batches, resume
        self._signals, self._claimed, self._is_stage = HeldSignals(), ExitStack(), False
        # What must be the same to resume. Empty outside the `fit` of a model that trains.
        self._identity: dict[str, Any] = {}

    @classmethod
    def among(cls, callbacks: Any) -> Self | None:
        found = [one for one in flattened(callbacks) if isinstance(one, cls)]
        if len(found) > 1:
            raise InputError("`callbacks` has more than one Checkpoint. Keep one.")
        return found[0] if found else None

    def for_stage(self, name: str) -> Self:
        """A checkpoint beside this one, for a stage that trains before the main one."""
        path = self.path.with_suffix(f".{name}.keras")
        own = type(self)(path, seconds=self.seconds, batches=self.batches, resume=self.resume)
        own._is_stage = True
        return own

    # Called by `fit`

    def open(
        self, model: Any, run: TrainingState, call: dict[str, Any], others: Sequence[Any]
    ) -> None:
        """Restores any saved run into the model and into `run`."""
        if backend.is_writer():
            self._claimed.enter_context(checkpoint_file.claimed(self.path))
        self.set_model(model)
        optimizer = type(backend.inner_optimizer(model)).__name__
        self._identity = {"model": type(model).__name__, "optimizer class": optimizer, **call}
        self._identity |= model.settings.to_dict()
        self._identity |= {f"size of {name}": size for name, size in model.sizes.items()}
        self._run, self._others, self._saved = run, others, dict[str, Any]()
        self._due, self._unsaved = time.monotonic() + self.seconds, 0
        if self.path.exists() and self.resume:
            self._restore(checkpoint_file.read_state(self.path))
        if not backend.processes_agree([run.epoch, run.batch]):
            raise InputError(
                f"The processes find different checkpoints at {self.path}. Put it in a folder that "
                "all machines share, or copy the first one's to the others."
            )

    def close(self) -> None:
        self._identity = {}
        self._claimed.close()
        self._signals.release()

    def on_train_begin(self, logs: Any = None) -> None:
        if not (self._identity and self._saved):
            return
        history = self._run.history
        history.epoch, history.history = self._saved["epochs"], self._saved["history"]
        for callback in self._others:
            for name, value in self._saved["counters"].get(_key(callback), {}).items():
                setattr(callback, name, value)

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        # The metrics have just been reset, and a scheduler has set this epoch's rate once more.
        if self._identity and self._saved.pop("within_epoch", False):
            for variable, value in zip(self._scalars(), self._saved["scalars"], strict=True):
                variable.assign(value)

    def on_train_batch_begin(self, batch: int, logs: Any = None) -> None:
        # Several processes would each see the signal at another batch.
        if self._identity and backend.processes() == 1:
            self._signals.hold()

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        if not self._identity or self._run.batch == self._run.batches:
            return
        self._unsaved += 1
        if self._signals.pending or time.monotonic() > self._due or self._unsaved == self.batches:
            self.save()

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        if self._identity and self._run.epoch < self._run.epochs and not self.model.stop_training:
            self.save()

    def on_train_end(self, logs: Any = None) -> None:
        if self._identity and not self._saved.get("finished"):
            self.save(finished=True)

    def save(self, *, finished: bool = False) -> None:
        """A failure only warns: the previous checkpoint is intact, and the run goes on."""
        start, model, run = time.monotonic(), self.model, self._run
        check_weights(model)
        state = {
            "run": self._identity,
            "position": [run.epoch, run.batch],
            "batches": run.batches,
            "path": run.path,
            "finished": finished,
            "epochs": getattr(run.history, "epoch", []),
            "history": run.history.history,
            "scalars": [ops.convert_to_numpy(variable) for variable in self._scalars()],
            "counters": {
                _key(one): {name: getattr(one, name) for name in _COUNTERS if hasattr(one, name)}
                for one in self._others
                if type(one).__module__.startswith("keras.")
            },
            "during_fit": dict(model.assets.during_fit),
        }
        try:
            if backend.is_writer():
                checkpoint_file.write(self.path, model, state)
        except OSError as error:
            warn(f"Cannot write the checkpoint {self.path}: {error}.")
        now = time.monotonic()
        self._due, self._unsaved = now + max(self.seconds, _TRAINING_PER_SAVING * (now - start)), 0
        self._signals.release()

    def _restore(self, saved: dict[str, Any]) -> None:
        model, run, identity = self.model, self._run, dict(saved["run"])
        # A diverged run may go on at a lower rate, and a finished one for more epochs.
        new_rate = identity.pop("learning_rate") != self._identity["learning_rate"]
        if saved["finished"] and self._identity["epochs"] > identity["epochs"]:
            identity["epochs"], saved["finished"], saved["path"] = run.epochs, False, None
        identity.pop("size of word_blocks", None)  # It follows the device.
        for name in model.settings.after_training:
            identity.pop(name, None)
        self._check(identity, self._identity)
        rate = float(ops.convert_to_numpy(model.optimizer.learning_rate))
        checkpoint_file.read_into(self.path, model)
        if new_rate:
            model.optimizer.learning_rate = saved["scalars"][-1] = rate
        model.assets.during_fit.update(saved["during_fit"])
        run.epoch, run.batch = (run.epochs, 0) if saved["finished"] else saved["position"]
        run.batches, run.path = saved["batches"], saved["path"]
        self._saved = saved | {"within_epoch": run.batch > 0}
        if saved["finished"] and not self._is_stage:
            warn(
                f"{self.path} holds this run, finished, so it is restored and nothing is trained. "
                "To start over, delete it or pass resume=False."
            )

    def _check(self, saved: dict[str, Any], current: dict[str, Any]) -> None:
        for name, value in saved.items():
            if current.get(name) != value:
                raise InputError(
                    f"The checkpoint {self.path} is of another run: its {name} is {value!r:.20}, "
                    f"not {current.get(name)!r:.20}. Resume as it began, or use another path."
                )

    def _scalars(self) -> list[keras.Variable]:
        """The epoch's running losses, and then the learning rate unless it follows a schedule."""
        rate = backend.rate_variable(self.model)
        return self.model.metrics_variables + [rate] * (rate is not None)


def flattened(callbacks: Any) -> list[Any]:
    """The callbacks in any nest of lists and `CallbackList`s."""
    found = []
    for one in keras.tree.flatten(callbacks or []):
        nested = isinstance(one, keras.callbacks.CallbackList)
        found += flattened(one.callbacks) if nested else [one]
    return found


def _key(callback: Any) -> str:
    return f"{type(callback).__name__} {getattr(callback, 'monitor', '')}"
