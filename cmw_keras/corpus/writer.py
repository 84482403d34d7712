"""Streaming chunks into a corpus file."""

import hashlib
import json
from collections import Counter
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NamedTuple

import h5py
import numpy as np

from cmw_keras.corpus import layout
from cmw_keras.corpus.chunks import Chunk, Marks, numbering
from cmw_keras.corpus.classes import DocumentClasses
from cmw_keras.errors import InputError
from cmw_keras.files import CORPUS_FORMAT, new_hdf5
from cmw_keras.ragged import offsets_of
from cmw_keras.text import TextSettings
from cmw_keras.text.events import NewDocument, Note

EMPTY_DOCUMENT = Note("skipped", "empty documents")
NOTE_SECTIONS = ("files", "skipped", "repaired")

_FLUSH_TOKENS = 1 << 20
_CHUNK_ITEMS = 1 << 14
_WORDS_A_WRITE = 1 << 15


class Origin(NamedTuple):
    """What a corpus is made from: its name in errors, and whether it is pairs or token lists."""

    name: str
    has_pairs: bool = False
    given_tokens: bool = False


def write(
    path: Path,
    chunks: Iterable[Chunk],
    settings: TextSettings,
    origin: Origin,
    report: Callable[[int], None] = lambda tokens: None,
) -> None:
    """Stores a corpus. `report` gets the token count as it grows."""
    with new_hdf5(path, libver=("v110", "v110")) as file:
        writer = _Writer(file)
        for chunk in chunks:
            writer.add(chunk)
            report(writer.tokens)
        writer.finish(settings, origin)


