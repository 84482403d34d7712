"""Carrying a dependency tree from one tokenization of a text to another."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from itertools import pairwise

Span = tuple[int, int]  # A token's first character, and the one after its last.

_CLINGS_LEFT = re.compile(r"[.,;:!?%)\]}”’…/-]+|n['’]t|['’][a-z]{1,2}", re.IGNORECASE)
_CLINGS_RIGHT = re.compile(r"[(\[{“‘„¿¡$£/-]")


def locate(tokens: Sequence[str], text: str) -> list[Span] | None:
    """Where the tokens are in the text. None if a tokenizer has changed one."""
    spans, stop = [], 0
    for token in tokens:
        if (start := text.find(token, stop)) < 0:
            return None
        spans.append((start, stop := start + len(token)))
    return spans


def usual_spaces(tokens: Sequence[str]) -> list[bool]:
    """Whether a space would follow each token in running text."""
    spaces, in_quotes = [], False
    for token, following in pairwise(tokens):
        in_quotes ^= token == '"'
        clings = _CLINGS_RIGHT.fullmatch(token) or _CLINGS_LEFT.fullmatch(following)
        spaces.append(not clings and not (in_quotes and '"' in (token, following)))
    return [*spaces, False]


def project(heads: Sequence[int], theirs: Sequence[Span], ours: Sequence[Span]) -> list[int]:
    """The heads of our tokens, from those of theirs. It may have several roots.

    Where they cut a token of ours (`ca n't`), it gets the arc of the part nearest to the root.
    Where we cut one of theirs (`Dr .`), the longest part gets its arcs, and the rest depend on it.
    """
    depths = _depths(heads)
    owners = [
        max(parts, key=lambda part: ours[part][1] - ours[part][0], default=None)
        for parts in _overlaps(theirs, ours)
    ]
    projected = []
    for token, parts in enumerate(_overlaps(ours, theirs)):
        node = min(parts, key=depths.__getitem__, default=-1)
        while node != -1 and owners[node] in (token, None):
            node = heads[node]
        owner = None if node == -1 else owners[node]
        projected.append(-1 if owner is None else owner)
    return projected


def _overlaps(spans: Sequence[Span], others: Sequence[Span]) -> list[range]:
    starts, stops = [start for start, _ in others], [stop for _, stop in others]
    return [range(bisect_right(stops, start), bisect_left(starts, stop)) for start, stop in spans]


def _depths(heads: Sequence[int]) -> list[int]:
    depths = {-1: -1}
    for start in range(len(heads)):
        path = [start]
        while path[-1] not in depths:
            path.append(heads[path[-1]])
        for head, token in pairwise(reversed(path)):
            depths[token] = depths[head] + 1
    return [depths[token] for token in range(len(heads))]
