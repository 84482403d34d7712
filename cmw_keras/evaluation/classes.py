"""Scoring a classifier on a corpus whose documents have classes."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from scipy import sparse

from cmw_keras.display import Table
from cmw_keras.errors import InputError, warn
from cmw_keras.evaluation import statistics
from cmw_keras.evaluation.benchmark import Benchmark
from cmw_keras.evaluation.report import interval, percent
from cmw_keras.evaluation.results import Result
from cmw_keras.files import PathLike
from cmw_keras.text.given import is_corpus

if TYPE_CHECKING:
    from cmw_keras.classifier import Classifier
    from cmw_keras.corpus import Corpus

CALIBRATION_BINS = 10


class ClassScore(NamedTuple):
    """One class's part of a `ClassifierResult`. A share of nothing is NaN.

    Attributes:
        texts: How many have the class.
        interval: The 95% bootstrap interval of `f1`.
    """

    texts: int
    precision: float
    recall: float
    f1: float
    interval: tuple[float, float]


class _ClassedTexts(Benchmark):
    """Each item has the classes of one text."""

    @property
    def kind(self) -> str:
        return "classification"


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ClassifierResult(Result):
    """What `evaluate` returns for a classifier. Its `score` is how often the best class is right.

    That is accuracy, or with several classes a text, precision at 1 on the texts that have any.

    Attributes:
        classes: The classifier's, and then any that only the texts have.
        truth, predicted: Sparse boolean `[texts, classes]`. The second is what `predict` gives.
        confidences: The probability of each text's best class.
    """

    classes: tuple[Any, ...]
    truth: sparse.csr_array
    predicted: sparse.csr_array
    confidences: np.ndarray

    @property
    def macro_f1(self) -> float:
        """The mean F1 of the classes that the texts have, or that were predicted."""
        return float(np.mean([one.f1 for one in self.by_class.values()]))

    @cached_property
    def macro_f1_interval(self) -> tuple[float, float]:
        """The 95% bootstrap interval of `macro_f1`."""
        draws = np.nanmean(self._resampled_f1, axis=1)
        # A resample lacks some of the rare classes, which would shift it.
        low, high = np.percentile(draws - draws.mean() + self.macro_f1, [2.5, 97.5]).clip(0, 1)
        return float(low), float(high)

    @property
    def calibration_error(self) -> float:
        """The expected calibration error of the best class, over 10 equal ranges of probability."""
        confidences = self.confidences[self.known]
        bins = np.minimum(confidences * CALIBRATION_BINS, CALIBRATION_BINS - 1).astype(int)
        gaps = np.bincount(bins, confidences - self.outcomes[self.known])
        return float(np.abs(gaps).sum() / len(bins))

    @cached_property
    def by_class(self) -> dict[Any, ClassScore]:
        """The `texts`, `precision`, `recall`, `f1` and its `interval` of each of those classes."""
        used, counts = self._counts
        right, predicted, true = totals = counts.sum(axis=0).reshape(3, -1)
        with np.errstate(invalid="ignore"):
            shares = np.array([right / predicted, right / true, statistics.f1(*totals)]).T.tolist()
        bounds = np.nanpercentile(self._resampled_f1, [2.5, 97.5], axis=0).T.tolist()
        return {
            self.classes[column]: ClassScore(int(texts), precision, recall, f1, (low, high))
            for column, texts, (precision, recall, f1), (low, high) in zip(
                used, true, shares, bounds, strict=True
            )
        }

    def to_dict(self) -> dict[str, Any]:
        """The scores as a dict that is ready for JSON, with None for NaN."""
        by_class = [
            {"class": name}
            | {key: None if value != value else value for key, value in one._asdict().items()}
            for name, one in self.by_class.items()
        ]
        return super().to_dict() | {
            "macro_f1": self.macro_f1,
            "macro_f1_interval": list(self.macro_f1_interval),
            "calibration_error": self.calibration_error,
            "by_class": by_class,
        }

    def table(self) -> Table:
        """A row for each class, above the scores of the whole."""
        rows = [
            [name, f"{one.texts:,}", *map(percent, one[1:4]), interval(one.interval)]
            for name, one in self.by_class.items()
        ]
        measure = self.method.replace("_", " ").capitalize()
        caption = (
            f"{measure} {percent(self.score)} ({interval(self.interval)}) on {self.covered:,} "
            f"texts. Macro-F1 {percent(self.macro_f1)} ({interval(self.macro_f1_interval)}).\n"
            f"Expected calibration error {percent(self.calibration_error)}. Scores are x 100, "
            "with 95% intervals."
        )
        headers = ["Class", ">Texts", ">Precision", ">Recall", ">F1", ">95% interval"]
        return Table(headers, rows, caption)

    @cached_property
    def _counts(self) -> tuple[np.ndarray, sparse.csr_array]:
        """The classes in use, and `[texts, 3 * those]`: which are right, predicted and true."""
        used = np.union1d(self.truth.indices, self.predicted.indices)
        parts = self.truth * self.predicted, self.predicted, self.truth
        return used, sparse.hstack([part[:, used] for part in parts], "csr", float)

    @cached_property
    def _resampled_f1(self) -> np.ndarray:
        """`[resamples, classes in use]`. Texts with the same counts are drawn as one kind."""
        counts, random = self._counts[1], np.random.default_rng(self.seed)
        signatures = counts @ random.random(counts.shape[1])
        _, firsts, sizes = np.unique(signatures, return_index=True, return_counts=True)
        kinds, texts = counts[firsts].T, counts.shape[0]
        batches = statistics.batch_sizes(max(len(firsts), counts.shape[1]))
        totals = (kinds @ random.multinomial(texts, sizes / texts, size).T for size in batches)
        return np.concatenate([statistics.f1(*np.split(batch, 3)).T for batch in totals])


def read_classed_texts(path: PathLike, classifier: "Classifier", **reading: Any) -> "Corpus":
    """A file as `Corpus.build` reads it with these options, tokenized as the classifier would."""
    from cmw_keras.corpus import Corpus  # slow to import, and only for classifiers

    names = "tokenizer", "lowercase", "punctuation", "language"
    options = {name: getattr(classifier.text_settings, name) for name in names}
    return Corpus.build(path, **reading, **options)


def score_classifier(classifier: "Classifier", corpus: Any, seed: int) -> ClassifierResult:
    classes, truth = true_classes(corpus, classifier.classes)
    if new := classes[len(classifier.classes) :]:
        if len(new) == len(corpus.classes):
            raise InputError(
                f"The classifier has none of the corpus's classes: it has {classes[0]!r}, for "
                f"example, where the corpus has {new[0]!r}."
            )
        warn(f"The classifier lacks {len(new):,} of the corpus's classes, such as {new[0]!r}.")
    parts = [
        (sparse.csr_array(classifier.decide(part)), part.argmax(axis=1), part.max(axis=1))
        for part in classifier.probabilities_in_parts(corpus)
    ]
    decided, best, confidences = zip(*parts, strict=True)
    predicted, sizes = sparse.vstack(decided, "csr"), np.diff(truth.indptr)
    predicted.resize(truth.shape)
    if not classifier.multilabel:  # A text without a class is then one that nobody has labelled.
        predicted = (predicted * (sizes > 0)[:, None]).tocsr()
        predicted.eliminate_zeros()
    names = [str(classes[column]) for column in truth.indices.tolist()]
    items = [tuple(sorted(names[start:stop])) for start, stop in pairwise(truth.indptr.tolist())]
    return ClassifierResult(
        _ClassedTexts("classes", items),
        "precision_at_1" if classifier.multilabel or sizes.max() > 1 else "accuracy",
        "skip",
        truth[np.arange(len(items)), np.concatenate(best)].astype(float),
        sizes > 0,
        seed,
        classes=classes,
        truth=truth,
        predicted=predicted,
        confidences=np.concatenate(confidences),
    )


def check_has_classes(corpus: Any) -> None:
    if not (is_corpus(corpus) and corpus.classes):
        problem = "This one has none" if is_corpus(corpus) else f"Received: {corpus!r:.60}"
        raise InputError(
            f"A classifier needs a Corpus whose documents have classes. {problem}. Make one with "
            "Corpus.from_texts(texts, classes=...), or with Corpus.build from __label__ lines, or "
            "from CSV or JSON Lines with class_field=..."
        )


def true_classes(
    corpus: "Corpus", classes: Sequence[Any]
) -> tuple[tuple[Any, ...], sparse.csr_array]:
    """These classes and then the corpus's others, and which of all those each document has.

    They are matched as text, since the class 1 is "1" once it has been in a CSV file.
    """
    check_has_classes(corpus)
    known = set(map(str, classes))
    classes = (*classes, *(one for one in corpus.classes if str(one) not in known))
    places = {str(one): place for place, one in enumerate(classes)}
    stored = corpus.document_classes()
    columns = np.array([places[str(one)] for one in corpus.classes], np.int32)[stored.indices]
    shape = (corpus.num_documents, len(classes))
    return classes, sparse.csr_array((stored.data, columns, stored.indptr), shape)
