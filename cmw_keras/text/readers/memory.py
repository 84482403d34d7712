"""Python data: strings and token lists."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Set, Sized
from itertools import islice, zip_longest
from typing import Any, Generic, TypeVar

from cmw_keras.errors import InputError
from cmw_keras.text.events import Event, NewDocument, NewParagraph, Sentence, Text
from cmw_keras.text.readers import plain
from cmw_keras.text.tokens import checked_tokens
from cmw_keras.text.unicode import without_surrogates

Item = TypeVar("Item")
_MISSING = object()


class Items(Generic[Item]):
    """A user's collection, read once, and how far through it we are if it has a length."""

    def __init__(self, items: Iterable[Item], name: str, example: str) -> None:
        # Iterating over a dict or a data frame gives its keys, not its contents.
        if hasattr(items, "columns") or hasattr(items, "column_names"):
            raise InputError(_table_remedy(items, name))
        if isinstance(items, Mapping | str | bytes | os.PathLike) or not isinstance(
            items, Iterable
        ):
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


def _table_remedy(table: Any, name: str) -> str:
    columns = list(table.column_names if hasattr(table, "column_names") else table.columns)
    example = {
        "pairs": 'zip(df["question"], df["answer"])',
        "sentences": 'df["tokens"]',
        "labels": 'df["id"]',
    }.get(name, 'df["text"]')
    return (
        f"`{name}` is a whole {type(table).__name__}. Choose from its columns, as in {example}. "
        f"They are {columns!r:.200}."
    )


def read_texts(texts: Iterable[str], labels: Iterable[object] | None) -> Iterator[Event]:
    """Each string is a document of plain text."""
    for position, text, start in _labelled(texts, labels, "documents"):
        if not isinstance(text, str):
            raise InputError(
                f"Document {position} must be a str, not {text!r:.60} ({type(text).__name__}). "
                + _remedy_for(text)
            )
        yield start
        yield from plain.read_string(text)


def _remedy_for(item: object) -> str:
    if isinstance(item, Mapping):
        return 'Give each record\'s text, as in (record["text"] for record in records).'
    if isinstance(item, bytes):
        return "Decode it first."
    if isinstance(item, Iterable | os.PathLike):
        return "Give token lists to Corpus.from_sentences, and paths to Corpus.build."
    return 'Make missing values empty, as in df["text"].fillna("").astype(str).'


def read_sentences(sentences: Iterable[Iterable[str]]) -> Iterator[Event]:
    """Empty sentences part the documents, each of which is one paragraph."""
    in_document = False
    for position, sentence in enumerate(sentences):
        if tokens := checked_tokens(sentence, f"Sentence {position}"):
            if not in_document:
                yield NewDocument()
            yield Sentence(tokens)
        in_document = bool(tokens)


def read_pairs(
    pairs: Iterable[Iterable[str]],
    labels: Iterable[object] | None,
    has_words: Callable[[str], bool],
) -> Iterator[Event]:
    """Each pair is a document of two paragraphs, or an empty one if either side has no word."""
    for position, pair, start in _labelled(pairs, labels, "pairs"):
        ordered = isinstance(pair, Iterable) and not isinstance(pair, str | Mapping | Set)
        sides = list(islice(pair, 3)) if ordered else []
        if len(sides) != 2 or not all(isinstance(side, str) for side in sides):
            raise InputError(
                f"Pair {position} must be two strings, such as ('A question?', 'Its answer.'), "
                f"not {pair!r:.80}."
            )
        yield start
        if all(map(has_words, sides)):
            for side in sides:
                yield NewParagraph()
                yield Text(plain.pieces_of(side))


def _labelled(
    items: Iterable[Any], labels: Iterable[object] | None, name: str
) -> Iterator[tuple[int, Any, NewDocument]]:
    given = () if labels is None else Items(labels, "labels", "['first', 'second']")
    for position, (item, label) in enumerate(zip_longest(items, given, fillvalue=_MISSING)):
        if item is _MISSING or (label is _MISSING and labels is not None):
            short = name if item is _MISSING else "labels"
            raise InputError(f"Give one label a document: `{short}` ended after {position}.")
        label = None if label is _MISSING else without_surrogates(str(label))
        yield position, item, NewDocument(label)
