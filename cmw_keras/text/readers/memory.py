"""Python data: strings and token lists."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sized
from itertools import zip_longest
from typing import Generic, TypeVar

from cmw_keras.errors import InputError
from cmw_keras.text.events import Event, NewDocument, Sentence
from cmw_keras.text.pipeline import checked_tokens
from cmw_keras.text.readers import plain

Item = TypeVar("Item")
_MISSING = object()


class Items(Generic[Item]):
    """A user's collection, read once, and how far through it we are if it has a length."""

    def __init__(self, items: Iterable[Item], name: str, example: str) -> None:
        # Iterating over a dict or a data frame gives its keys, not its contents.
        keyed = isinstance(items, Mapping) or hasattr(items, "columns")
        if keyed or isinstance(items, str | bytes | os.PathLike) or not isinstance(items, Iterable):
            raise InputError(
                f"`{name}` must be a list or other iterable such as {example}, not one "
                f"{type(items).__name__}. To read files, use Corpus.build."
            )
        self._items = items
        self._total = len(items) if isinstance(items, Sized) else 0
        self._done = 0

    def __iter__(self) -> Iterator[Item]:
        for item in self._items:
            yield item
            self._done += 1

    def fraction_done(self) -> float:
        return self._done / self._total if self._total else 0.0


def read_texts(texts: Iterable[str], labels: Iterable[object] | None) -> Iterator[Event]:
    """Each string is a document of plain text."""
    given = () if labels is None else Items(labels, "labels", "['first', 'second']")
    for position, (text, label) in enumerate(zip_longest(texts, given, fillvalue=_MISSING)):
        if text is _MISSING or (label is _MISSING and labels is not None):
            short = "documents" if text is _MISSING else "labels"
            raise InputError(f"Give one label a document: `{short}` ended after {position}.")
        if not isinstance(text, str):
            raise InputError(
                f"Document {position} must be a str, not {text!r:.60} ({type(text).__name__}). "
                "Give token lists to Corpus.from_sentences, and paths to Corpus.build."
            )
        yield NewDocument(None if label is _MISSING else str(label))
        yield from plain.paragraphs(plain.pieces_of(text))


def read_sentences(sentences: Iterable[Iterable[str]]) -> Iterator[Event]:
    """Empty sentences part the documents, each of which is one paragraph."""
    in_document = False
    for position, sentence in enumerate(sentences):
        if tokens := checked_tokens(sentence, f"Sentence {position}"):
            if not in_document:
                yield NewDocument()
            yield Sentence(tokens)
        in_document = bool(tokens)
