"""`embed` and `search`: vectors for texts."""

from pathlib import Path
from typing import Annotated, Any

import typer

import cmw_keras as ck
from cmw_keras.cli import output
from cmw_keras.cli.inputs import Encoding, Overwrite, is_corpus
from cmw_keras.errors import InputError

STANDARD_INPUT = "-"

EncoderFile = Annotated[Path, typer.Argument(help="A .keras model.")]
Format = Annotated[
    str | None,
    typer.Option(
        help="lines, or a format of `prepare`. By default it is detected, and a file of plain "
        "text has one text a line."
    ),
]
TextField = Annotated[
    str, typer.Option(help="The key or column with the text in JSON, CSV and TSV.")
]


def embed(
    model: EncoderFile,
    path: Annotated[Path, typer.Option("--output", "-o", help="The NumPy .npy file to write.")],
    source: Annotated[
        str, typer.Argument(help="A file or folder of texts, a corpus, or - for standard input.")
    ] = STANDARD_INPUT,
    format: Format = None,
    text_field: TextField = "text",
    encoding: Encoding = "utf-8",
    overwrite: Overwrite = False,
    as_json: output.Json = False,
) -> None:
    """Write one vector for each text, in order."""
    import numpy as np

    from cmw_keras.files import atomic_write, check_output

    check_output(path, "array", overwrite=overwrite)
    vectors = ck.TextEncoder.load(model).encode(_open(source, format, encoding, text_field))
    with atomic_write(path) as scratch, scratch.open("wb") as file:
        np.save(file, vectors)
    facts = {"path": str(path), "texts": len(vectors), "dimension": vectors.shape[1]}
    output.show_facts(facts, as_json)


def search(
    model: EncoderFile,
    corpus: Annotated[
        str, typer.Argument(help="A corpus, a file or folder of texts, or - for standard input.")
    ],
    queries: Annotated[
        list[str] | None,
        typer.Argument(help="Put each in quotes. With none, or -, each line of standard input."),
    ] = None,
    topn: Annotated[int, typer.Option("--topn", "-n", min=1, help="How many for each.")] = 10,
    format: Format = None,
    text_field: TextField = "text",
    label_field: Annotated[
        str | None, typer.Option(help="The one with the label. By default, title or else id.")
    ] = None,
    encoding: Encoding = "utf-8",
    as_json: output.Json = False,
) -> None:
    """List the documents nearest to each query, by cosine."""
    encoder = ck.TextEncoder.load(model)
    if not queries or queries == [STANDARD_INPUT]:
        if corpus == STANDARD_INPUT:
            raise InputError("Standard input holds the documents, so give queries as arguments.")
        queries = [line for line in _open(STANDARD_INPUT, "lines", encoding) if line.strip()]
    documents = _open(corpus, format, encoding, text_field, label_field)
    index = encoder.index(documents, labels=documents.labels)
    if not len(index):
        raise InputError(f"There are no texts to search in {corpus}.")
    found = dict(zip(queries, index.search(queries, topn), strict=True))
    if as_json:
        output.show_json(found)
    else:
        output.show_rankings(["Query", "Document"], found)


def _open(source: str, format: str | None, encoding: str, *fields: Any) -> Any:
    """A `Corpus` or `Documents`. Either has `labels` once it has been read."""
    from cmw_keras.cli.documents import Documents
    from cmw_keras.text.source import Fields

    if is_corpus(Path(source).expanduser()):
        return ck.Corpus.open(source)
    return Documents(source, format, encoding, Fields(*fields))
