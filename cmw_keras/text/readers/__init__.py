"""One reader a format. To add a format, write its module and enter it in `FORMATS`."""

import unicodedata
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from cmw_keras.errors import InputError
from cmw_keras.text.events import Event, NewDocument, Note
from cmw_keras.text.readers import (
    conllu,
    gutenberg,
    jsonl,
    lines,
    mediawiki,
    plain,
    table,
    wikiextractor,
)
from cmw_keras.text.source import Source, open_source


class Format(NamedTuple):
    """A reader, and a test of a file's beginning. With no test it must be asked for by name."""

    read: Callable[[Source], Iterator[Event]]
    detect: Callable[[Source], bool] | None = None


# Detection takes the first that matches.
FORMATS = {
    "wikiextractor": Format(wikiextractor.read, wikiextractor.detect),
    "mediawiki": Format(mediawiki.read, mediawiki.detect),
    "conllu": Format(conllu.read, conllu.detect),
    "jsonl": Format(jsonl.read, jsonl.detect),
    "csv": Format(table.read, table.detect),
    "tsv": Format(table.read),
    "tsv-unquoted": Format(table.read_unquoted),
    "gutenberg": Format(gutenberg.read, gutenberg.detect),
    "sentence-lines": Format(lines.read_sentences),
    "document-lines": Format(lines.read_documents),
    "text": Format(plain.read, lambda source: True),
}


class FileReader:
    """The events of several files, and how far through them it is."""

    def __init__(self, files: list[Path], format: str | None, encoding: str, field: str) -> None:
        if format is not None and format not in FORMATS:
            raise InputError(f"Unknown format {format!r}. Use one of: {', '.join(FORMATS)}.")
        for path in files:
            if not path.is_file():
                raise InputError(f"Cannot read {path}: it is a pipe, a device or a broken link.")
        self._files = files
        self._format, self._encoding, self._field = format, encoding, field
        self._total_bytes = sum(path.stat().st_size for path in files)
        self._finished_bytes = 0
        self._source: Source | None = None

    def __iter__(self) -> Iterator[Event]:
        for path in self._files:
            with open_source(path, encoding=self._encoding, text_field=self._field) as source:
                self._source = source
                name = self._format or next(
                    name for name, (_, detect) in FORMATS.items() if detect and detect(source)
                )
                yield Note("files", name)
                for event in FORMATS[name].read(source):
                    if isinstance(event, NewDocument) and event.label:
                        event = NewDocument(unicodedata.normalize("NFC", event.label))
                    yield event
            self._source = None
            self._finished_bytes += path.stat().st_size

    def fraction_done(self) -> float:
        done = self._finished_bytes + (self._source.bytes_read() if self._source else 0)
        return min(1.0, done / max(1, self._total_bytes))
