"""`evaluate` and `compare`."""

import os
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias

import numpy as np

from cmw_keras.errors import InputError, warn
from cmw_keras.evaluation import analogies
from cmw_keras.evaluation.benchmark import Benchmark, read_benchmark
from cmw_keras.evaluation.boundaries import SegmentsWords, count_boundaries
from cmw_keras.evaluation.classes import read_classed_texts, score_classifier
from cmw_keras.evaluation.lookup import Lookup, look_up
from cmw_keras.evaluation.results import Comparison, Result, compare_results
from cmw_keras.files import PathLike
from cmw_keras.text.given import is_corpus
from cmw_keras.vectors import WordVectors
from cmw_keras.vectors.algebra import row_dots, unit_rows

if TYPE_CHECKING:
    from cmw_keras.classifier import Classifier
    from cmw_keras.corpus import Corpus

METHODS = ("3cosadd", "3cosmul")
POLICIES = ("skip", "wrong")

Encode = Callable[[list[str]], Any]


class HasWordVectors(Protocol):
    def word_vectors(self) -> WordVectors: ...


class EncodesTexts(Protocol):
    def encode(self, texts: list[str], /) -> np.ndarray: ...


class HasClassifier(Protocol):
    def classifier(self) -> "Classifier": ...


Scorable: TypeAlias = (
    "WordVectors | HasWordVectors | EncodesTexts | SegmentsWords | Mapping[str, Sequence[str]]"
    " | Classifier | HasClassifier"
)


def evaluate(
    vectors: Scorable,
    benchmark: "Benchmark | PathLike | Corpus",
    *,
    method: str = "3cosadd",
    unknown: str = "skip",
    seed: int = 0,
) -> Result:
    """Scores by Spearman's correlation, by accuracy on analogies, or by F1 on morph boundaries.

    A classifier gets a `ClassifierResult`: accuracy or precision at 1, macro-F1, and each class's.

    Args:
        vectors: Vectors, a model or its `TextEncoder`. For rated pairs, also anything with
            `encode(texts)`. For segmentations, anything with `segment(words)`, or a mapping from
            each word to its morphs. Or else a `Classifier`, or its model.
        benchmark: A file, or what `read_benchmark` made of one. For a classifier, a `Corpus` with
            classes, or a file of `__label__` lines.
        method: How analogies are answered: "3cosadd" or "3cosmul".
        unknown: "skip" leaves out items with a word that has no vector or morphs. "wrong" counts
            such an analogy as wrong, gives such a pair a cosine of 0, and leaves such a word whole.
        seed: For the bootstrap interval.

    Example:
        >>> result = evaluate(model, "questions-words.txt")
        >>> result.categories["semantic"].score, result.covered, result.total
    """
    for name, value, valid in [("method", method, METHODS), ("unknown", unknown, POLICIES)]:
        if value not in valid:
            raise InputError(f"`{name}` must be {' or '.join(valid)}. Received: {value!r}.")
    if classifier := _as_classifier(vectors):
        if isinstance(benchmark, str | os.PathLike):
            benchmark = read_classed_texts(benchmark, classifier)
        return score_classifier(classifier, benchmark, seed)
    benchmark = _as_benchmark(benchmark)
    if benchmark.kind == "segmentation":
        counts, known = count_boundaries(vectors, benchmark)
        return Result(benchmark, "boundary_f1", unknown, counts, known, seed)
    if encode := _encoding_function(vectors, benchmark):
        return Result(benchmark, "spearman", unknown, *_text_cosines(encode, benchmark), seed)
    vectors = as_vectors(vectors)
    if benchmark.has_sentences:
        warn(
            f"{benchmark.name} rates sentences, and word vectors look each up as one word. Pass "
            "the model or its TextEncoder."
        )
    lookup = look_up(vectors, benchmark)
    outcomes = np.zeros(len(benchmark))
    if benchmark.kind == "similarity":
        method = "spearman"
        outcomes[lookup.known] = _word_cosines(lookup)
    else:
        outcomes[lookup.known] = analogies.answer(vectors.matrix, lookup, method)
    return Result(benchmark, method, unknown, outcomes, lookup.known, seed)


def compare(
    a: Scorable,
    b: Scorable,
    benchmark: "Benchmark | PathLike | Corpus",
    *,
    method: str = "3cosadd",
    seed: int = 0,
) -> Comparison:
    """The score of `a` less that of `b`, with a paired interval, on the items that both cover.

    Args:
        a: Anything that `evaluate` scores.
        b: Another.
        benchmark: As for `evaluate`.
        method: How analogies are answered: "3cosadd" or "3cosmul".
        seed: For the bootstrap interval.
    """
    benchmark = benchmark if _as_classifier(a) else _as_benchmark(benchmark)
    return compare_results(
        *(evaluate(side, benchmark, method=method, seed=seed) for side in (a, b))
    )


def _encoding_function(source: object, benchmark: Benchmark) -> Encode | None:
    """How `source` reads the benchmark's items as texts, or None if they are to be looked up."""
    if benchmark.kind != "similarity" or isinstance(source, str):
        return None
    if benchmark.has_sentences and hasattr(source, "embed_sentences"):
        return source.embed_sentences
    return getattr(source, "encode_quietly", None) or getattr(source, "encode", None)


def _text_cosines(encode: Encode, benchmark: Benchmark) -> tuple[np.ndarray, np.ndarray]:
    """Each pair's cosine, and whether both of its texts have a vector."""
    rows: dict[str, int] = {}
    pairs = [[rows.setdefault(text, len(rows)) for text in item] for item in benchmark.items]
    first, second = np.array(pairs).T
    units = unit_rows(np.asarray(encode(list(rows))))
    present = units.any(axis=1)
    # Texts with the same tokens must tie in spite of rounding.
    cosines = row_dots(units[first], units[second]).astype(float)
    return np.where(cosines > 1 - 1e-6, 1, cosines), present[first] & present[second]


def _word_cosines(lookup: Lookup) -> np.ndarray:
    first, second = lookup.items.T
    cosines = row_dots(lookup.units[first], lookup.units[second])
    # Pairs of a word with itself, 241 of them in SCWS, must tie in spite of rounding.
    return np.where(first == second, cosines.round(), cosines)


def _as_classifier(source: Any) -> "Classifier | None":
    """Told by its methods, since importing the class would import Numba."""
    if hasattr(source, "probabilities_in_parts"):
        return source
    return source.classifier() if callable(getattr(source, "classifier", None)) else None


def _as_benchmark(benchmark: Any) -> Benchmark:
    if is_corpus(benchmark):
        raise InputError("Only a classifier is scored on a Corpus. Pass a benchmark's file.")
    return benchmark if isinstance(benchmark, Benchmark) else read_benchmark(benchmark)


def as_vectors(source: object) -> WordVectors:
    if isinstance(source, WordVectors):
        return source
    if not hasattr(source, "word_vectors"):
        raise InputError(
            f"Expected WordVectors or a model, but received a {type(source).__name__}. For a file, "
            "use load_model or WordVectors.load_word2vec; for gensim's vectors, "
            "WordVectors(keyed.index_to_key, keyed.vectors)."
        )
    return source.word_vectors()
