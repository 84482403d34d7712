"""`embed` and `classify`: a result for each text, in order."""

import sys
from pathlib import Path
from typing import Annotated

import typer

import cmw_keras as ck
from cmw_keras.cli import output
from cmw_keras.cli.inputs import (
    STANDARD_INPUT,
    Encoding,
    Format,
    Overwrite,
    TextFields,
    TextSource,
    check_not_input,
    open_texts,
)
from cmw_keras.display import escape


def embed(
    model: Annotated[Path, typer.Argument(help="A .keras model.")],
    path: Annotated[Path, typer.Option("--output", "-o", help="The NumPy .npy file to write.")],
    source: TextSource = STANDARD_INPUT,
    format: Format = None,
    text_field: TextFields = None,
    encoding: Encoding = "utf-8",
    overwrite: Overwrite = False,
    as_json: output.Json = False,
) -> None:
    """Write one vector for each text, in order."""
    from numpy.lib import format as npy

    from cmw_keras.files import atomic_write, check_output

    check_not_input(check_output(path, "array", overwrite=overwrite), model, source)
    texts = open_texts(source, format, encoding, text_field or ["text"])
    vectors = ck.TextEncoder.load(model).encode(texts)
    with atomic_write(path) as scratch, scratch.open("wb") as file:
        npy.write_array_header_1_0(file, npy.header_data_from_array_1_0(vectors))
        file.write(vectors.data)  # `np.save` would not say why a write failed.
    facts = {"path": str(path), "texts": len(vectors), "dimension": vectors.shape[1]}
    output.show_facts(facts, as_json)


def classify(
    model: Annotated[Path, typer.Argument(help="A .keras file of text_classifier.")],
    source: TextSource = STANDARD_INPUT,
    topn: Annotated[
        int | None,
        typer.Option("--topn", "-n", min=1, help="List so many classes, with probabilities."),
    ] = None,
    threshold: Annotated[
        float | None,
        typer.Option(min=0, max=1, help="List the classes with at least this probability."),
    ] = None,
    format: Format = None,
    text_field: TextFields = None,
    encoding: Encoding = "utf-8",
    as_json: output.Json = False,
) -> None:
    """Print a line for each text, in order, with its classes parted by tabs."""
    classifier = ck.Classifier.load(model)
    texts = open_texts(source, format, encoding, text_field or ["text"])
    if topn is None and threshold is None:
        found = classifier.predict(texts)
        lines = found if classifier.multilabel else ([name] for name in found)
    else:
        found = classifier.predict_top(texts, topn or len(classifier.classes), threshold or 0)
        lines = ([cell for name, p in ranking for cell in (name, f"{p:.4f}")] for ranking in found)
    if as_json:
        output.show_json(found)
    else:
        sys.stdout.writelines("\t".join(map(escape, cells)) + "\n" for cells in lines)
        sys.stdout.flush()
