"""From any strings to classes and their probabilities, as a trained model reads them."""

from collections.abc import Iterable, Iterator
from itertools import pairwise
from numbers import Real
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from cmw_keras.classifier import tokenizing
from cmw_keras.classifier.calibration import Calibration
from cmw_keras.classifier.features import Features, corpus_tokens, settings_for
from cmw_keras.embeddings.export import Export
from cmw_keras.embeddings.pooling import Tokens
from cmw_keras.encoder import TextEncoder, inputs
from cmw_keras.errors import InputError, check_count
from cmw_keras.files import PathLike
from cmw_keras.formats import exports
from cmw_keras.formats.model_file import open_model
from cmw_keras.kernels.text.hinge import Weights, class_scores, padded_width
from cmw_keras.text import TextSettings, Tokenizer
from cmw_keras.text.given import Text, is_corpus

if TYPE_CHECKING:
    from cmw_keras.corpus import Corpus

POOLING = "class_scores"
TEXTS_AT_ONCE = 256  # whose features and scores then stay in the processor's cache


class Classifier:
    """Predicts the classes of texts, without Keras.

    Make one with `model.classifier()` or `Classifier.load`. It never changes, so threads and
    forked processes may share it, and it can be pickled. A text that is empty or missing, or in
    which nothing is known, gets each class's share of the training texts.

    Attributes:
        classes: The sorted tuple of what it can predict.
        multilabel: Whether a text may have several classes.
        export: All that it is made from.

    Example:
        classifier = ck.Classifier.load("model.keras")
        classifier.predict(["My card has not arrived."])  # ["card_arrival"]
        classifier.predict_top(["My card has not arrived."], k=2)
    """

    def __init__(self, export: Export) -> None:
        options, tables = export.options, export.tables
        self.export, self.multilabel = export, bool(options["multilabel"])
        self.classes: tuple[Any, ...] = tuple(options["classes"])
        self._features = Features(
            tables["keys"],
            options["ngrams"],
            export.text_settings.language,
            stored_encoder(export),
            options["encoder_weight"],
        )
        self._weights = Weights(*(tables[name] for name in Weights._fields))
        self._prior, self._unclassed = tables["prior"][:-1], tables["prior"][-1]
        self._calibration = Calibration(*tables["calibration"].tolist())
        self._check_tables()

    @classmethod
    def load(cls, path: PathLike, *, tokenizer: Tokenizer | None = None) -> Self:
        """Opens a saved `text_classifier`, without importing TensorFlow.

        Args:
            path: A `.keras` file from `save`, `save_for_inference` or a checkpoint.
            tokenizer: The function that the corpus was built with, if any. No file holds it.

        Raises:
            InputError: The file is damaged, of a later version, or of another preset.
        """
        with open_model(path) as file:
            if (file.assets["export"] or {}).get("pooling") != POOLING:
                raise InputError(
                    f"{path} holds {file.config['name']}, which has no classes. Train "
                    "text_classifier, to which you can give this model as its `encoder`."
                )
            export = file.export().with_tokenizer(tokenizer)
            with file.damage_reported():
                return cls(export)

    @property
    def text_settings(self) -> TextSettings:
        """How the model tokenizes."""
        return self.export.text_settings

    def predict(self, texts: "Iterable[Text] | Corpus") -> list[Any]:
        """Each text's best class, or if `multilabel` a list of classes, the best first.

        That list has those with a probability of at least 0.5. If every training text had a class,
        it has at least the best one.

        Args:
            texts: A list, generator or pandas column of texts of any length, each a string or a
                list of tokens. A `Corpus` stands for its documents.
        """
        found: list[Any] = []
        for part in self.probabilities_in_parts(texts):
            if self.multilabel:
                rankings = self._rankings(part, self.decide(part))
                found += [[name for name, _ in ranking] for ranking in rankings]
            else:
                found += map(self.classes.__getitem__, part.argmax(axis=1).tolist())
        return found

    def predict_top(
        self, texts: "Iterable[Text] | Corpus", k: int = 3, threshold: float = 0.0
    ) -> list[list[tuple[Any, float]]]:
        """For each text, its likeliest classes as `(class, probability)`, the best first.

        Args:
            texts: As for `predict`.
            k: The most classes for a text.
            threshold: The least probability.
        """
        check_count("k", k)
        if k < 1 or not (isinstance(threshold, Real) and 0 <= threshold <= 1):
            raise InputError(
                f"`k` must be at least 1, and `threshold` from 0 to 1. Received: k={k}, "
                f"threshold={threshold!r}."
            )
        found, place = [], -min(k, len(self.classes))
        for part in self.probabilities_in_parts(texts):
            least = np.maximum(np.partition(part, place)[:, [place]], threshold)
            found += [ranking[:k] for ranking in self._rankings(part, part >= least)]
        return found

    def predict_proba(self, texts: "Iterable[Text] | Corpus") -> np.ndarray:
        """Calibrated probabilities, float32 `[texts, classes]`. Unless `multilabel`, they sum to 1.

        Args:
            texts: As for `predict`.
        """
        none = np.empty((0, len(self.classes)), np.float32)
        return np.concatenate([none, *self.probabilities_in_parts(texts)])

    def probabilities_in_parts(self, texts: "Iterable[Text] | Corpus") -> Iterator[np.ndarray]:
        """The rows of `predict_proba`, a few at a time, so that memory stays bounded."""
        tables = self.export.tables
        for tokens in self._tokens(texts):
            read, known = self._features.read(tokens)
            for first in range(0, len(read), TEXTS_AT_ONCE):
                chosen = np.arange(first, min(first + TEXTS_AT_ONCE, len(read)))
                bags = read.bags(chosen, tables["feature_weights"])
                scores = class_scores(bags, self._weights, len(self.classes))
                part = self._calibration.probabilities(
                    scores, tables["log_weights"], self.multilabel
                )
                part[~known[chosen]] = self._prior
                yield part

    def decide(self, probabilities: np.ndarray) -> np.ndarray:
        """Which classes `predict` gives for these probabilities: boolean `[texts, classes]`."""
        chosen = probabilities >= (0.5 if self.multilabel else np.inf)
        if not (self.multilabel and self._unclassed):
            chosen[np.arange(len(chosen)), probabilities.argmax(axis=1)] = True
        return chosen

    def _tokens(self, texts: Any) -> Iterable[Tokens]:
        if not is_corpus(texts):
            return tokenizing.text_chunks(texts, self.text_settings)
        settings = settings_for(texts, self.text_settings)
        if settings == texts.text_settings:
            return [corpus_tokens(texts)]
        return inputs.text_chunks(inputs.token_lists(texts), settings)

    def _rankings(self, part: np.ndarray, chosen: np.ndarray) -> list[list[tuple[Any, float]]]:
        texts, columns = np.divmod(np.flatnonzero(chosen), len(self.classes))
        order = np.lexsort((-(values := part[texts, columns]), texts))
        names = map(self.classes.__getitem__, columns[order].tolist())
        pairs = list(zip(names, values[order].tolist(), strict=True))
        edges = np.searchsorted(texts, np.arange(len(part) + 1)).tolist()
        return [pairs[start:stop] for start, stop in pairwise(edges)]

    def _check_tables(self) -> None:
        """The kernels trust these, and would otherwise read past an array."""
        (common, rare, starts, classes), count = self._weights, len(self.classes)
        features = len(self._features)
        if not (
            common.shape[1:] == (padded_width(count),)
            and self._prior.shape == self.export.tables["log_weights"].shape == (count,)
            and rare.shape == (len(classes), 1)
            and starts.shape == (features - len(common) + 1,)
            and self.export.tables["feature_weights"].shape == (features + 1,)
            and 0 <= starts.min() <= starts.max() <= len(classes)
            and 0 <= classes.min() <= classes.max() < count
        ):
            raise ValueError("The classifier's tables do not fit each other.")

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.export,)

    def __deepcopy__(self, memo: Any) -> Self:
        return self

    def __repr__(self) -> str:
        return f"<Classifier of {len(self.classes):,} classes, by {len(self._features):,} features>"


def stored_encoder(export: Export) -> TextEncoder | None:
    """The option "encoder" is that one's own export, whose tables are among the classifier's."""
    if not (content := export.options["encoder"]):
        return None
    return TextEncoder(exports.read_export(content, lambda place: export.tables[place["table"]]))
