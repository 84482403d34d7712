"""One call of `fit`: its options, and what happens before, around and after the epochs."""

import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Protocol

import keras
from keras.callbacks import Callback, History, LambdaCallback

from cmw_keras import backend
from cmw_keras.backend import keras_internals
from cmw_keras.corpus import Corpus
from cmw_keras.corpus.given import FirstTexts, Texts
from cmw_keras.display import note
from cmw_keras.errors import InputError, check_count, warn
from cmw_keras.models.assets import Assets
from cmw_keras.models.exporting import LatestResult
from cmw_keras.training.checkpoint import Checkpoint, Resumable, flattened, keepers_of_best_weights
from cmw_keras.training.execution import warn_of_idle_gpu, warn_of_slow_scatters
from cmw_keras.training.feed import Batches, GraphTrainer
from cmw_keras.training.loop import Logs, Trainer, can_log_late, progress_of, run_epochs
from cmw_keras.training.monitors import StopOnDivergence
from cmw_keras.training.replicas import Split
from cmw_keras.training.state import DuringFit, TrainingState


class Trainable(Resumable, Protocol):
    """What `fit` needs of a model. `CorpusModel` describes each part."""

    epoch_name: ClassVar[str]
    settings: Any
    assets: Assets
    first_texts: FirstTexts
    latest_result: LatestResult
    trainable_weights: list[keras.Variable]

    @property
    def recommended_epochs(self) -> int: ...
    def read(self, texts: Texts, name: str) -> Corpus: ...
    def disk_arrays(self) -> object: ...
    def check_coverage(self, corpus: Corpus) -> None: ...
    def run_identity(self) -> dict[str, Any]: ...
    def before_fit(
        self, corpus: Corpus, held_out: float, verbose: int | str, checkpoint: Checkpoint | None
    ) -> None: ...
    def make_trainer(
        self, corpus: Corpus, validation_split: float, state: TrainingState
    ) -> tuple[Trainer, Batches | None]: ...
    def make_batches(
        self, corpus: Corpus, validation_split: float, *, training: bool
    ) -> tuple[Batches, Batches | None]: ...
    def split_of(self, name: str) -> Split: ...
    def loss_limits(self) -> dict[str, float]: ...
    def family_callbacks(self, trainer: Any, scored: Any, state: TrainingState) -> list[Any]: ...
    def evaluate(self, x: Any, **kwargs: Any) -> Any: ...
    def after_fit(self, batches: Any, state: TrainingState) -> None: ...
    def post_process(self) -> None: ...


@dataclass(frozen=True, kw_only=True)
class FitOptions:
    """The arguments of `CorpusModel.fit`, apart from its texts."""

    epochs: int | None
    verbose: int | str
    callbacks: Sequence[Callback] | None
    validation_split: float
    initial_epoch: int
    steps_per_epoch: int | None
    validation_steps: int | None
    validation_freq: int | list[int]

    def __post_init__(self) -> None:
        check_count("initial_epoch", self.initial_epoch)
        for name in "epochs", "steps_per_epoch", "validation_steps":
            check_count(name, getattr(self, name), optional=True)
        if not 0 <= (split := self.validation_split) < 1:
            raise InputError(f"`validation_split` must be in [0, 1). Received: {split}.")
        freq = self.validation_freq
        for epoch in freq if isinstance(freq, list) else [freq]:
            check_count("validation_freq", epoch, 1)


