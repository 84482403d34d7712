"""Plain text: a file is a document, and blank lines part its paragraphs."""

import io
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import groupby

from cmw_keras.text.events import Deferred, Event, NewDocument, NewParagraph, Text
from cmw_keras.text.opening import PIECE_CHARACTERS
from cmw_keras.text.source import Source


def read(source: Source) -> Iterator[Event]:
    yield NewDocument(source.name)
    yield from paragraphs(source.pieces)


def read_string(text: str) -> Iterator[Event]:
    """A string's paragraphs. Unless it is long, a worker finds them."""
    if len(text) > PIECE_CHARACTERS:
        return _paragraphs_of(text)
    return iter([Deferred(partial(_paragraphs_of, text), len(text))])


def _paragraphs_of(text: str) -> Iterator[Event]:
    if "\n" in text or "\r" in text:
        return paragraphs(pieces_of(text))
    return iter([NewParagraph(), Text([text])])


def pieces_of(text: str) -> Iterator[str]:
    """A string in the pieces that a file of it would give."""
    return iter(partial(io.StringIO(text, newline=None).readline, PIECE_CHARACTERS), "")


def paragraphs(pieces: Iterable[str]) -> Iterator[Event]:
    """One paragraph for each run of lines that are not blank."""
    at_line_start = True

    def is_blank_line(piece: str) -> bool:
        nonlocal at_line_start
        whole_line = at_line_start and piece.endswith("\n")
        at_line_start = piece.endswith("\n")
        return whole_line and piece.isspace()

    for blank, group in groupby(pieces, is_blank_line):
        if not blank:
            yield NewParagraph()
            yield Text(group)
