"""`prepare`: from text files to a corpus."""

from pathlib import Path
from typing import Annotated

import typer

from cmw_keras.cli import output
from cmw_keras.cli.facts import corpus_facts
from cmw_keras.cli.inputs import Encoding
from cmw_keras.corpus import Corpus
from cmw_keras.text import saved_parses
from cmw_keras.text.readers import FORMATS


def prepare(
    sources: Annotated[list[str], typer.Argument(help="Files or folders, compressed or not.")],
    path: Annotated[Path, typer.Option("--output", "-o", help="The corpus to write.")],
    lowercase: Annotated[bool, typer.Option("--lowercase", help="Lower-case the text.")] = False,
    punctuation: Annotated[bool, typer.Option(help="Keep punctuation as tokens.")] = True,
    format: Annotated[
        str | None, typer.Option(help=f"One of {', '.join(FORMATS)}. By default, detected.")
    ] = None,
    encoding: Encoding = "utf-8",
    text_field: Annotated[
        str, typer.Option(help="The key or column with the text in JSON Lines, CSV and TSV.")
    ] = "text",
    parser: Annotated[
        str | None,
        typer.Option(help="Adds the trees that CMW needs: spacy[:MODEL], corenlp[:URL] or chain."),
    ] = None,
    workers: Annotated[
        int | None,
        typer.Option(help="Processes, or CoreNLP requests at once. By default, one a core."),
    ] = None,
    as_json: output.Json = False,
) -> None:
    """Read text into a corpus file. If parsing is interrupted, the same command resumes it."""
    if parser and (saved := saved_parses.path_beside(path)).exists():
        output.note(f"Resuming: trees in {saved} are reused where text and parser are unchanged.")
    corpus = Corpus.build(
        sources,
        path,
        format=format,
        encoding=encoding,
        text_field=text_field,
        parser=parser,
        workers=workers,
        lowercase=lowercase,
        punctuation=punctuation,
        progress=True,
    )
    output.show_facts(corpus_facts(corpus), as_json)
