"""What `fit` sets up around its loop: the checkpoint, the trainer, callbacks and validation."""

import time
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

import keras

from cmw_keras import backend
from cmw_keras.corpus import Corpus
from cmw_keras.training.checkpoint import Checkpoint
from cmw_keras.training.feed import GraphTrainer
from cmw_keras.training.loop import Logs, run_epochs
from cmw_keras.training.monitors import Progress, StopOnDivergence
from cmw_keras.training.state import TrainingState


@dataclass(frozen=True, kw_only=True)
class Validation:
    """The `validation_` arguments of `fit`."""

    split: float
    data: Corpus | None
    steps: int | None
    freq: int | list[int]


def fit_corpus(
    model: Any,
    corpus: Corpus,
    run: TrainingState,
    *,
    validation: Validation,
    steps_per_epoch: int | None,
    checkpoint: Checkpoint | None,
    callbacks: Sequence[keras.callbacks.Callback],
    verbose: int | str,
) -> keras.callbacks.History:
    """Trains a `CorpusModel`, whose `fit` has checked these. `callbacks` lacks the checkpoint."""
    with backend.lost_processes_reported(), ExitStack() as cleanup:
        cleanup.callback(lambda: model.assets.during_fit.clear())
        if checkpoint:
            cleanup.callback(checkpoint.close)
            call = {
                "corpus": corpus.fingerprint,
                "epochs": run.epochs,
                "validation_split": validation.split,
                "steps_per_epoch": steps_per_epoch,
            }
            checkpoint.open(model, run, call, callbacks)
        model.before_fit(corpus, verbose, checkpoint)
        trainer, held_out = model.make_trainer(
            corpus, validation.split, run, limited=bool(steps_per_epoch)
        )
        if validation.data is not None:
            held_out, _ = model.make_batches(validation.data, 0.0, training=False)
        batches = trainer.batches
        run.plan(min(batches.count, steps_per_epoch or batches.count), trainer.path)
        progress = Progress(
            words_per_epoch=batches.words * run.batches // batches.count,
            initial_epoch=run.epoch,
            bar=verbose in ("auto", 1),
            name=model.epoch_name,
            device=trainer.description,
        )
        cleanup.callback(progress.close)
        listeners = keras.callbacks.CallbackList(
            [
                StopOnDivergence(model.loss_limits()),
                *model.own_callbacks(batches, held_out),
                *callbacks,
                *([progress] if verbose else []),
                # Last, so that what is saved includes all that the others did.
                run.history,
                *([checkpoint] if checkpoint else []),
            ],
            add_history=True,
            model=model,
            verbose=0,
            epochs=run.epochs,
            steps=run.batches,
            validation_freq=validation.freq,
        )
        scored = held_out and GraphTrainer(model, held_out).scoring_dataset(validation.steps)

        def validate(epoch: int) -> Logs:
            if scored is None or not model._should_eval(epoch, validation.freq):
                return {}
            return model.evaluate(scored, callbacks=listeners, return_dict=True, verbose=0)

        start = time.monotonic()
        run_epochs(model, trainer, run, listeners, validate)
        if (stages := model.assets.during_fit.stages) is not None:
            run.history.stages = stages | {"vectors": {"seconds": time.monotonic() - start}}
        return run.history
