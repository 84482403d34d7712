"""Which subwords get a row, and which rows each word has."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import chain

import numpy as np


def shared_pieces(names: Sequence[Sequence[str]], known: Sequence[str], room: int) -> list[str]:
    """`known`, and then the subwords that most words share, up to `room` in all.

    A subword of one word alone would only repeat that word's own row.
    """
    uses = Counter(chain.from_iterable(names))
    for name in known:
        del uses[name]
    return [*known, *(name for name, count in uses.most_common(room - len(known)) if count > 1)]


def rows_of(names: Sequence[str]) -> dict[str, int]:
    return {name: row for row, name in enumerate(names)}


def member_rows(names: Sequence[Sequence[str]], rows: Mapping[str, int], width: int) -> np.ndarray:
    """`[words, width]`: the row of each known subword, then -1."""
    members = np.full((len(names), width), -1)
    for own, word in zip(members, names, strict=True):
        known = [rows[name] for name in word if name in rows]
        own[: len(known)] = known
    return members
