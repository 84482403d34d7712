"""`index` and `search`: finding texts."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import cmw_keras as ck
from cmw_keras.cli import output
from cmw_keras.cli.inputs import (
    STANDARD_INPUT,
    Encoding,
    Format,
    LabelField,
    Overwrite,
    TextSource,
    check_not_input,
    open_texts,
)
from cmw_keras.errors import InputError, warn

if TYPE_CHECKING:
    from cmw_keras.encoder import TextEncoder
    from cmw_keras.search import Index

SearchedFields = Annotated[
    list[str] | None,
    typer.Option(
        help="The key or column with the text in JSON, CSV and TSV. Repeat it to read several. "
        "By default, any title and then text."
    ),
]


def index(
    source: TextSource,
    path: Annotated[Path, typer.Option("--output", "-o", help="The index file to write.")],
    model: Annotated[
        Path | None,
        typer.Option(help="A .keras model. By default, cmw_text is trained on the texts."),
    ] = None,
    language: Annotated[
        str | None,
        typer.Option(help="An ISO 639 code such as de, for stems and case. By default, English."),
    ] = None,
    format: Format = None,
    text_field: SearchedFields = None,
    label_field: LabelField = None,
    encoding: Encoding = "utf-8",
    overwrite: Overwrite = False,
    as_json: output.Json = False,
) -> None:
    """Write an index of the texts, for `search`."""
    from cmw_keras.files import check_output

    check_not_input(check_output(path, "index", overwrite=overwrite), model, source)
    documents = open_texts(source, format, encoding, text_field, label_field)
    is_prepared = isinstance(documents, ck.Corpus)
    if language and (model or is_prepared):
        raise InputError("A model or a corpus has its own language, so leave --language out.")
    if model:
        encoder, texts = ck.TextEncoder.load(model), documents
    elif is_prepared:
        encoder, texts = _trained(documents), documents
    else:
        texts = list(documents)  # A pipe can be read only once.
        with _corpus_to_train_on(texts, language, source) as corpus:
            encoder = _trained(corpus)
    made = _indexed(encoder, texts, documents.labels, source)
    made.save(path, overwrite=overwrite)
    size = path.expanduser().stat().st_size
    output.show_facts({"path": str(path), "documents": len(made), "bytes": size}, as_json)


def search(
    file: Annotated[Path, typer.Argument(help="An index, or a .keras model.")],
    arguments: Annotated[
        list[str] | None,
        typer.Argument(
            help="After a model, first the texts, as for `index`. Then each query, in quotes. "
            "With none, or -, each line of standard input.",
        ),
    ] = None,
    topn: Annotated[int, typer.Option("--topn", "-n", min=1, help="How many for each.")] = 10,
    mode: Annotated[str, typer.Option(help="hybrid, vectors or keywords.")] = "hybrid",
    format: Format = None,
    text_field: SearchedFields = None,
    label_field: LabelField = None,
    encoding: Encoding = "utf-8",
    as_json: output.Json = False,
) -> None:
    """List the best documents for each query."""
    from cmw_keras.files import is_index
    from cmw_keras.search.index import check_mode

    check_mode(mode)
    if is_index(file.expanduser()) or file.suffix == ".index":
        if format or text_field or label_field:
            raise InputError("An index has read its texts, so give no format or fields here.")
        searched, queries = ck.Index.load(file), _queries(arguments, encoding)
    else:
        encoder = ck.TextEncoder.load(file)
        if not arguments:
            raise InputError(f"{file} is a model, so name the texts to search after it.")
        source, *queries = arguments
        if source == STANDARD_INPUT and queries in ([], [STANDARD_INPUT]):
            raise InputError("Standard input holds the documents, so give queries as arguments.")
        queries = _queries(queries, encoding)
        documents = open_texts(source, format, encoding, text_field, label_field)
        searched = _indexed(encoder, documents, documents.labels, source)
    found = zip(queries, searched.search(queries, topn, mode=mode), strict=True)
    if as_json:
        output.show_json([{"query": query, "hits": hits} for query, hits in found])
    else:
        measure = ">Cosine" if mode == "vectors" else ">Score"
        output.show_rankings(["Query", "Document", measure], found)


def _queries(given: list[str] | None, encoding: str) -> list[str]:
    if given and given != [STANDARD_INPUT]:
        return given
    return [line for line in open_texts(STANDARD_INPUT, "lines", encoding) if line.strip()]


def _corpus_to_train_on(texts: list[str], language: str | None, source: str) -> "ck.Corpus":
    if not (texts := list(filter(str.strip, texts))):
        raise InputError(f"There are no texts to search in {source}.")
    read = partial(ck.Corpus.from_texts, lowercase=True, punctuation=False, language=language)
    corpus = read(texts)
    if corpus.num_tokens > corpus.num_documents:
        return corpus
    return read(f"{text} {text}" for text in texts)  # Training needs two words in some text.


def _trained(corpus: "ck.Corpus") -> "TextEncoder":
    """In 8 bits, since its tables would otherwise outweigh most indexes."""
    model = ck.create_model("cmw_text", corpus)
    model.fit(corpus)
    return model.text_encoder().compact("int8")


def _indexed(encoder: "TextEncoder", texts: Any, labels: list[str], source: str) -> "Index":
    from cmw_keras.corpus.advice import repeated_labels

    made = encoder.index(texts, labels=labels)
    if advice := repeated_labels(made.labels):
        warn(advice)
    if not len(made):
        raise InputError(f"There are no texts to search in {source}.")
    return made
