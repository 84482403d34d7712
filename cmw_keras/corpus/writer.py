"""Streaming sentences into a corpus file."""

import hashlib
import json
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from itertools import count
from pathlib import Path

import h5py
import numpy as np

from cmw_keras.corpus import layout
from cmw_keras.corpus.encoding import Chunk
from cmw_keras.errors import InputError
from cmw_keras.files import new_hdf5
from cmw_keras.text import TextSettings
from cmw_keras.text.events import Event, NewDocument, NewParagraph, Note

_FLUSH_TOKENS = 1 << 18
_CHUNK_ITEMS = 1 << 14


def write(
    path: Path,
    chunks: Iterable[Chunk],
    settings: TextSettings,
    origin: str,
    report: Callable[[int], None],
    has_pairs: bool,
) -> None:
    """Stores a corpus. `origin` names its sources in errors; `report` gets the token count."""
    with new_hdf5(path, libver=("v110", "v110")) as file:
        writer = _Writer(file)
        for chunk in chunks:
            writer.add(chunk)
            report(writer.tokens)
        writer.finish(settings, origin, has_pairs)


class _Writer:
    """Opens a paragraph or document only at its first sentence, so that none is empty."""

    def __init__(self, file: h5py.File) -> None:
        self.tokens = self.sentences = self.paragraphs = self.documents = 0
        self._file = file
        self._buffers: dict[str, list[int]] = {
            name: [] for name in layout.DTYPES if name.endswith(("_offsets", "labels"))
        }
        self._arrays: dict[str, list[np.ndarray]] = {"tokens": [], "heads": []}
        self._flushed = 0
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

    def add(self, chunk: Chunk) -> None:
        first = self.tokens
        for mark in chunk.marks:
            if not isinstance(mark, int):
                self._note(mark)
                continue
            if self._has_trees is None:
                self._has_trees = mark < 0
            elif self._has_trees != (mark < 0):
                tokens = (
                    chunk.words[row] for row in chunk.tokens[self.tokens - first :][: abs(mark)]
                )
                raise InputError(
                    "Some sentences have dependency trees and some have none; the change is at "
                    f"{' '.join(tokens)!r:.60} in {self._label!r}. Give parser= (--parser) "
                    "to parse those that have none, or build two corpora."
                )
            self._add_sentence(abs(mark))
        ids = np.fromiter(map(self._ids.__getitem__, chunk.words), np.int32)
        self._arrays["tokens"].append(ids[chunk.tokens])
        self._arrays["heads"].append(chunk.heads)
        if self.tokens - self._flushed >= _FLUSH_TOKENS:
            self._flush()

    def _note(self, event: Event) -> None:
        if isinstance(event, NewParagraph):
            self._in_paragraph = False
        elif isinstance(event, NewDocument):
            self._label = str(self._documents_seen) if event.label is None else event.label
            self._documents_seen += 1
            self._in_document = self._in_paragraph = False
        elif isinstance(event, Note):
            self._notes[event.section][event.what] += 1

    def finish(self, settings: TextSettings, origin: str, has_pairs: bool) -> None:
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
            "has_pairs": has_pairs,
            "text_settings": settings.to_dict(),
            "fingerprint": hashlib.sha256(digests + b"pairs" * has_pairs).hexdigest(),
            **self._notes,
        }
        self._file.attrs["format"] = np.bytes_(layout.FORMAT)
        self._file.attrs["version"] = layout.VERSION
        self._file.attrs["metadata"] = np.bytes_(json.dumps(metadata))

    def _add_sentence(self, length: int) -> None:
        buffers = self._buffers
        if not self._in_document:
            buffers["document_offsets"].append(self.paragraphs)
            buffers["labels"] += layout.encode_strings([self._label])
            self.documents += 1
        if not self._in_paragraph:
            buffers["paragraph_offsets"].append(self.sentences)
            self.paragraphs += 1
        self._in_document = self._in_paragraph = True
        buffers["sentence_offsets"].append(self.tokens)
        self.sentences += 1
        self.tokens += length

    def _flush(self) -> None:
        if len(self._counts) < len(self._ids):
            self._counts = np.pad(self._counts, (0, len(self._ids)))
        for name, buffer in self._buffers.items():
            self._append(name, np.array(buffer, layout.DTYPES[name]))
            buffer.clear()
        for name, arrays in self._arrays.items():
            values = np.concatenate([np.empty(0, layout.DTYPES[name]), *arrays])
            if name == "tokens":
                np.add.at(self._counts, values, 1)
            self._append(name, values)
            arrays.clear()
        self._flushed = self.tokens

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
