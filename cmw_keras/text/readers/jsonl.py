"""JSON Lines: one object, and so one document, a line."""

import json
import re
from collections.abc import Iterator

from cmw_keras.text.events import Event
from cmw_keras.text.readers import records, wikiextractor
from cmw_keras.text.source import Source

# An array of objects matches too, so that it is refused rather than read as prose.
_START = re.compile(r'\s*(\[\s*)?\{\s*"')
_WIKIEXTRACTOR_KEYS = {"id", "url", "title", "text"}


def detect(source: Source) -> bool:
    return source.suffix in (".json", ".jsonl", ".ndjson") or bool(_START.match(source.head))


def read(source: Source) -> Iterator[Event]:
    for number, line in enumerate(source.lines(), 1):
        if not line.strip():
            continue
        try:
            record = json.loads(line)
        except (ValueError, RecursionError) as error:
            raise source.error(
                f"not JSON ({getattr(error, 'msg', error)}). JSON Lines has one whole object on "
                "each line.",
                number,
            ) from error
        if not isinstance(record, dict):
            raise source.error('JSON Lines needs one object a line: {"text": "..."}.', number)
        fields = {records.fold(key): value for key, value in record.items()}
        if records.fold(source.text_field) not in fields:
            raise source.error(
                f"no key {source.text_field!r}; found {list(record)!r:.300}. Name the one with "
                "the text as text_field= (--text-field).",
                number,
            )
        text = record.get(source.text_field, fields[records.fold(source.text_field)])
        if not isinstance(text, str | None):
            raise source.error(f"{source.text_field!r} must be a string: {text!r:.60}.", number)
        if record.keys() >= _WIKIEXTRACTOR_KEYS and "?curid=" in str(record["url"]):
            yield from wikiextractor.article(str(record["title"]), (text or "").split("\n"))
        else:
            yield from records.document(fields, text or "")
