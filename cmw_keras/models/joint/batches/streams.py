"""A passage of text as the nodes of one level."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from cmw_keras.corpus import Passage


class Stream(NamedTuple):
    """The nodes of one level, in reading order.

    Attributes:
        ids: `[nodes]`, tokens or rows of the level's table.
        sizes: `[groups]`, the lengths of the runs of siblings. Some may be 0.
        parents: `[groups]`, the row of each run's parent, or -1.
    """

    ids: np.ndarray
    sizes: np.ndarray
    parents: np.ndarray


EMPTY = Stream(*[np.empty(0, np.int32)] * 3)


def joined(streams: Sequence[Stream]) -> Stream:
    return Stream(*map(np.concatenate, zip(*streams or [EMPTY], strict=True)))


def word_stream(passage: Passage, parent: str | None) -> Stream:
    """The corpus's token ids, a sentence to a group, under the units of the level `parent`."""
    sizes = np.diff(passage.offsets)
    parents = rows_of_units(passage)[parent] if parent else np.full(len(sizes), -1)
    return Stream(passage.tokens, sizes, parents)


def unit_stream(passage: Passage, level: str) -> Stream:
    """The sentences under their paragraphs, or the paragraphs under their documents."""
    rows = rows_of_units(passage)
    ids, firsts = np.unique(rows[level], return_index=True)
    above = rows["paragraph" if level == "sentence" else "document"]
    parents, sizes = np.unique(above[firsts], return_counts=True)
    return Stream(ids.astype(np.int32), sizes, parents)


def rows_of_units(passage: Passage) -> dict[str, np.ndarray]:
    """For each of a passage's sentences, its own row, its paragraph's and its document's."""
    sentences = np.arange(passage.span.start, passage.span.stop)
    return {"sentence": sentences, "paragraph": passage.paragraphs, "document": passage.documents}


def shifted(passage: Passage, by: Mapping[str, int]) -> Passage:
    """The passage with its units renumbered."""
    return dataclasses.replace(
        passage,
        span=range(passage.span.start + by["sentence"], passage.span.stop + by["sentence"]),
        paragraphs=passage.paragraphs + by["paragraph"],
        documents=passage.documents + by["document"],
    )
