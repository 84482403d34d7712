"""The one base class of every model: the calls that users make, and those that a family supplies.

Its longer jobs have modules of their own: `fitting`, `losses`, `exporting`, `saving` and
`weight_files`. `CompactModel` is here because each of the two classes needs the other.
"""

import dataclasses
import inspect
import json
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, NoReturn, Self

import keras
import numpy as np

from cmw_keras import backend
from cmw_keras.backend import Tensor, keras_internals
from cmw_keras.corpus import Corpus, Vocabulary
from cmw_keras.corpus.given import FirstTexts, GivenTexts, Texts
from cmw_keras.embeddings.export import Export
from cmw_keras.encoder import TextEncoder
from cmw_keras.errors import InputError, warn
from cmw_keras.files import PathLike, new_hdf5, open_hdf5
from cmw_keras.formats import migrations, weights_file
from cmw_keras.formats.model_file import ASSETS_FILE, WEIGHTS_FILE, NoExportError, read_assets
from cmw_keras.models import (
    by_name,
    checks,
    exporting,
    fitting,
    saving,
    table_backbones,
    weight_files,
)
from cmw_keras.models.assets import Assets, Sizes
from cmw_keras.models.backbone import Backbone
from cmw_keras.models.losses import PartLosses
from cmw_keras.models.settings import Settings
from cmw_keras.text import TextSettings
from cmw_keras.text.given import Text
from cmw_keras.training import optimizers
from cmw_keras.training.checkpoint import Checkpoint
from cmw_keras.training.execution import Execution
from cmw_keras.training.feed import Batches, GraphTrainer
from cmw_keras.training.loop import Trainer
from cmw_keras.training.paths import choose_path
from cmw_keras.training.replicas import Split
from cmw_keras.training.state import DuringFit, TrainingState
from cmw_keras.vectors import WordVectors

Graph = tuple[Mapping[str, Any], Mapping[str, Any]]  # the named inputs and outputs


