"""Dependency trees as lists of heads: the index of each token's parent, -1 for the root."""

from collections.abc import Sequence


def find_fault(heads: Sequence[int]) -> tuple[int, str] | None:
    """Returns a token that reaches no root, and why; None if all of them reach one."""
    for token, head in enumerate(heads):
        if not -1 <= head < len(heads):
            return token, "its head is outside the sentence"
    visitor = [-1] * len(heads)
    for start in range(len(heads)):
        token = start
        while token != -1 and visitor[token] == -1:
            visitor[token] = start
            token = heads[token]
        if token != -1 and visitor[token] == start:
            return token, "its heads form a cycle"
    return None


def join_roots(heads: Sequence[int]) -> list[int]:
    """Makes a forest one tree, by attaching later roots to the first."""
    root = heads.index(-1) if heads else -1
    return [root if head == -1 and token != root else head for token, head in enumerate(heads)]


def prune(heads: Sequence[int], kept: Sequence[int]) -> list[int]:
    """The tree over the `kept` tokens, each attached to its nearest kept ancestor."""
    position = {token: index for index, token in enumerate(kept)} | {-1: -1}
    pruned = []
    for token in kept:
        head, dropped = heads[token], []
        while head not in position:
            dropped.append(head)
            head = heads[head]
        position.update(dict.fromkeys(dropped, position[head]))
        pruned.append(position[head])
    return join_roots(pruned)


def window(heads: Sequence[int], start: int, stop: int) -> list[int]:
    """The tree over tokens `start:stop`. Arcs that leave the window go to its root."""
    inside = heads[start:stop]
    forest = [head - start if start <= head < stop else -1 for head in inside]
    root = inside.index(-1) if -1 in inside else forest.index(-1)
    return [root if head == -1 and token != root else head for token, head in enumerate(forest)]
