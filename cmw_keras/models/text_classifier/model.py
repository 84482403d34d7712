"""`text_classifier`: a linear model over a text's features, each class against the rest."""

import dataclasses
import json
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any, Self

import keras
import numpy as np
from keras import ops

from cmw_keras import backend
from cmw_keras.backend import Tensor
from cmw_keras.classifier.calibration import Calibration
from cmw_keras.classifier.classifier import Classifier, stored_encoder
from cmw_keras.classifier.features import Features, settings_for
from cmw_keras.corpus import Corpus, Vocabulary
from cmw_keras.corpus.given import Texts
from cmw_keras.embeddings.export import Export
from cmw_keras.encoder import TextEncoder
from cmw_keras.errors import InputError, warn
from cmw_keras.evaluation.classes import check_has_classes, true_classes
from cmw_keras.files import PathLike
from cmw_keras.formats import weights_file
from cmw_keras.kernels.text.features import BIAS
from cmw_keras.kernels.text.hinge import Layout
from cmw_keras.layers.class_scores import ClassScores
from cmw_keras.layers.precision import full_precision
from cmw_keras.models import checks, exporting
from cmw_keras.models.assets import FamilyAssets, Sizes
from cmw_keras.models.base import CorpusModel
from cmw_keras.models.losses import PartLosses
from cmw_keras.models.text_classifier import calibration, export, kernel, start
from cmw_keras.models.text_classifier.batches import ClassBatches
from cmw_keras.models.text_classifier.examples import Examples, documents_with_classes
from cmw_keras.models.text_classifier.export import ClassifierAssets
from cmw_keras.models.text_classifier.graph import build_graph
from cmw_keras.models.text_classifier.settings import ClassifierSettings, adagrad_options
from cmw_keras.training.checkpoint import Checkpoint
from cmw_keras.training.replicas import Split
from cmw_keras.training.state import TrainingState

MOST_CLASSES = 30_000
MOST_EPOCHS, LEAST_EPOCHS = 15, 2
ENOUGH_TEXTS = 80_000  # over all the epochs


@dataclasses.dataclass
class _Fit:
    """What one call of `fit` was given, and the batches that it has made of that."""

    class_weight: Any = None
    epochs: int | None = None
    batches: tuple[ClassBatches, ClassBatches | None] | None = None


