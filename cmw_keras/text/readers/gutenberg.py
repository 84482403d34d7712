"""Project Gutenberg books: the plain text between the START and END markers."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain

from cmw_keras.text.events import Event, NewDocument
from cmw_keras.text.readers import plain
from cmw_keras.text.source import Source

_START = re.compile(r"^[^\S\n]*\*{3}\s?START\sOF\sTH(E|IS)\sPROJECT\sGUTENBERG", re.I | re.M)
# Older books have a line without stars just before the marker.
_END = re.compile(r"\s*(\*{3}\s?)?END\sOF\s(THE\s|THIS\s)?PROJECT\sGUTENBERG", re.I)
# Older editions of Shakespeare repeat a licence between the acts, as a paragraph.
_INNER_LICENCE = re.compile(r"\s*<<THIS\sELECTRONIC\sVERSION\sOF")


def detect(source: Source) -> bool:
    return _START.search(source.head) is not None


def read(source: Source) -> Iterator[Event]:
    title, in_title, found = "", False, False
    for line in source.pieces:
        if _START.match(line):
            first = next(source.pieces, "")
            wrapped_marker = line.count("***") == 1 and first.rstrip().endswith("***")
            lines = chain([] if wrapped_marker else [first], source.pieces)
            yield NewDocument(" ".join(title.split()) or source.name)
            yield from plain.paragraphs(_book(lines))
            title, in_title, found = "", False, True
        elif line.startswith("Title:"):
            title, in_title = line.removeprefix("Title:"), True
        elif in_title := in_title and line[0].isspace() and not line.isspace():
            title += line  # a long title goes on in indented lines
    if not found:
        raise source.error("no '*** START OF THE PROJECT GUTENBERG' line. Try format='text'.")


def _book(lines: Iterable[str]) -> Iterator[str]:
    """The lines up to the END marker, without licences and the underscores that mean italics."""
    in_licence = False
    for line in lines:
        if _END.match(line):
            return
        if in_licence or _INNER_LICENCE.match(line):
            in_licence = ">>" not in line and not line.isspace()
        else:
            yield line.replace("_", "")