class _Writer:
    """Opens a paragraph or document only at its first sentence, so that none is empty."""

    def __init__(self, file: h5py.File) -> None:
        self.tokens = self.sentences = self.paragraphs = self.documents = 0
        self._file = file
        self._buffers: dict[str, list[np.ndarray]] = {
            name: [] for name in layout.DTYPES if name not in ("counts", "words")
        }
        self._flushed = 0
        self._hashes = {name: hashlib.sha256() for name in layout.DTYPES if name != "labels"}
        self._ids = numbering()
        self._tables: dict[int | None, np.ndarray] = {}
        self._counts = np.zeros(0, np.int64)
        self._notes = Counter[Note]()
        self._documents_seen = 0
        self._classes = DocumentClasses()
        self._start = NewDocument("")  # of the latest document
        self._document_due = self._paragraph_due = True  # at the next sentence
        self._has_trees: bool | None = None

    def add(self, chunk: Chunk) -> None:
        marks, count = chunk.marks, len(chunk.lengths)
        ids, documents = self._ids_of(chunk)[chunk.tokens], self._labelled_starts(marks)
        self._check_trees(chunk, ids, {0: self._start} | documents)
        self._start = next(reversed(documents.values()), self._start)
        self._document_due = documents.pop(count, None) is not None
        for row, start in enumerate(documents.values(), self.documents):
            self._classes.add(row, start.classes)
        labels = [start.label for start in documents.values()]
        paragraphs = self._open_paragraphs([*documents, *marks.paragraphs], count)
        self._buffer(
            tokens=ids,
            heads=chunk.heads,
            sentence_offsets=self.tokens + offsets_of(chunk.lengths)[:-1],
            paragraph_offsets=self.sentences + paragraphs,
            document_offsets=self.paragraphs + np.searchsorted(paragraphs, list(documents)),
            labels=np.frombuffer(layout.encode_strings(labels), np.uint8),
        )
        self.tokens += len(chunk.tokens)
        self.sentences += count
        self.paragraphs += len(paragraphs)
        self.documents += len(labels)
        self._notes += marks.notes
        if self.tokens - self._flushed >= _FLUSH_TOKENS:
            self._flush()

    def finish(self, settings: TextSettings, origin: Origin) -> None:
        notes = self._notes + Counter({EMPTY_DOCUMENT: self._documents_seen - self.documents})
        sections = {
            section: {note.what: notes[note] for note in sorted(notes) if note.section == section}
            for section in NOTE_SECTIONS
        }
        if not self.tokens:
            skipped = ", ".join(f"{what}: {n:,}" for what, n in sections["skipped"].items())
            raise InputError(
                f"Found no text in {origin.name}: 0 tokens were read"
                f"{f' (skipped {skipped})' if skipped else ''}. Check that it holds text, in the "
                "format that you named, and that an iterator was not already used up."
            )
        self._buffer(
            sentence_offsets=[self.tokens],
            paragraph_offsets=[self.sentences],
            document_offsets=[self.paragraphs],
        )
        self._flush()
        self._append("counts", self._counts[: len(self._ids)])
        words = list(self._ids)
        for start in range(0, len(words), _WORDS_A_WRITE):
            encoded = layout.encode_strings(words[start : start + _WORDS_A_WRITE])
            self._append("words", np.frombuffer(encoded, np.uint8))
        for name, values in self._classes.datasets(self.documents).items():
            self._hashes[name] = hashlib.sha256()
            self._append(name, values.astype(layout.CLASS_DTYPES[name]))
        digests = b"".join(part.digest() for part in self._hashes.values())
        if origin.has_pairs:
            digests += b"pairs"
        metadata = {
            "documents": self.documents,
            "paragraphs": self.paragraphs,
            "sentences": self.sentences,
            "tokens": self.tokens,
            "words": len(self._ids),
            "classes": len(self._classes),
            "has_trees": self._has_trees,
            "has_pairs": origin.has_pairs,
            "given_tokens": origin.given_tokens or "conllu" in sections["files"],
            "text_settings": settings.to_dict(),
            "fingerprint": hashlib.sha256(digests).hexdigest(),
            **sections,
        }
        self._file.attrs["format"] = np.bytes_(CORPUS_FORMAT)
        self._file.attrs["version"] = layout.VERSION
        self._file.attrs["metadata"] = np.bytes_(json.dumps(metadata))

    def _labelled_starts(self, marks: Marks) -> dict[int, NewDocument]:
        """A chunk's documents by their first sentence, so that an empty one gives way."""
        documents = {0: self._start} if self._document_due else {}
        for position, start in zip(marks.documents, marks.starts, strict=True):
            if start.label is None:
                start = NewDocument(str(self._documents_seen), start.classes)
            documents[position] = start
            self._documents_seen += 1
        return documents

    def _open_paragraphs(self, starts: list[int], sentences: int) -> np.ndarray:
        """Their first sentences. One that starts at the chunk's end waits for the next chunk."""
        paragraphs = np.unique([0, *starts] if self._paragraph_due else starts).astype(int)
        self._paragraph_due = sentences in paragraphs
        return paragraphs[paragraphs < sentences]

    def _ids_of(self, chunk: Chunk) -> np.ndarray:
        """The id of each word in the chunk's table."""
        ids = np.fromiter(map(self._ids.__getitem__, chunk.words), np.int32, len(chunk.words))
        if chunk.known:
            assert len(self._tables[chunk.table]) == chunk.known, "A table's chunks came unordered."
            ids = np.concatenate([self._tables[chunk.table], ids])
        self._tables[chunk.table] = ids
        return ids

    def _check_trees(self, chunk: Chunk, ids: np.ndarray, starts: dict[int, NewDocument]) -> None:
        has_tree = np.isin(np.arange(len(chunk.lengths)), chunk.trees)
        if self._has_trees is None and len(has_tree):
            self._has_trees = bool(has_tree[0])
        for row in np.flatnonzero(has_tree != bool(self._has_trees)):
            start, stop = offsets_of(chunk.lengths)[row : row + 2]
            sentence = " ".join(map(list(self._ids).__getitem__, ids[start:stop]))
            label = starts[max(first for first in starts if first <= row)].label
            raise InputError(
                "Some sentences have dependency trees and some have none; the change is at "
                f"{sentence!r:.60} in {label!r}. Give parser= (--parser) to parse those that have "
                "none, or build two corpora."
            )

    def _buffer(self, **datasets: Any) -> None:
        for name, values in datasets.items():
            self._buffers[name].append(np.asarray(values, layout.DTYPES[name]))

    def _flush(self) -> None:
        if len(self._counts) < len(self._ids):
            self._counts = np.pad(self._counts, (0, len(self._ids)))
        for name, arrays in self._buffers.items():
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
                name, (0,), values.dtype, maxshape=(None,), chunks=(chunk,), fletcher32=True
            )
        dataset = self._file[name]
        start = len(dataset)
        dataset.resize((start + len(values),))
        dataset[start:] = values
        if name in self._hashes:
            self._hashes[name].update(values.tobytes())
