"""Documents cut into passages, and all that an index keeps of each."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import islice, pairwise
from tempfile import SpooledTemporaryFile
from typing import Any, Self

import numpy as np

from cmw_keras.embeddings.tables import Quantized
from cmw_keras.encoder import TextEncoder
from cmw_keras.encoder.inputs import append_rows, token_lists
from cmw_keras.ragged import offsets_of
from cmw_keras.search.analysis import Analyzer
from cmw_keras.search.keywords import Keywords, SpooledParts
from cmw_keras.search.vectors import in_8_bits
from cmw_keras.text.given import as_text, each_text, is_corpus
from cmw_keras.text.tokens import checked_tokens

# In characters, which need no tokens and suit any script.
WHOLE_UP_TO = 3000
PASSAGE, STEP = 1200, 600  # A longer document gives a passage of this length at every step.
BATCH = 4096  # passages

_SPACE = re.compile(r"(?<![\s-])\s")  # but not inside a word that is hyphenated at a line's end
_FARTHEST_SPACE = 200
_SPOOLED_FROM = 1 << 22  # bytes
_BETWEEN_TOKENS = "\x1f"  # Python counts it as a space.

Content = str | list[str]  # a string, or its tokens


def texts_of(given: Any, name: str) -> Iterator[Content]:
    """Each text of a list or a column, or each document of a corpus."""
    if is_corpus(given):
        return token_lists(given)
    return (
        text if isinstance(text, str) else checked_tokens(text, "A text that is not a str")
        for text in map(as_text, each_text(given, name))
    )


def as_string(text: Content) -> str:
    return text if isinstance(text, str) else _BETWEEN_TOKENS.join(text)


def with_broken_words(text: Content, counts: Mapping[str, int]) -> str:
    """The text for keywords. Tokens no longer show a word that was hyphenated at a line's end.

    So two neighbours are also joined, unless each is commoner alone than the joined word is.
    """
    if isinstance(text, str):
        return text
    joined = [
        first + second
        for first, second in pairwise(text)
        if counts.get(first + second, 0) + 1 >= min(counts.get(first, 0), counts.get(second, 0))
        and (first + second).isalpha()
    ]
    return as_string(text + joined)


def cut(text: Content) -> Iterator[Content]:
    """A document's passages, of which there is at least one. They overlap, and end at spaces."""
    string = as_string(text)
    if len(string) <= WHOLE_UP_TO:
        yield text
        return

    def boundary(place: int) -> int:
        space = place and _SPACE.search(string, place, place + _FARTHEST_SPACE)
        return space.start() if space else place

    spare = len(string) - PASSAGE
    steps = -(-spare // STEP)
    for start in (step * spare // steps for step in range(steps + 1)):
        passage = string[boundary(start) : boundary(start + PASSAGE)]
        yield passage if isinstance(text, str) else passage.split(_BETWEEN_TOKENS)


@dataclass(frozen=True, eq=False)
class Passages:
    """The passages of some documents, in order.

    Attributes:
        offsets: `[documents + 1]`, each document's first passage, and then the total.
        vectors: `[passages, dimension]`, each of length 1 or else zero.
        keywords: None if only the vectors were given.
    """

    offsets: np.ndarray
    vectors: Quantized
    keywords: Keywords | None

    @classmethod
    def of(cls, documents: Iterable[Content], encoder: TextEncoder) -> Self:
        """Reads the documents once, and holds only a batch of their text at a time."""
        sizes: list[int] = []

        def each_passage() -> Iterator[Content]:
            for document in documents:
                sizes.append(0)
                for passage in cut(document):
                    sizes[-1] += 1
                    yield passage

        analyzer, passages = Analyzer(encoder.text_settings.language), each_passage()
        counts = dict(zip(encoder.export.words, encoder.export.counts.tolist(), strict=True))
        values, scales = np.empty((0, encoder.dimension), np.int8), np.empty((0, 1), np.float32)
        with SpooledTemporaryFile(_SPOOLED_FROM) as file:
            parts = SpooledParts(file)
            parts.append(Keywords.of([], analyzer))  # for when there are no documents
            while batch := list(islice(passages, BATCH)):
                vectors = in_8_bits(encoder.encode_quietly(batch))
                append_rows(values, vectors.values)
                append_rows(scales, vectors.scales)
                parts.append(
                    Keywords.of((with_broken_words(one, counts) for one in batch), analyzer)
                )
            return cls(offsets_of(sizes), Quantized(values, scales), Keywords.joined(parts))

    def __len__(self) -> int:
        return len(self.vectors.values)

    def followed_by(self, other: Self) -> Self:
        assert self.keywords and other.keywords
        offsets = np.append(self.offsets, len(self) + other.offsets[1:])
        values = np.concatenate([self.vectors.values, other.vectors.values])
        scales = np.concatenate([self.vectors.scales, other.vectors.scales])
        keywords = Keywords.joined([self.keywords, other.keywords])
        return type(self)(offsets, Quantized(values, scales), keywords)

    def only(self, documents: np.ndarray) -> Self:
        """The passages of the documents in a boolean mask."""
        sizes = np.diff(self.offsets)
        kept = np.repeat(documents, sizes)
        vectors = Quantized(self.vectors.values[kept], self.vectors.scales[kept])
        keywords = self.keywords and self.keywords.only(kept)
        return type(self)(offsets_of(sizes[documents]), vectors, keywords)

    def by_document(self, combine: np.ufunc, values: np.ndarray) -> np.ndarray:
        """From `[passages, ...]` to `[documents, ...]`."""
        long, bounds = self._long_documents
        if not len(long):
            return values
        combined = values.take(self.offsets[:-1], axis=0)
        combined[long] = combine.reduceat(values, bounds)[::2]
        return combined

    @cached_property
    def _long_documents(self) -> tuple[np.ndarray, np.ndarray]:
        """Those of several passages, and where each starts and stops, as `reduceat` takes that."""
        long = np.flatnonzero(np.diff(self.offsets) > 1)
        bounds = np.column_stack([self.offsets[long], self.offsets[long + 1]]).ravel()
        return long, bounds[bounds < len(self)]

    def arrays(self) -> dict[str, np.ndarray]:
        """What a file or a pickle holds. docs/reference/formats.md describes each."""
        arrays = {
            "offsets": self.offsets,
            "vectors": self.vectors.values,
            "scales": self.vectors.scales,
        }
        return arrays | (self.keywords.arrays() if self.keywords else {})

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        offsets, vectors = arrays["offsets"], Quantized(arrays["vectors"], arrays["scales"])
        keywords = Keywords.from_arrays(arrays) if "terms" in arrays else None
        totals = {offsets[-1], len(vectors.values), len(arrays.get("lengths", vectors.values))}
        if offsets[0] or (np.diff(offsets) < 1).any() or len(totals) > 1:
            raise ValueError("The documents do not fit the passages.")
        return cls(offsets, vectors, keywords)
