"""The loops that make the Keras graph's inputs, fast enough for a GPU.

They draw nothing: the caller passes NumPy's random numbers in. They check no index, unless they say
so.
"""

from typing import NamedTuple

from numpy import ndarray

from cmw_keras.kernels.compiling import entry_point
from cmw_keras.kernels.word2vec.sampling import Sampler


class Sequences(NamedTuple):
    """Sequences of siblings, such as sentences, end to end. None is empty.

    Attributes:
        ids: int32 `[nodes]`.
        ends, parents: `[sequences]`, where each stops in `ids` (int64), and its parent (int32).
    """

    ids: ndarray
    ends: ndarray
    parents: ndarray


class Limits(NamedTuple):
    """The most nodes and sequences (`runs`) in a block. Any `costs` of its ids fit `budget`."""

    nodes: int
    runs: int
    costs: ndarray
    budget: int


class TreePaths(NamedTuple):
    """Each word's Huffman nodes and code bits: `depths[word]` of each from `starts[word]` on."""

    starts: ndarray
    depths: ndarray
    nodes: ndarray
    codes: ndarray


@entry_point
def subsample(
    sampler: Sampler, tokens: ndarray, chances: ndarray, sizes: ndarray, ids: ndarray
) -> int:
    """Puts the nodes of the kept tokens into `ids`, and shortens the `sizes` of their sequences.

    Returns how many are kept, or -1 if a token or a size is out of range.
    """
    first, kept = 0, 0
    for sequence in range(len(sizes)):
        stop, before = first + sizes[sequence], kept
        if not first <= stop <= len(tokens):
            return -1
        for place in range(first, stop):
            token = tokens[place]
            if not 0 <= token < len(sampler.nodes):
                return -1
            ids[kept] = sampler.nodes[token]
            kept += chances[place] < sampler.keep[token]
        first, sizes[sequence] = stop, kept - before
    return kept


@entry_point
def cut_blocks(sequences: Sequences, limits: Limits, lanes: ndarray, bounds: ndarray) -> int:
    """Cuts blocks, each as long as the limits allow, from each lane in turn. Returns how many.

    Args:
        lanes: `[lanes, 3]`: where each starts and stops, and its first sequence. They are used up.
        bounds: Gets the same three for each block.
    """
    count, before = 0, -1
    while count > before:
        before = count
        for lane in range(len(lanes)):
            start, sequence = lanes[lane, 0], lanes[lane, 2]
            if start == lanes[lane, 1]:
                continue
            last_sequence = min(sequence + limits.runs, len(sequences.ends)) - 1
            stop = min(start + limits.nodes, lanes[lane, 1], sequences.ends[last_sequence])
            if len(limits.costs):
                spent = 0
                for place in range(start, stop):
                    spent += limits.costs[sequences.ids[place]]
                    if spent > limits.budget and place > start:
                        stop = place
                        break
            bounds[count, 0], bounds[count, 1], bounds[count, 2] = start, stop, sequence
            while sequence < len(sequences.ends) and sequences.ends[sequence] <= stop:
                sequence += 1
            lanes[lane, 0], lanes[lane, 2], count = stop, sequence, count + 1
    return count


@entry_point
def fill_blocks(
    sequences: Sequences, bounds: ndarray, ids: ndarray, groups: ndarray, parents: ndarray
) -> None:
    """Writes each block's ids, the number of each one's sequence, and each sequence's parent."""
    for block in range(len(bounds)):
        start, stop, sequence = bounds[block, 0], bounds[block, 1], bounds[block, 2]
        place, group = start, 0
        while place < stop:
            parents[block, group] = sequences.parents[sequence + group]
            end = sequences.ends[sequence + group]
            while place < min(stop, end):
                ids[block, place - start] = sequences.ids[place]
                groups[block, place - start] = group
                place += 1
            group += 1


@entry_point
def fill_paths(paths: TreePaths, ids: ndarray, nodes: ndarray, codes: ndarray) -> None:
    """Lists each block's Huffman nodes, word after word.

    A node's code is its code bit, 1 or -1, times the place of its word in the block, from 1.
    """
    for block in range(len(ids)):
        column = 0
        for place in range(ids.shape[1]):
            word = ids[block, place]
            if word < 0:
                continue
            for k in range(paths.starts[word], paths.starts[word] + paths.depths[word]):
                nodes[block, column] = paths.nodes[k]
                codes[block, column] = paths.codes[k] * (place + 1)
                column += 1
