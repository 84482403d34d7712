"""A piece of a corpus on its way to the writer, as arrays."""

from collections import Counter, defaultdict
from collections.abc import Generator, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import count, islice

import numpy as np

from cmw_keras.text.events import Event, NewDocument, NewParagraph, Note


@dataclass
class Marks:
    """Where documents and paragraphs start, counted in a chunk's sentences, and its notes."""

    documents: list[int] = field(default_factory=list)
    starts: list[NewDocument] = field(default_factory=list)
    paragraphs: list[int] = field(default_factory=list)
    notes: Counter[Note] = field(default_factory=Counter)

    def add(self, event: Event, position: int) -> None:
        if isinstance(event, NewParagraph):
            self.paragraphs.append(position)
        elif isinstance(event, NewDocument):
            self.documents.append(position)
            self.starts.append(event)
        elif isinstance(event, Note):
            self.notes[event] += 1

    def move(self, positions: np.ndarray) -> None:
        """Moves what is at `i` to `positions[i]`."""
        self.documents = positions[self.documents].tolist()
        self.paragraphs = positions[self.paragraphs].tolist()


@dataclass
class Chunk:
    """Consecutive sentences, none of them empty.

    Attributes:
        words: New words, in order of first appearance. One may be listed twice.
        tokens: int32 `[tokens]`, indices into the `known` words and then `words`.
        lengths: `[sentences]`.
        heads: Those of the sentences that have a tree.
        trees: The rows of those sentences.
        table: Names a list of words that several chunks add to, so that each word is sent once.
        known: How many words earlier chunks have put in that list. 0 starts it afresh.
    """

    words: list[str]
    tokens: np.ndarray
    lengths: np.ndarray
    marks: Marks
    heads: Sequence[int] = ()
    trees: Sequence[int] = ()
    table: int | None = None
    known: int = 0


Chunks = Generator[Chunk, None, None]


def numbering(words: Iterable[str] = ()) -> defaultdict[str, int]:
    """Gives each new key the next number, after `words`."""
    numbers = count()
    return defaultdict(numbers.__next__, zip(words, numbers, strict=False))


def last_keys(numbers: dict[str, int], length: int) -> list[str]:
    return list(islice(reversed(numbers), length))[::-1]
