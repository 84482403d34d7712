"""The one training base that every family shares."""

import inspect
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, Self

import keras
import numpy as np
from keras import ops

from cmw_keras import backend
from cmw_keras.backend import Tensor
from cmw_keras.corpus import Corpus, Vocabulary
from cmw_keras.errors import InputError, warn
from cmw_keras.models.queries import QueriedModel
from cmw_keras.models.records import Sizes
from cmw_keras.models.settings import suggestion
from cmw_keras.training import optimizers
from cmw_keras.training.checkpoint import Checkpoint, flattened
from cmw_keras.training.execution import Execution, check_counts
from cmw_keras.training.feed import Batches, GraphTrainer
from cmw_keras.training.fitting import Validation, fit_corpus
from cmw_keras.training.gpus import warn_of_idle_gpu
from cmw_keras.training.loop import Trainer
from cmw_keras.training.replicas import Split
from cmw_keras.training.state import TrainingState


class CorpusModel(QueriedModel):
    """A functional model that trains on a `Corpus` and computes its own losses.

    A family's constructor is `(settings, sizes, *, name=None)`: it builds the graph from those
    alone, and passes it here. The graph has two outputs of shape `[minibatches]` for each part of
    the loss: `<part>_loss`, a sum, and `<part>_count`, the number of terms in that sum. The family
    also supplies `settings_class`, `from_corpus` and `make_batches`, and either a `Pooling` for
    its `TextEncoder` or its own `word_vectors`.

    Args:
        sizes: What the corpus decided about the weights' shapes.
        part_weights: Each part of the loss, and its weight in the total.
        summed: Whether a step descends the sum of its terms, as word2vec does, or their mean.
        minibatches_per_step: Splits each batch into optimizer steps of this many minibatches, which
            run in one compiled loop. None makes the whole batch one step.
    """

    epoch_name: ClassVar[str] = "Epoch"  # in progress reports

    def __init__(
        self,
        *,
        inputs: Mapping[str, Any],
        outputs: Mapping[str, Any],
        settings: Any,
        sizes: Mapping[str, int],
        part_weights: Mapping[str, float],
        summed: bool = False,
        minibatches_per_step: int | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__(inputs=dict(inputs), outputs=dict(outputs), name=name)
        backend.note_process()
        self.settings = settings
        self.sizes = Sizes.of(sizes)
        self.execution = Execution()
        self._part_weights = dict(part_weights)
        self._part_means = [keras.metrics.Mean(name=f"{part}_loss") for part in part_weights]
        self._summed, self._minibatches_per_step = summed, minibatches_per_step

    # What a family supplies

    @classmethod
    def from_corpus(cls, corpus: Corpus, settings: Any, *, name: str | None = None) -> Self:
        """An untrained model for this corpus, with its `assets` set."""
        raise NotImplementedError

    def make_batches(
        self, corpus: Corpus, validation_split: float, *, training: bool
    ) -> tuple[Batches, Batches | None]:
        """The corpus's batches, and the held-out ones if `validation_split` is not 0.

        `training` is False when the first are only to be scored.
        """
        raise NotImplementedError

    def before_fit(self, corpus: Corpus, verbose: int | str, checkpoint: Checkpoint | None) -> None:
        """Any stages that come before the epochs. It runs after a checkpoint is restored.

        Call `checkpoint.save()` after a long one, and skip it if the weights show that it is done.
        """

    def make_trainer(
        self, corpus: Corpus, validation_split: float, run: TrainingState, *, limited: bool
    ) -> tuple[Trainer, Batches | None]:
        """What trains on the corpus, and the held-out batches.

        `limited` is True if `steps_per_epoch` was given, so that the size of a batch matters.
        """
        batches, held_out = self.make_batches(corpus, validation_split, training=True)
        return GraphTrainer(self, batches), held_out

    def why_not_fused(self) -> str | None:
        """The reason that the fused kernel cannot train this model, or None if it can."""
        return "it covers only skip-gram and CBOW"

    def loss_limits(self) -> dict[str, float]:
        """For some of the losses, a value above which training has diverged."""
        return {}

    def own_callbacks(self, batches: Any, held_out: Batches | None) -> list[Any]:
        """Callbacks that the family itself needs during `fit`."""
        return []

    def scoring_callbacks(self, batches: Batches) -> list[Any]:
        """Callbacks that the family itself needs during `evaluate`."""
        return []

    def split_of(self, name: str) -> Split:
        """How several devices share this input."""
        return Split(1 if self._minibatches_per_step else 0)

    def make_optimizer(self, **options: Any) -> keras.optimizers.Optimizer:
        if rate := self.settings.learning_rate or self.settings.default_rate():
            options["learning_rate"] = rate
        return optimizers.BY_NAME[self.settings.optimizer](**options)

    @property
    def recommended_epochs(self) -> int:
        """Enough epochs for the model's own corpus."""
        return 5

    @property
    def vocabulary(self) -> Vocabulary:
        return self.assets.vocabulary

    # Training

    def compile(
        self,
        optimizer: Any = None,
        *,
        fused: bool | str | None = None,
        repeatable: bool | None = None,
        threads: int | None = None,
        merge_interval: int | None = None,
        **kwargs: Any,
    ) -> None:
        """As in Keras, but XLA is on by default, and the default optimizer is the preset's.

        The arguments below say how `fit` runs, and no file stores them. A call that gives
        only those keeps the model's optimizer and its state.

        Args:
            optimizer: A Keras optimizer, or its name.
            fused: "auto", the default, trains on the fused CPU kernel where that can serve, and
                otherwise on the Keras graph. True raises where it cannot. False never uses it.
                Several processes use the kernel only if this is True.
            repeatable: False lets the kernel's threads update rows without waiting for each other,
                as word2vec's do. That is faster, but the seed no longer decides the weights.
            threads: The most threads of the kernel. By default, one for each usable core.
            merge_interval: When several processes run the kernel, the tokens that each reads
                between merges of their changes. Fewer give better vectors, and more traffic.
        """
        if kwargs.get("loss") is not None or kwargs.get("metrics"):
            raise InputError("This model computes its own losses. Leave out `loss` and `metrics`.")
        given = {"fused": fused, "repeatable": repeatable, "threads": threads}
        given["merge_interval"] = merge_interval
        given = {name: value for name, value in given.items() if value is not None}
        execution = Execution(**given)  # type: ignore[arg-type]
        if not (given and self.compiled and optimizer is None and not kwargs):
            self._compile_graph(self.make_optimizer() if optimizer is None else optimizer, **kwargs)
        self.execution = execution
        try:
            if execution.fused is True:
                self.check_fusable()
        except InputError:
            self.execution = Execution()
            raise

    def _compile_graph(self, optimizer: Any, **kwargs: Any) -> None:
        if kwargs.get("jit_compile", "auto") == "auto":
            kwargs["jit_compile"] = not kwargs.get("run_eagerly") and backend.can_compile(self)
        # A batch already runs many steps in one call.
        super().compile(optimizer, **kwargs | {"steps_per_execution": 1})
        if not self.optimizer.built:
            self.optimizer.build(self.trainable_variables)

    def compile_from_config(self, config: dict[str, Any]) -> None:
        self.compile(**keras.saving.deserialize_keras_object(config))

    @property
    def fused(self) -> bool:
        """Whether `fit` runs on the fused kernel."""
        return bool(self.compiled and self.execution.fused and not self.why_not_fused())

    def check_fusable(self) -> None:
        if reason := self.why_not_fused():
            raise InputError(
                f"The fused kernel cannot train this model: {reason}. Use fused='auto' or False."
            )

    def in_own_words(self, corpus: Corpus) -> Corpus:
        """The corpus with the casing, tokenizing rules and phrases of the model's first one."""
        return corpus.respelled(self.assets.text_settings)

    def fit(
        self,
        x: Corpus,
        *,
        epochs: int = 1,
        verbose: int | str = "auto",
        callbacks: Sequence[keras.callbacks.Callback] | None = None,
        validation_split: float = 0.0,
        validation_data: Corpus | None = None,
        initial_epoch: int = 0,
        steps_per_epoch: int | None = None,
        validation_steps: int | None = None,
        validation_freq: int | list[int] = 1,
        **unsupported: Any,
    ) -> keras.callbacks.History:
        """Trains on a corpus. The model makes and shuffles its own batches.

        Args:
            x: The corpus.
            epochs: The epoch to end with, as in Keras. See `recommended_epochs`.
            verbose: 0 is silent, 1 or "auto" shows a bar, and 2 a line for each epoch.
            callbacks: Keras's, and those of `ck.callbacks`.
            validation_split: The share of the corpus to hold out and score.
            validation_data: Another corpus to score, in place of that share.
            initial_epoch: How many epochs are done already.
            steps_per_epoch: The most batches in an epoch. One batch may hold many steps.
            validation_steps: The most batches to score.
            validation_freq: Scores after every so many epochs, or after those listed.

        Returns:
            A `History` of the loss and each of its parts.
        """
        _check_call("fit", x, unsupported)
        if not self.sizes.inference_only:  # which is refused later, with a better message
            self._assert_compile_called("fit")
        check_counts(0, epochs=epochs, initial_epoch=initial_epoch)
        check_counts(
            0, steps_per_epoch=steps_per_epoch or 0, validation_steps=validation_steps or 0
        )
        if not 0 <= validation_split < 1:
            raise InputError(f"`validation_split` must be in [0, 1). Received: {validation_split}.")
        x = self.in_own_words(x)
        if validation_data is not None:
            _check_call("validation_data", validation_data, {})
            validation_data, validation_split = self.in_own_words(validation_data), 0.0
        epochs = min(epochs, keras.config.max_epochs() or epochs)
        steps_per_epoch = steps_per_epoch or keras.config.max_steps_per_epoch()
        verbose = verbose if backend.is_writer() else 0
        run = TrainingState(epochs=epochs, epoch=initial_epoch, decay=self.settings.falling_rate)
        checkpoint = Checkpoint.among(callbacks)
        others = [one for one in flattened(callbacks) if one is not checkpoint]
        if self.large_arrays() and any(getattr(c, "restore_best_weights", False) for c in others):
            warn(
                "restore_best_weights restores the word vectors, but not the unit vectors, which "
                "are on disk. Use ModelCheckpoint(save_best_only=True), or unit_memory=None."
            )
        warn_of_idle_gpu()
        validation = Validation(
            split=validation_split,
            data=validation_data,
            steps=validation_steps,
            freq=validation_freq,
        )
        return fit_corpus(
            self,
            x,
            run,
            validation=validation,
            steps_per_epoch=steps_per_epoch,
            checkpoint=checkpoint,
            callbacks=others,
            verbose=verbose,
        )

    def evaluate(self, x: Any = None, **kwargs: Any) -> Any:
        """The losses on a corpus.

        Args:
            x: Any corpus.
            **kwargs: Those of `keras.Model.evaluate`, such as `return_dict`.
        """
        if isinstance(x, str | Path | list):  # but `fit` passes a dataset
            check_corpus("evaluate", x)
        if isinstance(x, Corpus):
            batches, _ = self.make_batches(self.in_own_words(x), 0.0, training=False)
            x = GraphTrainer(self, batches).scoring_dataset(kwargs.pop("steps", None))
            kwargs["callbacks"] = [
                *self.scoring_callbacks(batches),
                *(kwargs.get("callbacks") or []),
            ]
        return super().evaluate(x, **kwargs)

    def predict(self, x: Any, *args: Any, **kwargs: Any) -> Any:
        if isinstance(x, Corpus) or _is_text(x):
            raise InputError(
                "This model's outputs are its losses. For vectors, use "
                "model.text_encoder().encode(texts), or model.word_vectors().embed(words)."
            )
        return super().predict(x, *args, **kwargs)

    def train_step(self, *arguments: Any) -> Any:
        return backend.train_steps(self, arguments, self._minibatches_per_step)

    def compute_loss(
        self,
        x: Any = None,
        y: Any = None,
        y_pred: Any = None,
        sample_weight: Any = None,
        training: bool = True,
    ) -> Tensor:
        """What a step descends. `History` shows means instead, whatever this is."""
        objective = sum(self.losses)
        for part, weight in self._part_weights.items():
            total, count = _totals(y_pred, part)
            if not self._summed:
                total = ops.divide_no_nan(
                    total, backend.sum_over_replicas(ops.stop_gradient(count))
                )
            objective += weight * total
        return objective

    def compute_metrics(
        self, x: Any, y: Any, y_pred: Any, sample_weight: Any = None
    ) -> dict[str, Tensor]:
        for part, mean in zip(self._part_weights, self._part_means, strict=True):
            total, count = _totals(y_pred, part)
            mean.update_state(ops.divide_no_nan(total, count), sample_weight=count)
        return self.get_metrics_result()

    def get_metrics_result(self) -> dict[str, Tensor]:
        parts = {mean.name: mean.result() for mean in self._part_means}
        loss = sum(weight * parts[f"{part}_loss"] for part, weight in self._part_weights.items())
        return {"loss": loss, **parts}


def _totals(outputs: Mapping[str, Tensor], part: str) -> tuple[Tensor, Tensor]:
    return ops.sum(outputs[f"{part}_loss"]), ops.sum(outputs[f"{part}_count"])


def _is_text(x: object) -> bool:
    """Whether it is a string, or a list, array or column of strings or of token lists."""
    while isinstance(x, list | tuple) and x:
        x = x[0]
    if isinstance(x, np.ndarray) or hasattr(x, "to_numpy"):
        return np.asarray(x).dtype.kind in "OSTU"
    return isinstance(x, str | bytes)


def check_corpus(caller: str, corpus: object) -> None:
    if not isinstance(corpus, Corpus):
        raise InputError(
            f"{caller} takes a Corpus, not a {type(corpus).__name__}. Make one with "
            "Corpus.build (files), Corpus.from_texts, Corpus.from_sentences or Corpus.open."
        )


def _check_call(caller: str, corpus: object, unsupported: Mapping[str, Any]) -> None:
    check_corpus(caller, corpus)
    for name, value in unsupported.items():
        if name not in inspect.signature(keras.Model.fit).parameters:
            valid = list(inspect.signature(CorpusModel.fit).parameters)[2:-1]
            raise InputError(f"{caller} has no argument `{name}`. {suggestion(name, valid)}")
        if value is not None and (name, value) != ("shuffle", True):
            raise InputError(
                f"{caller} does not take `{name}`: the model makes and shuffles its own batches. "
                "Their size is an option of create_model."
            )
