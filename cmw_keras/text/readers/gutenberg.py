"""Project Gutenberg books: the plain text between the START and END markers."""

import re
from collections.abc import Iterator
from itertools import chain, takewhile

from cmw_keras.text.events import Event, NewDocument
from cmw_keras.text.readers import plain
from cmw_keras.text.source import Source

_START = re.compile(r"^[^\S\n]*\*{3}\s?START\sOF\sTH(E|IS)\sPROJECT\sGUTENBERG", re.I | re.M)
# Older books have a line without stars just before the marker.
_END = re.compile(r"\s*(\*{3}\s?)?END\sOF\s(THE\s|THIS\s)?PROJECT\sGUTENBERG", re.I)


def detect(source: Source) -> bool:
    return _START.search(source.head) is not None


def read(source: Source) -> Iterator[Event]:
    title, found = source.name, False
    for line in source.pieces:
        if line.startswith("Title:"):
            title = line.removeprefix("Title:").strip()
        elif _START.match(line):
            found = True
            first = next(source.pieces, "")
            wrapped_marker = line.count("***") == 1 and first.rstrip().endswith("***")
            book = chain([] if wrapped_marker else [first], source.pieces)
            yield NewDocument(title)
            yield from plain.paragraphs(takewhile(lambda text: not _END.match(text), book))
    if not found:
        raise source.error("no '*** START OF THE PROJECT GUTENBERG' line. Try format='text'.")
