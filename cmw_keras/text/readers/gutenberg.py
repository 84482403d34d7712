"""Project Gutenberg books: the plain text between the START and END markers."""

import re
from collections.abc import Iterator
from itertools import takewhile

from cmw_keras.text.events import Event, NewDocument
from cmw_keras.text.readers import plain
from cmw_keras.text.source import Source

_START = re.compile(r"^ *\*{3} *START OF TH(E|IS) PROJECT GUTENBERG", re.I | re.M)
# Older books have a line without stars just before the marker.
_END = re.compile(r" *(\*{3} *)?END OF (THE |THIS )?PROJECT GUTENBERG", re.I)


def detect(source: Source) -> bool:
    return _START.search(source.head) is not None


def read(source: Source) -> Iterator[Event]:
    title, found = source.name, False
    for line in source.pieces:
        if line.startswith("Title:"):
            title = line.removeprefix("Title:").strip()
        elif _START.match(line):
            found = True
            while line.strip() and not line.rstrip().endswith("***"):  # a wrapped marker
                line = next(source.pieces, "")
            yield NewDocument(title)
            yield from plain.paragraphs(takewhile(lambda text: not _END.match(text), source.pieces))
    if not found:
        raise source.error("no '*** START OF THE PROJECT GUTENBERG' line. Try format='text'.")
