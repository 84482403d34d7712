"""`evaluate` and `compare`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

import cmw_keras as ck
from cmw_keras.cli import output
from cmw_keras.cli.inputs import (
    ClassField,
    Encoding,
    TextFields,
    VectorsFile,
    is_corpus,
    is_model,
    load_character_model,
    load_encoder,
    load_vectors,
)
from cmw_keras.errors import InputError

if TYPE_CHECKING:
    from cmw_keras.evaluation import Benchmark, Result

Files = Annotated[
    list[Path],
    typer.Argument(help="Similarity, analogy or segmentation files, or texts with classes."),
]
Method = Annotated[
    Literal["3cosadd", "3cosmul"],
    typer.Option(case_sensitive=False, help="How analogies are answered."),
]
ScoreColumn = Annotated[
    str | None, typer.Option(help="The ratings' column, by name or number, if it is ambiguous.")
]


def evaluate(
    model: VectorsFile,
    benchmarks: Files,
    method: Method = "3cosadd",
    unknown: Annotated[
        Literal["skip", "wrong"], typer.Option(help="What to do with unknown words.")
    ] = "skip",
    score_column: ScoreColumn = None,
    text_field: TextFields = None,
    class_field: ClassField = None,
    encoding: Encoding = "utf-8",
    as_json: output.Json = False,
) -> None:
    """Score a model or vector file on benchmarks, or a classifier on texts with classes."""
    from cmw_keras.evaluation import report

    if has_classes := _is_classifier(model):
        results = _classifier_results(model, benchmarks, text_field, class_field, encoding)
    else:
        read = _read(benchmarks, score_column, encoding)
        results = _results(model, read, method=method, unknown=unknown)
    if as_json:
        output.show_json([result.to_dict() for result in results])
    elif has_classes:
        print(*results, sep="\n\n", flush=True)
    else:
        print(report.results_table(results), flush=True)


def compare(
    a: VectorsFile,
    b: VectorsFile,
    benchmarks: Files,
    method: Method = "3cosadd",
    score_column: ScoreColumn = None,
    text_field: TextFields = None,
    class_field: ClassField = None,
    encoding: Encoding = "utf-8",
    as_json: output.Json = False,
) -> None:
    """Test whether two models differ on benchmarks."""
    from cmw_keras.evaluation import report

    if _is_classifier(a) or _is_classifier(b):
        sides = [
            _classifier_results(model, benchmarks, text_field, class_field, encoding)
            for model in (a, b)
        ]
    else:
        read = _read(benchmarks, score_column, encoding)
        sides = [_results(model, read, method=method) for model in (a, b)]
    comparisons = list(map(ck.evaluation.compare_results, *sides))
    if as_json:
        output.show_json([comparison.to_dict() for comparison in comparisons])
        return
    output.say(f"A is {a}, B is {b}.")
    print(report.comparisons_table(comparisons), flush=True)


def _is_classifier(path: Path) -> bool:
    from cmw_keras.formats.model_file import describe_file

    return is_model(path) and "classes" in describe_file(path)["sizes"]


def _classifier_results(
    model: Path,
    paths: list[Path],
    text_field: list[str] | None,
    class_field: str | None,
    encoding: str,
) -> list["Result"]:
    """Each path is a corpus, or a file of texts with classes."""
    from cmw_keras.evaluation.classes import read_classed_texts

    classifier = ck.Classifier.load(model)
    reading = {"text_field": text_field or "text", "class_field": class_field, "encoding": encoding}
    corpora = (
        ck.Corpus.open(path) if is_corpus(path) else read_classed_texts(path, classifier, **reading)
        for path in paths
    )
    return [ck.evaluate(classifier, corpus) for corpus in corpora]


def _results(path: Path, benchmarks: list["Benchmark"], **options: Any) -> list["Result"]:
    """A model itself is scored on segmentations and sentences, and its vectors on the rest."""
    gold = [one.name for one in benchmarks if one.kind == "segmentation"]
    if is_model(path):
        model = load_character_model(path, "segment") if gold else load_encoder(path)
        takes_model = [one.kind == "segmentation" or one.has_sentences for one in benchmarks]
        vectors = None if all(takes_model) else model.word_vectors()
        sources: list[Any] = [model if is_taken else vectors for is_taken in takes_model]
    elif gold:
        raise InputError(
            f"{gold[0]} holds segmentations, and {path} cannot segment words. "
            "Give a .keras model that reads characters, such as cmw_small."
        )
    else:
        sources = [load_vectors(path)] * len(benchmarks)
    return [ck.evaluate(*pair, **options) for pair in zip(sources, benchmarks, strict=True)]


def _read(paths: list[Path], score_column: str | None, encoding: str) -> list["Benchmark"]:
    return [
        ck.evaluation.read_benchmark(path, score_column=score_column, encoding=encoding)
        for path in paths
    ]
