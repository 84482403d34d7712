"""One table, drawn as text or as HTML."""

import html
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import rich.table
from rich import box
from rich.text import Text

from cmw_keras.display.text import console, escape


class Table:
    """Rows under headers. A header that starts with `>` is that of a right-aligned column."""

    def __init__(
        self, headers: Sequence[str], rows: Iterable[Sequence[object]], caption: str = ""
    ) -> None:
        self.headers = [escape(header.removeprefix(">")) for header in headers]
        self.rows = [list(map(escape, row)) for row in rows]
        self.caption = caption
        self._right = [header.startswith(">") for header in headers]

    def __str__(self) -> str:
        table = rich.table.Table(
            box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, show_header=any(self.headers)
        )
        for header, right in zip(self.headers, self._right, strict=True):
            justify: Any = "right" if right else "left"
            table.add_column(header, justify=justify, overflow="fold", no_wrap=right)
        for row in self.rows:
            table.add_row(*row)
        screen = console()
        screen.is_jupyter = False
        with screen.capture() as drawn:
            screen.print(table)
        lines = Text.from_ansi(drawn.get()).plain + "\n"
        return (re.sub(" +\n", "\n", lines) + self.caption).rstrip()

    __repr__ = __str__

    def _repr_html_(self) -> str:
        def row(tag: str, cells: list[str]) -> str:
            styles = (f"text-align: {'right' if right else 'left'}" for right in self._right)
            parts = (
                f'<{tag} style="{style}; white-space: pre-wrap">{html.escape(cell)}</{tag}>'
                for cell, style in zip(cells, styles, strict=False)
            )
            return f"<tr>{''.join(parts)}</tr>"

        head = f"<thead>{row('th', self.headers)}</thead>" if any(self.headers) else ""
        body = "".join(row("td", cells) for cells in self.rows)
        caption = f"<small>{html.escape(self.caption)}</small>" if self.caption else ""
        # The classes keep a notebook from reading text between dollar signs as mathematics.
        return (
            '<div class="tex2jax_ignore mathjax_ignore">'
            f"<table>{head}<tbody>{body}</tbody></table>{caption}</div>"
        )


class Tabular:
    """Shows as its `table` in a notebook, and when printed."""

    def table(self) -> Table:
        raise NotImplementedError

    def __str__(self) -> str:
        return str(self.table())

    def _repr_html_(self) -> str:
        return self.table()._repr_html_()


def facts_table(facts: Mapping[str, Any]) -> Table:
    return Table(["", ""], [(name, _fact(value)) for name, value in facts.items()])


def _fact(value: Any) -> str:
    if isinstance(value, Mapping):
        return ", ".join(f"{name}={_fact(part)}" for name, part in value.items()) or "none"
    if isinstance(value, list):
        return " ".join(map(_fact, value))
    if isinstance(value, float):
        return f"{value:.5g}"
    return f"{value:,}" if type(value) is int else str(value)