@keras.saving.register_keras_serializable(package="cmw_keras")
class TextClassifier(CorpusModel):
    """Learns one class or several for a text, from a corpus whose documents have classes.

    Example:
        corpus = ck.Corpus.from_texts(texts, classes=classes)
        model = ck.create_model("text_classifier", corpus)
        model.fit(corpus)
        model.classifier().predict(["My card has not arrived."])  # ["card_arrival"]
    """

    settings_class = ClassifierSettings
    assets: ClassifierAssets

    @full_precision()
    def __init__(
        self, settings: ClassifierSettings, sizes: Sizes, *, name: str | None = None
    ) -> None:
        graph, losses = build_graph(settings, sizes), PartLosses({"hinge": 1.0}, summed=True)
        super().__init__(graph, settings, sizes, losses, minibatches_per_step=1, name=name)
        self._fit, self._accuracy = _Fit(), keras.metrics.Mean(name="accuracy")

    @classmethod
    def from_corpus(
        cls,
        corpus: Corpus,
        settings: ClassifierSettings,
        *,
        name: str | None = None,
        encoder: TextEncoder | None = None,
    ) -> Self:
        settings, classes = _for_corpus(settings, corpus), list(corpus.classes)
        multilabel, language = bool(settings.multilabel), corpus.text_settings.language
        keys = start.commonest_keys(corpus, documents_with_classes(corpus, multilabel), settings)
        features = Features(keys, settings.ngrams, language, _checked_encoder(encoder))
        examples = Examples.of(corpus, features, classes, multilabel)
        counts = start.count_features(examples, len(features))
        layout = start.lay_out(counts, features.first_keyed, settings.max_weights)
        kept = layout.shape[0] + len(layout.starts) - 1
        counts.resize(kept, counts.shape[1])
        sizes = Sizes(
            document=len(examples),
            classes=len(classes),
            common_features=layout.shape[0],
            rare_features=len(layout.starts) - 1,
            rare_weights=len(layout.classes),
            keys=kept - features.first_keyed,
        )
        model = cls(settings, sizes, name=name)
        names = Vocabulary(map(json.dumps, classes), examples.class_counts(), sort=False)
        extra = FamilyAssets(given_vectors=_digest(encoder) if encoder else None)
        tokenizing = corpus.text_settings
        if not tokenizing.custom_tokenizer:  # The splitter lists words, and no token depends on it.
            tokenizing = dataclasses.replace(tokenizing, splitter=None)
        model.assets = ClassifierAssets(names, tokenizing, extra, classes=classes, encoder=encoder)
        layer = model.scores
        layer.keys.assign(keys[: sizes.keys])
        layer.starts.assign(layout.starts)
        layer.classes.assign(layout.classes)
        layer.feature_weights.assign(start.feature_weights(counts, len(examples)))
        layer.prior.assign(examples.prior())
        common = np.zeros(layer.common.shape, np.float32)
        common[BIAS, : len(classes)] = start.first_bias(examples)
        layer.common.assign(common)
        layer.calibration.assign(np.array(Calibration(), np.float32))
        return model

    @property
    def classes(self) -> tuple[Any, ...]:
        """What the columns of `predict` stand for."""
        return tuple(self.assets.classes)

    @property
    def scores(self) -> ClassScores:
        return self.get_layer("class_scores")

    @property
    def recommended_epochs(self) -> int:
        """From 2 to 15: enough to train on about 80,000 texts."""
        return max(LEAST_EPOCHS, min(round(ENOUGH_TEXTS / self.sizes.document), MOST_EPOCHS))

    # Training

    def fit(
        self, x: Texts, *, class_weight: Mapping[Any, float] | str | None = None, **kwargs: Any
    ) -> keras.callbacks.History:
        """Trains on a corpus, in any order of its documents, and calibrates the probabilities.

        Args:
            x: A `Corpus` whose documents have classes.
            class_weight: A dict from some of the classes to their weights, where the others have
                1. "balanced" weighs each class inversely to its number of texts.
            **kwargs: Those of every model's `fit`. `validation_split` holds out random texts.

        Returns:
            A `History` of the loss and the accuracy, which is that of each text's best class.
        """
        self._fit = _Fit(class_weight, kwargs.get("epochs"))
        try:
            return super().fit(x, **kwargs)
        finally:
            self._fit = _Fit()

    def read(self, texts: Any, name: str) -> Corpus:
        check_has_classes(texts)
        return texts.respelled(settings_for(texts, self.assets.text_settings))

    def check_coverage(self, corpus: Corpus) -> None:
        if new := true_classes(corpus, self.classes)[0][len(self.classes) :]:
            raise InputError(
                f"The corpus has {len(new):,} classes that the model lacks, such as {new[0]!r}. "
                "Create a model from a corpus that has them all."
            )
        used = len(documents_with_classes(corpus, self.settings.multilabel))
        if unused := corpus.num_documents - used:
            warn(
                f"{unused:,} of {corpus.num_documents:,} texts have no class, and are left out. To "
                "learn from them, train cmw_text on all the texts, and pass it as `encoder`."
            )

    def run_identity(self) -> dict[str, Any]:
        given = self._fit.class_weight
        if isinstance(given, Mapping):
            given = [str(given.get(name, 1)) for name in self.classes]
        return super().run_identity() | {"class_weight": str(given)}

    def before_fit(
        self, corpus: Corpus, held_out: float, verbose: int | str, checkpoint: Checkpoint | None
    ) -> None:
        layer, seed = self.scores, self.settings.seed
        training, validation = self._examples(corpus).split(held_out, seed)
        training = training.weighted(self._fit.class_weight, self.classes)
        # A later corpus may be a few corrections, so the first one still counts.
        prior = training.prior(self.vocabulary.counts, self.sizes.document)
        prior[-1] = max(prior[-1], _copy(layer.prior)[-1])
        layer.prior.assign(prior)
        layer.log_weights.assign(training.log_weights())
        is_first = not Calibration(*_copy(layer.calibration)).spread
        if is_first and validation:  # `create_model` also counted the texts that are now held out.
            counts = start.count_features(training, layer.feature_weights.shape[0] - 1)
            layer.feature_weights.assign(start.feature_weights(counts, len(training)))
        batches = self._batches(training, training=True)
        scored = self._batches(validation, training=False) if validation else None
        self._fit.batches = batches, scored
        if is_first:
            epochs = min(self._fit.epochs or self.recommended_epochs, 2 * MOST_EPOCHS)
            fitted = calibration.calibrate(batches, self.settings, epochs)
            layer.calibration.assign(np.array(fitted, np.float32))

    def after_fit(self, batches: ClassBatches, state: TrainingState) -> None:
        """Suits the calibration to the scores, which may have had more training or less."""
        layer = self.scores
        weights = batches.layout.weights(*map(_copy, (layer.common, layer.rare)))
        fitted = Calibration(*_copy(layer.calibration))
        gain = fitted.spread / calibration.spread(batches, weights)
        layer.calibration.assign(np.array(fitted._replace(gain=gain), np.float32))

    def make_batches(
        self, corpus: Corpus, validation_split: float, *, training: bool
    ) -> tuple[ClassBatches, ClassBatches | None]:
        if training and self._fit.batches:
            return self._fit.batches
        return self._batches(self._examples(corpus), training=training), None

    def _examples(self, corpus: Corpus) -> Examples:
        settings, assets = self.settings, self.assets
        features = Features(
            _copy(self.scores.keys),
            settings.ngrams,
            assets.text_settings.language,
            assets.encoder,
            settings.encoder_weight,
        )
        return Examples.of(corpus, features, self.classes, settings.multilabel)

    def _batches(self, examples: Examples, *, training: bool) -> ClassBatches:
        layer = self.scores
        layout = Layout(layer.common.shape, _copy(layer.starts), _copy(layer.classes))
        shared = _copy(layer.feature_weights), layout, backend.replicas(self)
        return ClassBatches(examples, self.settings, *shared, training=training)

    def split_of(self, name: str) -> Split:
        return Split(0)

    def make_optimizer(self, **options: Any) -> keras.optimizers.Optimizer:
        if self.settings.optimizer == "adagrad":
            options |= adagrad_options(self.sizes.document)
        return super().make_optimizer(**options)

    def why_no_kernel(self) -> str | None:
        return kernel.why_not(self, self.scores)

    def kernel_trainer(
        self, batches: ClassBatches, state: TrainingState
    ) -> kernel.HingeKernelTrainer:
        return kernel.HingeKernelTrainer(self, self.scores, batches)

    def compute_metrics(
        self, x: Any, y: Any, y_pred: Any, sample_weight: Any = None
    ) -> dict[str, Tensor]:
        right, texts = ops.sum(y_pred["right"]), ops.sum(y_pred["hinge_count"])
        self._accuracy.update_state(ops.divide_no_nan(right, texts), sample_weight=texts)
        return super().compute_metrics(x, y, y_pred, sample_weight)

    def get_metrics_result(self) -> dict[str, Tensor]:
        return {"loss": super().get_metrics_result()["loss"], "accuracy": self._accuracy.result()}

    # Queries

    def draft_export(self) -> Export:
        return export.draft(self.name, self.assets, self.settings, self.scores)

    def classifier(self) -> Classifier:
        """The model as it is now, for queries without Keras. Later training leaves it unchanged."""
        self.warn_if_untrained()
        result = self.result()
        return result.derived("classifier", partial(Classifier, result.export))

    def predict(self, x: Any, *args: Any, **kwargs: Any) -> Any:
        """The probability of each of `classes`, as from `classifier().predict_proba(x)`.

        Args:
            x: A list or column of strings or of token lists, or a `Corpus`.
            *args, **kwargs: Those of `keras.Model.predict`, such as `verbose`, are ignored.

        Returns:
            float32 `[texts, classes]`.
        """
        if checks.is_graph_input(x):
            return super().predict(x, *args, **kwargs)
        return self.classifier().predict_proba(x)

    # Saving

    def save_for_inference(
        self, filepath: PathLike, overwrite: bool = True, **options: Any
    ) -> None:
        """As `save`, without the optimizer's state, which is about half of the file.

        Args:
            filepath: Its name must end in `.keras`.
            overwrite: False raises `InputError` if the file exists.
            **options: Those of the other presets are refused.
        """
        if given := [name for name, value in options.items() if value]:
            raise InputError(
                f"A classifier's file takes no `{given[0]}`. For a smaller one, create the model "
                "with a lower `max_weights`, and with `encoder.compact(...)` as its encoder."
            )
        super().save_for_inference(filepath, overwrite)

    def weights_header(self) -> weights_file.Header:
        header = super().weights_header()
        return header._replace(extra={"given_vectors": self.assets.extra.given_vectors})

    @staticmethod
    def other_rows(extra: Mapping[str, Any]) -> dict[str, Any]:
        return {"encoder vectors": extra.get("given_vectors")}

    def load_export(self, folder: PathLike, content: dict[str, Any]) -> None:
        """Takes the classes and the encoder. The other tables are weights."""
        stored = content["export"]
        files = {name: place for name, place in stored["tables"].items() if "file" in place}
        found = exporting.read_export(
            Path(folder), content | {"export": stored | {"tables": files}}
        )
        classes, encoder = found.options["classes"], stored_encoder(found)
        self.assets = ClassifierAssets(**vars(self.assets), classes=classes, encoder=encoder)


