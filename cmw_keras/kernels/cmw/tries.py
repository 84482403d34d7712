"""Sequences of ids as a tree of their prefixes. An LSTM's state depends on the prefix alone."""

from typing import NamedTuple

import numpy as np
from numpy import ndarray


class CharacterTrie(NamedTuple):
    """The distinct prefixes of some sequences of character ids.

    Nodes are numbered by depth, and so are branches, which are the nodes that have children.
    Branch 0 is the empty prefix, which is no node.

    Attributes:
        nodes: `[sequences, width]`, the node that ends at each id. It means nothing at padding.
        ids: Each node's last id.
        parents: The branch that each node grows from.
        branches: Each node's number as a branch, or 0 at a leaf.
        node_ends, branch_ends: Where each depth's nodes, and their parents, start and end.
    """

    nodes: ndarray
    ids: ndarray
    parents: ndarray
    branches: ndarray
    node_ends: ndarray
    branch_ends: ndarray


def build_trie(sequences: ndarray) -> CharacterTrie:
    """Builds the trie of `[sequences, width]` ids, padded on the right with 0, and not all 0."""
    order = np.lexsort(sequences.T[::-1])
    ids = sequences[order].T  # [width, sequences]
    is_new = np.ones(ids.shape, bool)
    is_new[:, 1:] = np.logical_or.accumulate(ids[:, 1:] != ids[:, :-1], axis=0)
    is_new &= ids > 0
    nodes = np.cumsum(is_new).reshape(ids.shape) - 1

    above = nodes[:-1][is_new[1:]]  # the parent of each node that has one
    has_children = np.zeros(nodes[-1, -1] + 1, bool)
    has_children[above] = True
    branches = np.cumsum(has_children) * has_children
    parents = np.concatenate([np.zeros(is_new[0].sum(), int), branches[above]])

    stops = np.unique(nodes[:, -1] + 1)
    ends = np.append(0, stops), np.append(0, parents[stops - 1] + 1)
    by_sequence = np.ascontiguousarray(nodes.T[np.argsort(order)])
    return CharacterTrie(by_sequence, ids[is_new].astype(int), parents, branches, *ends)
