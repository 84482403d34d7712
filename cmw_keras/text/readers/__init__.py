"""One reader a format. To add a format, write its module and enter it in `FORMATS`."""

from collections.abc import Callable, Collection, Iterator
from typing import NamedTuple

from cmw_keras.errors import InputError
from cmw_keras.text import unicode
from cmw_keras.text.events import Event, NewDocument, Note
from cmw_keras.text.fields import Fields
from cmw_keras.text.readers import (
    conllu,
    fasttext,
    gutenberg,
    html,
    jsonl,
    lines,
    mediawiki,
    plain,
    table,
    wikiextractor,
)
from cmw_keras.text.source import File, Source, open_source


class Format(NamedTuple):
    """A reader, and a test of a file's beginning. With no test it must be asked for by name.

    Attributes:
        has_fields: Whether its documents have named fields, which may hold a label or classes.
    """

    read: Callable[[Source], Iterator[Event]]
    detect: Callable[[Source], bool] | None = None
    has_fields: bool = False


# Detection takes the first that matches.
FORMATS = {
    "wikiextractor": Format(wikiextractor.read, wikiextractor.detect, has_fields=True),
    "html": Format(html.read, html.detect),
    "mediawiki": Format(mediawiki.read, mediawiki.detect, has_fields=True),
    "conllu": Format(conllu.read, conllu.detect),
    "jsonl": Format(jsonl.read, jsonl.detect, has_fields=True),
    "fasttext": Format(fasttext.read, fasttext.detect),
    "csv": Format(table.read, table.detect, has_fields=True),
    "tsv": Format(table.read, has_fields=True),
    "tsv-unquoted": Format(table.read_unquoted, has_fields=True),
    "gutenberg": Format(gutenberg.read, gutenberg.detect),
    "sentence-lines": Format(lines.read_sentences),
    "document-lines": Format(lines.read_documents),
    "text": Format(plain.read, lambda source: True),
}


def check_format(format: str | None, known: Collection[str] = FORMATS) -> None:
    if format is not None and format not in known:
        raise InputError(f"Unknown format {format!r}. Use one of: {', '.join(known)}.")


def format_of(source: Source, named: str | None) -> str:
    """The named format, or else the detected one. It must have any fields that are asked for."""
    name = named or next(name for name, one in FORMATS.items() if one.detect and one.detect(source))
    for role, field in ("label", source.fields.label), ("class", source.fields.classes):
        if field is not None and source.head.strip() and not FORMATS[name].has_fields:
            raise source.error(
                f"it is read as {name}, which has no field {field!r}. Leave "
                f"{role}_field= (--{role}-field) out, or name the format (--format)."
            )
    return name


class FileReader:
    """The events of several files, and how far through them it is."""

    def __init__(
        self, files: list[File], format: str | None, encoding: str, fields: Fields
    ) -> None:
        check_format(format)
        self._files = files
        self._format, self._encoding, self._fields = format, encoding, fields
        sizes = [file.size() for file in files]
        self._total_bytes = 0 if None in sizes else sum(filter(None, sizes))
        self._finished_bytes = 0
        self._source: Source | None = None

    def __iter__(self) -> Iterator[Event]:
        for file in self._files:
            with open_source(file, encoding=self._encoding, fields=self._fields) as source:
                self._source = source
                name = format_of(source, self._format)
                yield Note("files", name)
                for event in FORMATS[name].read(source):
                    yield composed(event) if isinstance(event, NewDocument) else event
            self._source = None
            self._finished_bytes += source.bytes_read()

    def fraction_done(self) -> float:
        """The share of the files' bytes that has been read, or 0 if a pipe is among them."""
        done = self._finished_bytes + (self._source.bytes_read() if self._source else 0)
        return min(1.0, done / self._total_bytes) if self._total_bytes else 0.0


def composed(start: NewDocument) -> NewDocument:
    """Gives names one form, however the file was saved."""
    label = start.label and unicode.compose(unicode.without_surrogates(start.label))
    names = (unicode.clean(one).strip() if isinstance(one, str) else one for one in start.classes)
    return NewDocument(label, tuple(dict.fromkeys(names)))