def _for_corpus(settings: ClassifierSettings, corpus: Corpus) -> ClassifierSettings:
    """Decides `multilabel`, and checks that there is something to learn."""
    check_has_classes(corpus)
    multilabel = settings.multilabel
    if multilabel is None:
        multilabel = bool(np.diff(corpus.document_classes().indptr).max() > 1)
    if not 2 - multilabel <= len(corpus.classes) <= MOST_CLASSES:
        raise InputError(
            f"A classifier takes from 2 to {MOST_CLASSES:,} classes, and this corpus has "
            f"{len(corpus.classes):,}, such as {corpus.classes[0]!r}. Check which field holds them."
        )
    return settings.override({"multilabel": multilabel})


def _checked_encoder(encoder: Any) -> TextEncoder | None:
    if encoder is not None and not isinstance(encoder, TextEncoder):
        raise InputError(
            f"`encoder` must be a TextEncoder, not a {type(encoder).__name__}. Pass "
            "model.text_encoder() or ck.TextEncoder.load(path). A function from texts to vectors "
            "can be the `teacher` of a cmw_text model."
        )
    if encoder and encoder.export.is_sparse:
        raise InputError(f"{encoder.export.name} has sparse vectors, which no classifier can take.")
    return encoder


def _digest(encoder: TextEncoder) -> str:
    return exporting.digest(map(np.asarray, encoder.export.tables.values()))


def _copy(variable: keras.Variable) -> np.ndarray:
    return np.array(backend.view(variable))
