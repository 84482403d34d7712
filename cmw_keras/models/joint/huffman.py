"""The binary tree of hierarchical softmax."""

import heapq
from functools import cached_property

import numpy as np


class HuffmanTree:
    """A Huffman tree over words. Its forks are numbered from the root, most visited first.

    Attributes:
        traffic: `[forks]`, the total frequency of the words under each fork.
        top_turns: `[words, top]`, each word's turn (1 or -1, else 0) at the first `top` forks.
        forks, turns: The rest of every word's path, end to end.
        starts, depths: `[words]`, where each word's part of those begins, and its length.
    """

    def __init__(self, frequencies: np.ndarray, top: int) -> None:
        size = len(frequencies)
        # Nodes are the words, then the forks in their final order.
        parent, turn = np.full(2 * size - 1, -1), np.zeros(2 * size - 1, np.int8)
        self.traffic = np.zeros(size - 1)
        heap = [(frequency, word) for word, frequency in enumerate(frequencies.tolist())]
        heapq.heapify(heap)
        for fork in reversed(range(size - 1)):
            (left_weight, left), (right_weight, right) = heapq.heappop(heap), heapq.heappop(heap)
            parent[left] = parent[right] = fork
            turn[left], turn[right] = 1, -1
            self.traffic[fork] = left_weight + right_weight
            heapq.heappush(heap, (left_weight + right_weight, size + fork))

        climbs = []
        words = nodes = np.arange(size)
        while len(words):
            climbs.append((words, parent[nodes], turn[nodes]))
            below_root = parent[nodes] > 0
            words, nodes = words[below_root], size + parent[nodes][below_root]
        words, forks, turns = map(np.concatenate, zip(*climbs, strict=True))

        high = forks < top
        self.top_turns = np.zeros((size, top), np.int8)
        self.top_turns[words[high], forks[high]] = turns[high]
        order = np.argsort(words[~high], kind="stable")
        self.forks, self.turns = forks[~high][order].astype(np.int32), turns[~high][order]
        self.depths = np.bincount(words[~high], minlength=size).astype(np.int32)
        self.starts = (np.cumsum(self.depths) - self.depths).astype(np.int32)

    @cached_property
    def paths(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Whole paths, end to end: where each word's starts, their nodes, and their code bits."""
        words, nodes = np.nonzero(self.top_turns)
        turns = np.concatenate([self.turns, self.top_turns[words, nodes]])
        words = np.concatenate([np.repeat(np.arange(len(self.depths)), self.depths), words])
        order = np.argsort(words, kind="stable")
        starts = words[order].searchsorted(np.arange(len(self.depths) + 1))
        return starts, np.concatenate([self.forks, nodes])[order], (turns[order] > 0).astype("f4")
