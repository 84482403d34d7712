"""Printing: results on stdout, all else on stderr, and never a user's text as markup or codes."""

import json
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Annotated, Any

import typer

from cmw_keras import display
from cmw_keras.display import escape, note

__all__ = ["Json", "note", "say", "show_facts", "show_json", "show_rankings", "show_table"]

Json = Annotated[bool, typer.Option("--json", help="Print the results as JSON, and nothing else.")]


def say(text: str = "") -> None:
    display.console().print("\n".join(map(escape, text.split("\n"))), soft_wrap=True)


def show_json(value: Any) -> None:
    print(json.dumps(_finite(value), indent=2), flush=True)


def show_table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print(display.Table(headers, rows), flush=True)


def show_rankings(
    headers: Sequence[str], found: Iterable[tuple[str, Sequence[tuple[Any, float]]]]
) -> None:
    """Each query, beside what it found and the scores."""
    rows = []
    for query, ranking in found:
        hits = [(label, f"{score:.3f}") for label, score in ranking] or [("(nothing found)", "")]
        rows += [("" if rank else query, *hit) for rank, hit in enumerate(hits)]
    show_table(headers, rows)


def show_facts(facts: Mapping[str, Any], as_json: bool) -> None:
    if as_json:
        show_json(facts)
    else:
        print(display.facts_table(facts), flush=True)


def _finite(value: Any) -> Any:
    """JSON has no NaN or infinity, so they become null."""
    if isinstance(value, Mapping):
        return {key: _finite(part) for key, part in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(part) for part in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
