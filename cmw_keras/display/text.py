"""Showing any string as text."""

import re

from rich.console import Console

# Control codes, line separators, changes of writing direction, and lone surrogates.
_UNSAFE = re.compile("[\0-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def escape(text: object) -> str:
    return _UNSAFE.sub(lambda match: ascii(match[0])[1:-1], str(text))


def console(*, stderr: bool = False) -> Console:
    made = Console(stderr=stderr, markup=False, highlight=False, emoji=False)
    if not made.is_terminal:
        made.width = 200  # One row a line, for grep.
    return made


def note(text: str) -> None:
    """A line on stderr, or in a notebook on stdout, which is not shown as an error."""
    screen = console(stderr=True)
    if screen.is_jupyter:
        print(escape(text), flush=True)
    else:
        screen.print(escape(text), soft_wrap=True)
