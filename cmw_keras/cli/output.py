"""Printing: results on stdout, all else on stderr, and never a user's text as markup or codes."""

import json
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Annotated, Any

import typer
from rich import box
from rich.console import Console
from rich.table import Table

Json = Annotated[bool, typer.Option("--json", help="Print the results as JSON, and nothing else.")]

# Control codes, line separators, changes of writing direction, and lone surrogates.
_UNSAFE = re.compile("[\0-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def escape(text: object) -> str:
    return _UNSAFE.sub(lambda match: ascii(match[0])[1:-1], str(text))


def console(*, stderr: bool = False) -> Console:
    made = Console(stderr=stderr, markup=False, highlight=False, emoji=False)
    if not made.is_terminal:
        made.width = 200  # One row a line, for grep.
    return made


def say(text: str = "") -> None:
    console().print("\n".join(map(escape, text.split("\n"))), soft_wrap=True)


def note(text: str) -> None:
    console(stderr=True).print(escape(text), soft_wrap=True)


def show_json(value: Any) -> None:
    print(json.dumps(_finite(value), indent=2), flush=True)


def show_table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """A header that starts with `>` is that of a right-aligned column."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, show_header=any(headers))
    for header in headers:
        is_number = header.startswith(">")
        title = escape(header.removeprefix(">"))
        table.add_column(
            title, justify="right" if is_number else "left", overflow="fold", no_wrap=is_number
        )
    for row in rows:
        table.add_row(*map(escape, row))
    with (screen := console()).capture() as drawn:
        screen.print(table)
    print(re.sub(" +\n", "\n", drawn.get()), end="", flush=True)


def show_facts(facts: Mapping[str, Any], as_json: bool) -> None:
    if as_json:
        show_json(facts)
    else:
        show_table(["", ""], [(name, _fact(value)) for name, value in facts.items()])


def _fact(value: Any) -> str:
    if isinstance(value, Mapping):
        return ", ".join(f"{name}={_fact(part)}" for name, part in value.items()) or "none"
    if isinstance(value, list):
        return " ".join(map(_fact, value))
    if isinstance(value, float):
        return f"{value:.5g}"
    return f"{value:,}" if type(value) is int else str(value)


def _finite(value: Any) -> Any:
    """JSON has no NaN or infinity, so they become null."""
    if isinstance(value, Mapping):
        return {key: _finite(part) for key, part in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(part) for part in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
