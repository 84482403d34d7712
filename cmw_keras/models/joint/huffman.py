"""The binary tree of hierarchical softmax."""

import heapq
from functools import cached_property

import numpy as np


class HuffmanTree:
    """A Huffman tree over words. Its inner nodes are numbered from the root, most visited first.

    Attributes:
        traffic: `[nodes]`, the total frequency of the words under each node.
        top_codes: `[words, top]`, each word's code bit (1 or -1, else 0) at the first `top` nodes.
        nodes, codes: The rest of every word's path, end to end.
        starts, depths: `[words]`, where each word's part of those begins, and its length.
    """

    def __init__(self, frequencies: np.ndarray, top: int) -> None:
        size = len(frequencies)
        # The leaves come first, then the inner nodes in their final order.
        parent, code = np.full(2 * size - 1, -1), np.zeros(2 * size - 1, np.int8)
        self.traffic = np.zeros(size - 1)
        heap = [(frequency, word) for word, frequency in enumerate(frequencies.tolist())]
        heapq.heapify(heap)
        for node in reversed(range(size - 1)):
            (left_weight, left), (right_weight, right) = heapq.heappop(heap), heapq.heappop(heap)
            parent[left] = parent[right] = node
            code[left], code[right] = 1, -1
            self.traffic[node] = left_weight + right_weight
            heapq.heappush(heap, (left_weight + right_weight, size + node))

        climbs = []
        words = current = np.arange(size)
        while len(words):
            climbs.append((words, parent[current], code[current]))
            below_root = parent[current] > 0
            words, current = words[below_root], size + parent[current][below_root]
        words, nodes, codes = map(np.concatenate, zip(*climbs, strict=True))

        high = nodes < top
        self.top_codes = np.zeros((size, top), np.int8)
        self.top_codes[words[high], nodes[high]] = codes[high]
        order = np.argsort(words[~high], kind="stable")
        self.nodes, self.codes = nodes[~high][order].astype(np.int32), codes[~high][order]
        self.depths = np.bincount(words[~high], minlength=size).astype(np.int32)
        self.starts = (np.cumsum(self.depths) - self.depths).astype(np.int32)

    @cached_property
    def paths(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Whole paths, end to end: where each word's starts, their nodes, and their code bits."""
        words, nodes = np.nonzero(self.top_codes)
        codes = np.concatenate([self.codes, self.top_codes[words, nodes]])
        words = np.concatenate([np.repeat(np.arange(len(self.depths)), self.depths), words])
        order = np.argsort(words, kind="stable")
        starts = words[order].searchsorted(np.arange(len(self.depths) + 1))
        return starts, np.concatenate([self.nodes, nodes])[order], (codes[order] > 0).astype("f4")
