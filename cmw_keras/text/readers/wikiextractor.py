"""WikiExtractor's output: `<doc>` elements, each with a title line and one paragraph a line."""

import html
import re
from collections.abc import Iterable, Iterator
from itertools import takewhile

from cmw_keras.text.events import Event, NewDocument, NewParagraph, Note, Text
from cmw_keras.text.source import Source

_START = re.compile(r'\s*<doc id="')
_TITLE = re.compile(r' title="(.*)"')
# Markup that WikiExtractor leaves behind.
_TAG = re.compile(r"</?(?:a|br|wbr|ref|poem|nowiki|onlyinclude|templatestyles)\b[^<>]{0,500}>")
_ENTITY = re.compile(r"&#?\w{1,8};")


def detect(source: Source) -> bool:
    return _START.match(source.head) is not None


def read(source: Source) -> Iterator[Event]:
    lines = source.lines()
    for line in lines:
        if _START.match(line):
            title = _TITLE.search(line)
            body = takewhile(lambda text: text.strip() != "</doc>", lines)
            yield from article(_unescape(title[1]) if title else None, body)
        elif line.strip():
            yield Note("skipped", "lines outside <doc>")


def article(title: str | None, lines: Iterable[str]) -> Iterator[Event]:
    """One paragraph a line, without a first line that only repeats the title."""
    yield NewDocument(title)
    for number, line in enumerate(filter(str.strip, lines)):
        line = _unescape(line)
        if number > 0 or line.split() != (title or "").split():
            yield NewParagraph()
            yield Text([_TAG.sub(" ", line)])


def _unescape(text: str) -> str:
    return _ENTITY.sub(lambda entity: html.unescape(entity[0]), text)