class CorpusModel(keras_internals.CloneHook, keras.Model):
    """A functional model that trains on a corpus, and ends in an `Export` that answers queries.

    A family's constructor is `(settings, sizes, *, name=None)`: it builds the graph from those
    alone, and passes it here. The family also supplies `settings_class`, `from_corpus`,
    `make_batches` and `draft_export`.

    Args:
        graph: It has two outputs of shape `[minibatches]` for each part of the loss.
        sizes: What the corpus decided about the weights' shapes.
        part_losses: Those parts.
        minibatches_per_step: Splits each batch into optimizer steps of this many minibatches, which
            run in one compiled loop. None makes the whole batch one step.
    """

    settings_class: ClassVar[type[Settings]] = Settings
    epoch_name: ClassVar[str] = "Epoch"  # in progress reports
    settings: Any  # a `settings_class`
    assets: Assets

    def __init__(
        self,
        graph: Graph,
        settings: Settings,
        sizes: Sizes,
        part_losses: PartLosses,
        *,
        minibatches_per_step: int | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__(inputs=dict(graph[0]), outputs=dict(graph[1]), name=name)
        backend.note_process()
        self.settings, self.sizes, self.part_losses = settings, sizes, part_losses
        self.execution, self.during_fit = Execution(), DuringFit()
        self.first_texts, self.latest_result = FirstTexts(), exporting.LatestResult()
        self._part_means = list(part_losses.means.values())  # where Keras finds and saves them
        self._minibatches_per_step = minibatches_per_step
        self._untrained_digest: str | None = None
        self._graph_options: tuple[tuple[str, Any], ...] = ()  # those that `compile` was given

    # What a family supplies

    @classmethod
    def from_corpus(cls, corpus: Corpus, settings: Any, *, name: str | None = None) -> Self:
        """An untrained model for this corpus, with its `assets` set."""
        raise NotImplementedError

    @classmethod
    def read_texts(cls, texts: Any, name: str, settings: TextSettings | None = None) -> Corpus:
        """A corpus of a user's strings or token lists, by a model's `settings` if there is one."""
        given = GivenTexts(texts, name)
        return given.corpus(settings or given.recommended_settings())

    def make_batches(
        self, corpus: Corpus, validation_split: float, *, training: bool
    ) -> tuple[Batches, Batches | None]:
        """The corpus's batches, and the held-out ones if `validation_split` is not 0.

        `training` is False when the first are only to be scored.
        """
        raise NotImplementedError

    def draft_export(self) -> Export | None:
        """The export with `exporting.Weight`s for tables. None if there is no table of words."""
        return None

    def before_fit(
        self, corpus: Corpus, held_out: float, verbose: int | str, checkpoint: Checkpoint | None
    ) -> None:
        """Any stages that come before the epochs. It runs after a checkpoint is restored.

        Call `checkpoint.save()` after a long one, and skip it if the weights show that it is done.
        """

    def after_fit(self, batches: Any, state: TrainingState) -> None:
        """Anything that the weights need after the last epoch, and before they are exported."""

    def graph_trainer(self, batches: Any) -> GraphTrainer:
        return GraphTrainer(self, batches, self.split_of)

    def kernel_trainer(self, batches: Any, state: TrainingState) -> Trainer:
        """The fused kernel, on the text of what `make_batches` gave."""
        raise NotImplementedError

    def why_no_kernel(self) -> str | None:
        """The reason that the family's kernel cannot train this model, or None if it can."""
        return "this family has none"

    def loss_limits(self) -> dict[str, float]:
        """For some of the losses, a value above which training has diverged."""
        return {}

    def family_callbacks(
        self, trainer: Any, scored: Any, state: TrainingState | None
    ) -> list[keras.callbacks.Callback]:
        """What the family needs as the trainer trains, and these batches are scored.

        In `evaluate`, `trainer` and `state` are None.
        """
        return []

    def disk_arrays(self) -> saving.DiskArrays | None:
        return None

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

        A compiled model keeps whatever is not given, including its optimizer and that one's
        state. The arguments after the first say how `fit` runs, and no file stores them.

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
        options = {"fused": fused, "repeatable": repeatable, "threads": threads}
        options["merge_interval"] = merge_interval
        given: dict[str, Any] = {key: value for key, value in options.items() if value is not None}
        before, execution = self.execution, dataclasses.replace(self.execution, **given)
        if optimizer is None and self.compiled:
            optimizer = optimizers.rebuilt(self.optimizer, self.trainable_variables)
        keeps_graph = given and self.compiled and optimizer is self.optimizer and not kwargs
        if not keeps_graph:
            self._compile_graph(self.make_optimizer() if optimizer is None else optimizer, kwargs)
        self.execution = execution
        if fused is True:
            try:
                choose_path(fused, self.why_not_fused())
            except InputError:
                self.execution = before
                raise

    def _compile_graph(self, optimizer: Any, options: dict[str, Any]) -> None:
        # Keras cannot do both, so turning one on forgets the other.
        given = {name: options[name] for name in ("jit_compile", "run_eagerly") if name in options}
        kept = {} if True in given.values() else dict(self._graph_options)
        self._graph_options, options = tuple((kept | given).items()), kept | options
        if options.get("jit_compile", "auto") == "auto":
            options["jit_compile"] = not options.get("run_eagerly") and backend.can_compile(self)
        checks.check_unshared(optimizer, self.weights)
        # A batch already runs many steps in one call.
        super().compile(optimizer, **options | {"steps_per_execution": 1})
        if not self.optimizer.built:
            self.optimizer.build(self.trainable_variables)

    def compile_from_config(self, config: dict[str, Any]) -> None:
        self.compile(**keras.saving.deserialize_keras_object(config))

    @property
    def fused(self) -> bool:
        """Whether `fit` runs on the fused kernel."""
        return bool(self.compiled and self.execution.fused and not self.why_not_fused())

    def why_not_fused(self) -> str | None:
        """The first reason that the kernel would not do what this compiled model's graph does."""
        overridden = (
            getattr(getattr(self, name), "__func__", None) is not getattr(CorpusModel, name)
            for name in ("train_step", "compute_loss")
        )
        if self.run_eagerly or any(overridden):
            return "it would not run eagerly, or run your own train_step or compute_loss"
        return self.why_no_kernel()

    def read(self, texts: Texts, name: str) -> Corpus:
        """A corpus with the casing, tokenizing rules and phrases of the model's first one."""
        if self.sizes.inference_only:
            raise InputError(
                "This model came from save_for_inference, which leaves out what training and its "
                "losses need. Load a file from model.save()."
            )
        settings = self.assets.text_settings
        corpus = texts if isinstance(texts, Corpus) else self.read_texts(texts, name, settings)
        return corpus.respelled(settings)

    def fit(
        self,
        x: Texts,
        *,
        epochs: int | None = None,
        verbose: int | str = "auto",
        callbacks: Sequence[keras.callbacks.Callback] | None = None,
        validation_split: float = 0.0,
        validation_data: Texts | None = None,
        initial_epoch: int = 0,
        steps_per_epoch: int | None = None,
        validation_steps: int | None = None,
        validation_freq: int | list[int] = 1,
        **unsupported: Any,
    ) -> keras.callbacks.History:
        """Trains on a corpus, and exports the result. The model makes its own batches.

        Args:
            x: A `Corpus`, or a list or column of strings or of token lists.
            epochs: The epoch to end with, as in Keras. By default, `recommended_epochs`.
            verbose: 0 is silent, 1 or "auto" shows a bar, and 2 a line for each epoch.
            callbacks: Keras's, and those of `ck.callbacks`.
            validation_split: The share of the corpus to hold out and score.
            validation_data: Other text to score, in place of that share.
            initial_epoch: How many epochs are done already.
            steps_per_epoch: The most batches in an epoch. One batch may hold many steps.
            validation_steps: The most batches to score.
            validation_freq: Scores after every so many epochs, or after those listed.

        Returns:
            A `History` of the loss and each of its parts.
        """
        checks.check_unsupported(unsupported, CorpusModel.fit)
        options = fitting.FitOptions(
            epochs=epochs,
            verbose=verbose,
            callbacks=callbacks,
            validation_split=validation_split,
            initial_epoch=initial_epoch,
            steps_per_epoch=steps_per_epoch,
            validation_steps=validation_steps,
            validation_freq=validation_freq,
        )
        return fitting.fit(self, x, validation_data, options)

    def check_coverage(self, corpus: Corpus) -> None:
        """Warns if `fit` will pass over many of the corpus's words."""
        remedy = "Create a model from this corpus"
        if hasattr(self, "extended"):
            remedy = "To add them, train model.extended(corpus)"
        checks.warn_of_missing_words(corpus, self.assets, self.settings.min_count, remedy)

    def run_identity(self) -> dict[str, Any]:
        """What of the model must be the same for a checkpoint to resume its run."""
        settings, sizes = self.settings.to_dict(), vars(self.sizes)
        return {
            "model": type(self).__name__,
            "optimizer class": type(backend.inner_optimizer(self)).__name__,
            "vocabulary": self.weights_header().digest.hex(),
            "teacher or given vectors": self.assets.extra.given_vectors,
            "frozen layers": by_name.frozen_layers(self),
            **{key: settings[key] for key in settings if key not in self.settings.after_training},
            **{f"size of {name}": sizes[name] for name in sizes if name != "word_blocks"},
        }

    def make_trainer(
        self, corpus: Corpus, validation_split: float, state: TrainingState
    ) -> tuple[Trainer, Batches | None]:
        """What trains on the corpus, and the held-out batches. It plans the epochs in `state`."""
        path = choose_path(self.execution.fused, self.why_not_fused(), state.path)
        batches, held_out = self.make_batches(corpus, validation_split, training=True)
        on_kernel = path == "kernel"
        trainer = self.kernel_trainer(batches, state) if on_kernel else self.graph_trainer(batches)
        state.plan(trainer.batches.count, path)
        return trainer, held_out

    def evaluate(self, x: Any = None, **kwargs: Any) -> Any:
        """The losses on a corpus.

        Args:
            x: Any `Corpus`, or a list or column of strings or of token lists.
            **kwargs: Those of `keras.Model.evaluate`, such as `return_dict`.
        """
        if not checks.is_graph_input(x):
            batches, _ = self.make_batches(self.read(x, "x"), 0.0, training=False)
            trainer = GraphTrainer(self, batches, self.split_of)
            x, given = trainer.scoring_dataset(kwargs.pop("steps", None)), kwargs.get("callbacks")
            kwargs["callbacks"] = [*self.family_callbacks(None, batches, None), *(given or [])]
        return super().evaluate(x, **kwargs)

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
        return self.part_losses.objective(y_pred, sum(self.losses))

    def compute_metrics(
        self, x: Any, y: Any, y_pred: Any, sample_weight: Any = None
    ) -> dict[str, Tensor]:
        self.part_losses.update_means(y_pred)
        return self.get_metrics_result()

    def get_metrics_result(self) -> dict[str, Tensor]:
        return self.part_losses.logs()

    # Queries

    def result(self) -> exporting.Result:
        """The export of the weights as they are now. It is made again only if they changed."""
        if (draft := self.draft_export()) is None:
            raise NoExportError(self.name)
        return self.latest_result.of(draft)

    def post_process(self) -> None:
        """Finishes the export now, unless that is only a copy of some weights."""
        if (draft := self.draft_export()) and draft.postprocessing:
            self.result()

    def queried_digest(self) -> str | None:
        """A hash of the weights that queries read."""
        draft = self.draft_export()
        return exporting.weights_digest(draft) if draft else None

    def note_untrained(self) -> None:
        """Has queries warn for as long as the weights stay as they are now."""
        self._untrained_digest = self.queried_digest()

    def warn_if_untrained(self) -> None:
        if self._untrained_digest and self._untrained_digest == self.queried_digest():
            warn("This model is not trained, so its vectors are random. Call model.fit first.")
        else:
            self._untrained_digest = None

    def text_encoder(self) -> TextEncoder:
        """The model as it is now, for queries in NumPy. Later training leaves it unchanged."""
        self.warn_if_untrained()
        return self.result().encoder()

    def word_vectors(self) -> WordVectors:
        """A copy of the vocabulary's vectors, with unseen words if the family has them."""
        return self.text_encoder().word_vectors().copy()

    def embed_sentences(self, sentences: Iterable[Text]) -> np.ndarray:
        """A vector for each text, as from `text_encoder().encode(sentences)`.

        Args:
            sentences: Texts of any length, each a string or a list of tokens.

        Returns:
            float32 `[sentences, dimension]`.
        """
        return self.text_encoder().encode(sentences)

    def predict(self, x: Any, *args: Any, **kwargs: Any) -> Any:
        """A vector for each text, as from `embed_sentences`.

        Args:
            x: A list or column of strings or of token lists. All but CMW also take a `Corpus`.
            *args, **kwargs: Those of `keras.Model.predict`, such as `verbose`, are ignored. Any
                others go to `embed_sentences`, such as CMW's `heads`.

        Returns:
            float32 `[texts, dimension]`.
        """
        if checks.is_graph_input(x):
            return super().predict(x, *args, **kwargs)
        ignored = inspect.signature(keras.Model.predict).parameters
        return self.embed_sentences(x, **{key: kwargs[key] for key in kwargs if key not in ignored})

    def to_backbone(self) -> Backbone:
        """A trainable Keras model with a copy of the vectors, to build your own model on.

        Its `"pooled_output"` is what `predict` gives. Its `"sequence_output"` has the vector that
        each token would get as a text of its own.
        """
        return table_backbones.build_backbone(self.text_encoder().pooling)

    def to_embedding_layer(self, **options: Any) -> keras.layers.Embedding:
        """The word vectors as a Keras `Embedding`.

        Args:
            **options: Those of `WordVectors.to_embedding_layer`.
        """
        return self.word_vectors().to_embedding_layer(**options)

    # Saving

    def save(self, filepath: PathLike, overwrite: bool = True, **kwargs: Any) -> None:
        """Writes one `.keras` file, whole or not at all, for both training and queries.

        Args:
            filepath: Its name must end in `.keras`.
            overwrite: False raises `InputError` if the file exists.
            **kwargs: Those of `keras.Model.save`.
        """

        def write(path: Path) -> None:
            self.post_process()
            saving.write_archive(self, path, **kwargs)

        saving.write_file(saving.model_path(filepath), overwrite, write)

    def save_for_inference(
        self,
        filepath: PathLike,
        overwrite: bool = True,
        *,
        documents: bool = False,
        dtype: str | None = None,
        dimension: int | None = None,
    ) -> None:
        """As `save`, without what only training needs, and by default without the documents.

        With a `dtype` or a `dimension` the file is compact. It holds the `TextEncoder` alone,
        without the character model.

        Args:
            filepath: Its name must end in `.keras`.
            overwrite: False raises `InputError` if the file exists.
            documents: True keeps the training documents' labels, vectors and word counts, which
                `unit_vectors`, `infer_documents` and `nearest_documents` need.
            dtype: "float32", "float16" or "int8".
            dimension: Keeps this many principal components.
        """
        if dtype is None and dimension is None:
            self.warn_if_untrained()
            self.for_inference(documents).save(filepath, overwrite)
        elif documents:
            raise InputError(
                "A compact file holds no documents. Leave out `dtype` and `dimension`."
            )
        else:
            encoder = self.text_encoder().compact(dtype or "float32", dimension)
            CompactModel.of(self, encoder.export).save(filepath, overwrite)

    def for_inference(self, documents: bool) -> "CorpusModel":
        """A copy that answers queries alike, and has no optimizer."""
        return self.rebuilt(self.settings, self.sizes, self.assets)

    def rebuilt(self, settings: Any, sizes: Sizes, assets: Assets) -> Self:
        """An uncompiled model that has the weights whose shapes are the same as this one's."""
        family: Any = type(self)
        copy = family(settings, sizes, name=self.name)
        copy.assets = assets
        by_name.copy_weights(self, copy)
        return copy

    def write_archive(self, path: Path) -> None:
        """Writes a model file with no post-processing, which a checkpoint has no time for."""
        saving.write_archive(self, path)

    def restore(self, folder: Path) -> None:
        """Takes the state of an unpacked file of this same model."""
        text_settings = self.assets.text_settings  # with any tokenizer, which no file holds
        super().load_weights(folder / WEIGHTS_FILE)
        self.load_assets(folder / "assets")
        self.assets.text_settings = text_settings
        self.latest_result.forget()

    def save_weights(
        self, filepath: PathLike, overwrite: bool = True, max_shard_size: float | None = None
    ) -> None:
        """As in Keras. One file appears whole or not at all.

        Args:
            filepath: Its name must end in `.weights.h5`.
            overwrite: False raises `InputError` if the file exists.
            max_shard_size: Has Keras write several files of at most this many GB.
        """
        path, header = Path(filepath).expanduser(), self.weights_header()
        weight_files.save(self, path, header, self.disk_arrays(), overwrite, max_shard_size)

    def load_weights(self, filepath: PathLike, skip_mismatch: bool = False, **kwargs: Any) -> None:
        """As in Keras, but it refuses a damaged file, and one whose rows mean something else.

        Args:
            filepath: From `save_weights` or `save`.
            skip_mismatch: Skips weights of another shape, and only warns of another vocabulary.
            **kwargs: Those of `keras.Model.load_weights`.
        """
        header = weights_file.Header()
        if (path := Path(filepath).expanduser()).is_file():  # Keras also takes URLs.
            filepath, header = path, weights_file.read_header(path)
            ours = self.weights_header()
            weight_files.check_rows(path, header, ours, self.other_rows, skip_mismatch)
        with weight_files.all_or_nothing(self, self.assets, filepath):
            self.take_weights(filepath, header, skip_mismatch, **kwargs)
            if on_disk := self.disk_arrays():  # last, since these cannot be put back
                weight_files.load_disk_arrays(on_disk, path)
        self._untrained_digest = None

    def take_weights(
        self, path: PathLike, header: weights_file.Header, skip_mismatch: bool, **kwargs: Any
    ) -> None:
        """Loads a file whose header has been checked. A `ValueError` undoes it."""
        super().load_weights(path, skip_mismatch, **kwargs)

    def weights_header(self) -> weights_file.Header:
        return weight_files.header_of(self.settings, self.assets)

    @staticmethod
    def other_rows(extra: Mapping[str, Any]) -> dict[str, Any]:
        """What the rows that are not words stand for, by the `extra` of a weights file's header.

        A model takes a file's weights only if this is the same for both.
        """
        return {}

    def before_cloning(self) -> None:
        raise InputError(
            "keras.models.clone_model would copy the layers without the vocabulary. Use "
            "copy.deepcopy(model) for a copy, or create_model for one with new weights."
        )

    def get_config(self) -> dict[str, Any]:
        return {
            "format_version": migrations.MODEL_VERSION,
            "name": self.name,
            "settings": self.settings.to_dict(),
            "sizes": self.sizes.to_dict(),
            "frozen": by_name.frozen_layers(self),
        }

    @classmethod
    def from_config(cls, config: dict[str, Any], custom_objects: Any = None) -> Self:
        family: Any = cls
        config = migrations.model_config(cls.__name__, config)
        settings = cls.settings_class(**config["settings"])
        model = family(settings, Sizes(**config["sizes"]), name=config["name"])
        by_name.freeze(model, config["frozen"])
        return model

    def save_assets(self, folder: PathLike) -> None:
        content, draft = self.assets.save(folder), self.draft_export()
        content["export"] = draft and self.latest_result.save(folder, draft)
        Path(folder, ASSETS_FILE).write_text(json.dumps(content, separators=(",", ":")), "ascii")
        if on_disk := self.disk_arrays():
            with new_hdf5(Path(folder, saving.UNITS_FILE)) as file:
                on_disk.save(file)

    def load_assets(self, folder: PathLike) -> None:
        content = read_assets(Path(folder), type(self).__name__, self.get_config())
        self.assets = Assets.load(folder, content)
        if on_disk := self.disk_arrays():
            with open_hdf5(Path(folder, saving.UNITS_FILE)) as file:
                on_disk.load(file)
        if content["export"]:
            self.load_export(folder, content)

    def load_export(self, folder: PathLike, content: dict[str, Any]) -> None:
        """Keeps a post-processed export, which serves for as long as the weights are the file's."""
        if content["export"].get("weights_digest") and (draft := self.draft_export()):
            self.latest_result.load(folder, content, draft)


@keras.saving.register_keras_serializable(package="cmw_keras")
class CompactModel(CorpusModel):
    """An export as a `.keras` file. It has no Keras weights, and answers only queries."""

    def __init__(self, config: dict[str, Any]) -> None:
        settings, sizes = _settings_of(config), Sizes(inference_only=1)
        super().__init__(empty_graph(), settings, sizes, PartLosses({}), name=config["name"])
        self._config = json.dumps(config)  # that of the model that it came from
        self._export: Export | None = None

    @classmethod
    def of(cls, model: CorpusModel, export: Export) -> Self:
        config = {"family": type(model).__name__, **model.get_config()}
        config["settings"]["dimension"] = export.options["dimension"]
        compact = cls(config)
        compact.assets = Assets(model.vocabulary, export.text_settings)
        compact.assets.epochs_trained, compact._export = model.assets.epochs_trained, export
        return compact

    def draft_export(self) -> Export | None:
        return self._export

    def for_inference(self, documents: bool) -> Self:
        return self

    def get_config(self) -> dict[str, Any]:
        return json.loads(self._config)

    @classmethod
    def from_config(cls, config: dict[str, Any], custom_objects: Any = None) -> Self:
        return cls(migrations.model_config(cls.__name__, config))

    def load_export(self, folder: PathLike, content: dict[str, Any]) -> None:
        self._export = exporting.read_export(folder, content)
        self.result().encoder()  # which checks its tables

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise InputError(
            "This model came from save_for_inference, and holds only text_encoder() and "
            "word_vectors(). Load a file from model.save()."
        )

    extended = unit_vectors = infer_documents = _refuse
    nearest_documents = nearest_documents_batch = _refuse


def _settings_of(config: Mapping[str, Any]) -> Settings:
    """Those of the family that a compact model came from, if that is one of ours."""
    family = keras.saving.get_registered_object(f"cmw_keras>{config['family']}")
    return family.settings_class(**config["settings"]) if family else Settings()


def empty_graph() -> Graph:
    """The inputs and outputs of a model that has no Keras weights."""
    words = keras.Input((), dtype="int32", name="words")
    return {"words": words}, {"words": keras.layers.Identity(name="identity")(words)}
