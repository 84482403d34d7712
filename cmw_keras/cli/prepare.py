"""`prepare`: from text files to a corpus."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Annotated

import typer
from rich import progress

from cmw_keras.cli import output
from cmw_keras.cli.facts import corpus_facts
from cmw_keras.cli.inputs import Encoding
from cmw_keras.corpus import Corpus
from cmw_keras.text.readers import FORMATS

SECONDS_BETWEEN_LOG_LINES = 30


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
    as_json: output.Json = False,
) -> None:
    """Read text into a corpus file."""
    with reading_progress() as report:
        corpus = Corpus.build(
            sources,
            path,
            format=format,
            encoding=encoding,
            text_field=text_field,
            parser=parser,
            lowercase=lowercase,
            punctuation=punctuation,
            progress=report,
        )
    output.show_facts(corpus_facts(corpus), as_json)


@contextmanager
def reading_progress() -> Iterator[Callable[[int, float], None]]:
    """Yields a `progress` for `Corpus.build`: a bar in a terminal, or a few lines in a log."""
    console = output.console(stderr=True)
    columns = progress.BarColumn(bar_width=20), progress.TextColumn("{task.description}")
    bar = progress.Progress(*columns, console=console, transient=True)
    task = bar.add_task("Reading", total=1)
    start = logged = time.monotonic()

    def report(tokens: int, fraction: float) -> None:
        nonlocal logged
        now = time.monotonic()
        elapsed = max(now - start, 1e-3)
        status = f"Read {fraction:.0%} - {tokens:,} words - {tokens / elapsed:,.0f} words/s"
        if fraction:
            minutes, seconds = divmod(round(elapsed * (1 - fraction) / fraction), 60)
            status += f" - {minutes}:{seconds:02} left"
        bar.update(task, completed=fraction, description=status)
        if not console.is_terminal and now - logged >= SECONDS_BETWEEN_LOG_LINES:
            logged = now
            output.note(status)

    with bar if console.is_terminal else nullcontext():
        yield report
