"""Streaming sentences into a corpus file."""

import hashlib
import json
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import h5py
import numpy as np

from cmw_keras.corpus import layout
from cmw_keras.errors import InputError
from cmw_keras.text import TextSettings
from cmw_keras.text.events import Event, NewDocument, NewParagraph, Note, Sentence

_FLUSH_TOKENS = 1 << 18
_REPORT_TOKENS = 1 << 13
_CHUNK_ITEMS = 1 << 14


def write(
    path: Path,
    events: Iterable[Event],
    settings: TextSettings,
    origin: str,
    report: Callable[[int], None],
) -> None:
    """Stores processed events. `origin` names them in errors; `report` gets the token count."""
    with _new_file(path) as file:
        writer = _Writer(file)
        reported = 0
        for event in events:
            writer.add(event)
            if writer.tokens - reported >= _REPORT_TOKENS:
                reported = writer.tokens
                report(reported)
        writer.finish(settings, origin)


@contextmanager
def _new_file(path: Path) -> Iterator[h5py.File]:
    # No chunk cache: HDF5 crashes the process if the disk fills while it closes a dataset.
    file = h5py.File(path, "w", libver=("v110", "v110"), rdcc_nbytes=0)
    try:
        yield file
    finally:
        try:
            file.close()
        except RuntimeError as error:
            raise OSError(f"Cannot finish writing {path.name}. Is the disk full?") from error


class _Writer:
    """Opens a paragraph or document only at its first sentence, so that none is empty."""

    def __init__(self, file: h5py.File) -> None:
        self.tokens = self.sentences = self.paragraphs = self.documents = 0
        self._file = file
        self._buffers: dict[str, list[int]] = {name: [] for name in layout.DTYPES}
        self._hashes = {name: hashlib.sha256() for name in layout.DTYPES if name != "labels"}
        self._ids: defaultdict[str, int] = defaultdict(count().__next__)
        self._counts = np.zeros(0, np.int64)
        self._notes: dict[str, Counter[str]] = {
            section: Counter() for section in ("files", "skipped", "repaired")
        }
        self._documents_seen = 0
        self._label = ""
        self._in_document = self._in_paragraph = False
        self._has_trees: bool | None = None

    def add(self, event: Event) -> None:
        if isinstance(event, Sentence):
            self._add_sentence(event)
        elif isinstance(event, NewParagraph):
            self._in_paragraph = False
        elif isinstance(event, NewDocument):
            self._label = str(self._documents_seen) if event.label is None else event.label
            self._documents_seen += 1
            self._in_document = self._in_paragraph = False
        elif isinstance(event, Note):
            self._notes[event.section][event.what] += 1

    def finish(self, settings: TextSettings, origin: str) -> None:
        if empty := self._documents_seen - self.documents:
            self._notes["skipped"]["empty documents"] = empty
        if not self.tokens:
            skipped = ", ".join(f"{what}: {n:,}" for what, n in self._notes["skipped"].items())
            raise InputError(
                f"Found no text in {origin}: 0 tokens were read"
                f"{f' (skipped {skipped})' if skipped else ''}. Check that it holds text, in the "
                "format that you named, and that an iterator was not already used up."
            )
        self._buffers["sentence_offsets"].append(self.tokens)
        self._buffers["paragraph_offsets"].append(self.sentences)
        self._buffers["document_offsets"].append(self.paragraphs)
        self._flush()
        self._append("counts", self._counts[: len(self._ids)])
        self._append("words", np.frombuffer(layout.encode_strings(list(self._ids)), np.uint8))
        digests = b"".join(part.digest() for part in self._hashes.values())
        metadata = {
            "documents": self.documents,
            "paragraphs": self.paragraphs,
            "sentences": self.sentences,
            "tokens": self.tokens,
            "words": len(self._ids),
            "has_trees": self._has_trees,
            "text_settings": settings.to_dict(),
            "fingerprint": hashlib.sha256(digests).hexdigest(),
            **self._notes,
        }
        self._file.attrs["format"] = np.bytes_(layout.FORMAT)
        self._file.attrs["version"] = layout.VERSION
        self._file.attrs["metadata"] = np.bytes_(json.dumps(metadata))

    def _add_sentence(self, sentence: Sentence) -> None:
        buffers = self._buffers
        if self._has_trees is None:
            self._has_trees = sentence.heads is not None
        elif self._has_trees != (sentence.heads is not None):
            raise InputError(
                "Some sentences have dependency trees and some have none; the change is at "
                f"{' '.join(sentence.tokens)!r:.60} in {self._label!r}. Give parser= (--parser) "
                "to parse those that have none, or build two corpora."
            )
        if not self._in_document:
            buffers["document_offsets"].append(self.paragraphs)
            buffers["labels"] += layout.encode_strings([self._label])
            self.documents += 1
        if not self._in_paragraph:
            buffers["paragraph_offsets"].append(self.sentences)
            self.paragraphs += 1
        self._in_document = self._in_paragraph = True
        buffers["sentence_offsets"].append(self.tokens)
        buffers["tokens"] += map(self._ids.__getitem__, sentence.tokens)
        buffers["heads"] += sentence.heads or ()
        self.sentences += 1
        self.tokens += len(sentence.tokens)
        if len(buffers["tokens"]) >= _FLUSH_TOKENS:
            self._flush()

    def _flush(self) -> None:
        if len(self._counts) < len(self._ids):
            self._counts = np.pad(self._counts, (0, len(self._ids)))
        for name, buffer in self._buffers.items():
            if name in ("counts", "words"):  # complete only at the end
                continue
            values = np.array(buffer, layout.DTYPES[name])
            if name == "tokens":
                np.add.at(self._counts, values, 1)
            self._append(name, values)
            buffer.clear()

    def _append(self, name: str, values: np.ndarray) -> None:
        if name not in self._file:
            chunk = int(np.clip(len(values), 256, _CHUNK_ITEMS))  # keeps small corpora small
            self._file.create_dataset(
                name, (0,), layout.DTYPES[name], maxshape=(None,), chunks=(chunk,), fletcher32=True
            )
        dataset = self._file[name]
        start = len(dataset)
        dataset.resize((start + len(values),))
        dataset[start:] = values
        if name in self._hashes:
            self._hashes[name].update(values.tobytes())
