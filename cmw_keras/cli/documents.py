"""Reading the texts that `embed`, `classify`, `index` and `search` are given."""

import codecs
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from cmw_keras.errors import InputError, warn
from cmw_keras.files import is_index
from cmw_keras.text import events, pipeline
from cmw_keras.text.fields import Fields
from cmw_keras.text.opening import open_bytes
from cmw_keras.text.readers import FORMATS, check_format, composed, format_of
from cmw_keras.text.source import File, Source, find_files, open_source

LINES = "lines"

_Labelled = tuple[str | None, str]


@dataclass
class Documents:
    """The texts of a file, a folder or `-`. Empty ones are kept, so that rows match the file's.

    Attributes:
        format: "lines", or one of `FORMATS`. By default it is detected, and plain text is one
            text a line, or in a folder one text a file.
        labels: It gains each text's label, or else its position, as that text is read.
    """

    source: str
    format: str | None
    encoding: str
    fields: Fields = field(default_factory=Fields)
    labels: list[str] = field(default_factory=list)

    def __iter__(self) -> Iterator[str]:
        check_format(self.format, [LINES, *FORMATS])
        is_folder = Path(self.source).expanduser().is_dir()
        for file in find_files(self.source):
            if is_folder and is_index(file.path):  # It may be kept beside its texts.
                continue
            if is_folder and self.encoding == "utf-8" and _is_binary(file):
                warn(f"{file.name} is not text, and is left out.")
                continue
            with open_source(file, encoding=self.encoding, fields=self.fields) as source:
                for label, text in self._read(source, is_folder):
                    self.labels.append(label or str(len(self.labels)))
                    yield text

    def _read(self, source: Source, in_folder: bool) -> Iterator[_Labelled]:
        name = format_of(source, "text" if self.format == LINES else self.format)
        if self.format == LINES or (name == "text" and not (self.format or in_folder)):
            return ((None, line.rstrip("\n")) for line in source.lines())
        return _joined(pipeline.expanded(FORMATS[name].read(source)))


def _is_binary(file: File) -> bool:
    """Whether it has an early NUL byte, as pictures do, and of texts only those in UTF-16."""
    try:
        with open_bytes(file.path) as opened:
            head = opened.read(1 << 13)
    except InputError:  # Its reader will name the cause.
        return False
    is_wide = head.startswith((codecs.BOM_LE, codecs.BOM_BE))
    return b"\0" in head and not is_wide


def _joined(stream: Iterable[events.Event]) -> Iterator[_Labelled]:
    start, parts = None, list[str]()
    for event in stream:
        if isinstance(event, events.NewDocument):
            if start:
                yield start.label, "".join(parts)
            start, parts = composed(event), []
        elif isinstance(event, events.NewParagraph):
            parts.append("\n\n")
        elif isinstance(event, events.Text):
            parts += [*event.pieces, " "]
        elif isinstance(event, events.Sentence):
            parts += [" ".join(event.tokens), " "]
    if start:
        yield start.label, "".join(parts)
