"""`prepare`: from text files to a corpus."""

import time
from collections import deque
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
from cmw_keras.text import saved_parses
from cmw_keras.text.readers import FORMATS

SECONDS_BETWEEN_LOG_LINES = 30
# The speed is a recent one, because a resumed build races through what it had parsed.
SPEED_WINDOW_SECONDS = 30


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
        typer.Option(help="spaCy processes, or CoreNLP requests at once. By default, one a core."),
    ] = None,
    as_json: output.Json = False,
) -> None:
    """Read text into a corpus file. If parsing is interrupted, the same command resumes it."""
    if parser and (saved := saved_parses.path_beside(path)).exists():
        output.note(f"Resuming: trees in {saved} are reused where text and parser are unchanged.")
    with reading_progress("Parsed" if parser else "Read") as report:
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
            progress=report,
        )
    output.show_facts(corpus_facts(corpus), as_json)


@contextmanager
def reading_progress(verb: str = "Read") -> Iterator[Callable[[int, float], None]]:
    """Yields a `progress` for `Corpus.build`: a bar in a terminal, or a few lines in a log."""
    console = output.console(stderr=True)
    columns = progress.BarColumn(bar_width=20), progress.TextColumn("{task.description}")
    bar = progress.Progress(*columns, console=console, transient=True)
    task = bar.add_task(f"{verb} 0%", total=1)
    logged = time.monotonic()
    recent = deque([(logged, 0, 0.0)])

    def report(tokens: int, fraction: float) -> None:
        nonlocal logged
        now = time.monotonic()
        recent.append((now, tokens, fraction))
        while len(recent) > 2 and now - recent[1][0] >= SPEED_WINDOW_SECONDS:
            recent.popleft()
        then, tokens_then, fraction_then = recent[0]
        elapsed = max(now - then, 1e-3)
        speed = (tokens - tokens_then) / elapsed
        status = f"{verb} {fraction:.0%} - {tokens:,} words - {speed:,.0f} words/s"
        if (gained := fraction - fraction_then) > 0:
            minutes, seconds = divmod(round(elapsed * (1 - fraction) / gained), 60)
            status += f" - {minutes}:{seconds:02} left"
        bar.update(task, completed=fraction, description=status)
        if not console.is_terminal and now - logged >= SECONDS_BETWEEN_LOG_LINES:
            logged = now
            output.note(status)

    with bar if console.is_terminal else nullcontext():
        yield report
