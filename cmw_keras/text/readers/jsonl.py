"""JSON objects in a row or in an array. Each is a document, and so is each string of an array."""

import json
import re
from collections.abc import Iterator

from cmw_keras.text.events import Event
from cmw_keras.text.fields import fold
from cmw_keras.text.opening import PIECE_CHARACTERS
from cmw_keras.text.readers import records, wikiextractor
from cmw_keras.text.source import MAX_RECORD_CHARACTERS, Source

_START = re.compile(r'\s*+(?:(?:\[\s*+)?\{\s*+"|\[\s*+"(?:[^"\\\n]|\\.)*+"\s*+,\s*+")')
_INDENTED = re.compile(r"\{[^\S\n]*\n")  # as `jq` writes objects
_VISIBLE = re.compile(r"\S")
_WIKIEXTRACTOR_KEYS = {"id", "url", "title", "text"}
_MAX_KEYS = 10_000  # that are remembered, to tell whether a field is in no record
_LAYOUTS = 'Give one object a line, {"text": "..."}, or one array of such objects or of strings.'


def detect(source: Source) -> bool:
    return source.suffix in (".json", ".jsonl", ".ndjson") or bool(_START.match(source.head))


def read(source: Source) -> Iterator[Event]:
    start = source.head.lstrip()
    if is_array := start.startswith("["):
        items = _Values(source).in_array()
    elif _INDENTED.match(start):
        items = _Values(source).in_a_row()
    else:
        items = _lines(source)
    fields, keys = source.fields, dict[str, None]()
    for line, record in items:
        if is_array and isinstance(record, str | None):
            record = {fields.texts[0]: record}
        if not isinstance(record, dict):
            raise source.error(f"{record!r:.60} is no document. {_LAYOUTS}", line)
        if len(keys) < _MAX_KEYS:
            keys |= dict.fromkeys(record)
        yield from _document(source, record, line)
    # A record may lack some fields, but one that all lack was misspelt.
    needed = fields.needed_among(keys)
    for role, name in [*(("text", name) for name in needed), ("class", fields.classes)]:
        if name and 0 < len(keys) < _MAX_KEYS and fold(name) not in map(fold, keys):
            raise records.missing(source, role, name, list(keys))


def _document(source: Source, record: dict[str, object], line: int) -> Iterator[Event]:
    fields, folded = source.fields, {fold(key): value for key, value in record.items()}
    if len(folded) < len(record):  # Of `Text` and `text`, the one that was named counts.
        named = [*fields.texts, fields.label, fields.classes]
        folded |= {fold(key): value for key, value in record.items() if key in named}
    if folded.keys().isdisjoint(fields.text_keys):
        raise source.error(
            f"no key {fields.texts[-1]!r}; found {list(record)!r:.300}. Name the one with the "
            f"text as text_field= (--text-field). {_LAYOUTS}",
            line,
        )
    if record.keys() >= _WIKIEXTRACTOR_KEYS and "?curid=" in str(record["url"]):
        body = folded.get("text" if "text" in fields.text_keys else fields.text_keys[-1])
        return wikiextractor.article(source, folded, str(body or "").split("\n"))
    return records.document(source, folded, line)


def _lines(source: Source) -> Iterator[tuple[int, object]]:
    for number, line in enumerate(source.lines(), 1):
        if line.strip():
            try:
                yield number, json.loads(line)
            except (ValueError, RecursionError) as error:
                raise source.error(_not_json(error), number) from error


def _not_json(error: Exception | str) -> str:
    return f"not JSON ({getattr(error, 'msg', error)}). {_LAYOUTS}"


class _Values:
    """JSON values with their line numbers, of which only one is in memory at a time."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._text, self._at, self._line = "", 0, 1
        self._decode = json.JSONDecoder().raw_decode

    def in_a_row(self) -> Iterator[tuple[int, object]]:
        while self._peek():
            yield self._item()

    def in_array(self) -> Iterator[tuple[int, object]]:
        self._take("[")
        if not self._take("]"):
            yield self._item()
            while self._take(","):
                yield self._item()
            if not self._take("]"):
                raise self._source.error(_not_json("expected , or ]"), self._line)
        if self._peek():
            raise self._source.error(_not_json("more follows the array"), self._line)

    def _item(self) -> tuple[int, object]:
        self._peek()
        line = self._line
        while True:
            try:
                item, end = self._decode(self._text, self._at)
            except (ValueError, RecursionError) as error:
                # It may only be cut short. Doubling the text keeps the time linear.
                if len(self._text) - self._at > MAX_RECORD_CHARACTERS or not self._read_more():
                    raise self._source.error(_not_json(error), line) from error
            else:
                self._advance(end)
                return line, item

    def _take(self, sign: str) -> bool:
        if found := self._peek() == sign:
            self._at += 1
        return found

    def _peek(self) -> str:
        """Moves to the next visible character. At the end of the file there is none."""
        while not (match := _VISIBLE.search(self._text, self._at)):
            self._advance(len(self._text))
            if not self._read_more():
                return ""
        self._advance(match.start())
        return match[0]

    def _advance(self, position: int) -> None:
        self._line += self._text.count("\n", self._at, position)
        self._at = position

    def _read_more(self) -> bool:
        parts = [self._text[self._at :]]
        wanted = max(len(parts[0]), PIECE_CHARACTERS)
        while wanted > 0 and (piece := next(self._source.pieces, "")):
            parts.append(piece)
            wanted -= len(piece)
        self._text, self._at = "".join(parts), 0
        return len(parts) > 1