def fit(model: Trainable, x: Texts, validation_data: Texts | None, options: FitOptions) -> History:
    """Reads the texts, restores any checkpoint, runs the stages and the epochs, and exports."""
    corpus, validation_corpus = model.read(model.first_texts.take(x) or x, "x"), None
    keras_internals.check_compiled(model, "fit")
    if validation_data is not None:
        validation_corpus = model.read(validation_data, "validation_data")
        options = replace(options, validation_split=0.0)
    checkpoint = Checkpoint.among(options.callbacks)
    callbacks = [one for one in flattened(options.callbacks) if one is not checkpoint]
    _check_ready(model, corpus, callbacks)
    if not backend.is_writer():
        options = replace(options, verbose=0)
    epochs = model.recommended_epochs if options.epochs is None else options.epochs
    if options.verbose and options.epochs is None:
        note(f"Training for {epochs} epochs, as recommended. Pass `epochs` for another number.")
    state = TrainingState(
        epochs=min(epochs, keras.config.max_epochs() or epochs),
        epoch=options.initial_epoch,
        limit=options.steps_per_epoch or keras.config.max_steps_per_epoch(),
        decay=model.settings.falling_rate,
    )
    with backend.lost_processes_reported(), ExitStack() as cleanup:
        cleanup.callback(setattr, model, "during_fit", DuringFit())
        if checkpoint:
            cleanup.callback(checkpoint.close)
            call = {"corpus": corpus.fingerprint, "validation_split": options.validation_split}
            call |= {"epochs": state.epochs, "steps_per_epoch": state.limit}
            checkpoint.open(model, state, call | model.run_identity(), callbacks)
        state.epochs_trained = model.assets.epochs_trained
        model.before_fit(corpus, options.validation_split, options.verbose, checkpoint)
        began = time.monotonic()
        _train(model, corpus, validation_corpus, options, state, callbacks, checkpoint)
        model.post_process()
        if (stages := model.during_fit.stages) is not None:
            state.history.stages = stages | {"vectors": {"seconds": time.monotonic() - began}}
    return state.history


def _check_ready(model: Trainable, corpus: Corpus, callbacks: list[Callback]) -> None:
    """Refuses, or warns of, whatever would spoil or slow the run."""
    if model.disk_arrays() and keepers_of_best_weights(callbacks):
        raise InputError(
            "restore_best_weights cannot restore the unit vectors, which are on disk. Use "
            "ModelCheckpoint(save_best_only=True), or create the model with unit_memory=None."
        )
    if not model.trainable_weights:
        warn("Every weight is frozen, so nothing is trained. Set model.trainable = True.")
    backend.check_network()
    warn_of_idle_gpu()
    warn_of_slow_scatters()
    model.check_coverage(corpus)


def _train(
    model: Trainable,
    corpus: Corpus,
    validation_corpus: Corpus | None,
    options: FitOptions,
    state: TrainingState,
    callbacks: list[Callback],
    checkpoint: Checkpoint | None,
) -> None:
    """Runs the epochs. The trainer's memory is free when it returns, for post-processing."""
    trainer, held_out = model.make_trainer(corpus, options.validation_split, state)
    if validation_corpus is not None:
        held_out, _ = model.make_batches(validation_corpus, 0.0, training=False)

    def count_epoch(*_: Any) -> None:
        model.assets.epochs_trained = state.epochs_trained

    listeners = [
        LambdaCallback(on_epoch_begin=lambda *_: model.latest_result.forget()),
        LambdaCallback(on_epoch_end=count_epoch),
        StopOnDivergence(model.loss_limits()),
        *model.family_callbacks(trainer, held_out, state),
        *callbacks,
    ]
    with ExitStack() as cleanup:
        cleanup.callback(trainer.close)
        if options.verbose:
            progress = progress_of(trainer, state, model.epoch_name, options.verbose)
            listeners.append(progress)
            cleanup.callback(progress.close)
        finish = LambdaCallback(on_train_end=lambda _: model.after_fit(trainer.batches, state))
        listeners += [finish, state.history]
        if checkpoint:  # Last, so that what is saved includes all that the others did.
            listeners.append(checkpoint)
        validate = _validator(model, held_out, options.validation_steps) if held_out else None
        late = can_log_late(callbacks)
        run_epochs(
            model, trainer, state, listeners, validate, options.validation_freq, late_logs=late
        )


def _validator(model: Trainable, held_out: Batches, steps: int | None) -> Callable[[Any], Logs]:
    scored = GraphTrainer(model, held_out, model.split_of).scoring_dataset(steps)
    return lambda callbacks: model.evaluate(
        scored, callbacks=callbacks, return_dict=True, verbose=0
    )
