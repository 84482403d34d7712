"""A block of nodes as a small network: queries, linked to the rows that make and score them.

A query is the vector that makes a prediction. In skip-gram it is one node's input, and predicts
each sibling in its window. In CBOW it is the mean of the window, and predicts the node.
"""

from typing import NamedTuple, Self

import numpy as np
from numpy import float32, ndarray

from cmw_keras.kernel.compiling import compiled, inlined
from cmw_keras.kernel.levels import BLOCK, Level, aligned_zeros
from cmw_keras.kernel.sampling import Sample

MOST_QUERIES = 2 * BLOCK  # one for each node, and one for each parent
_SPARE = 256  # `dots` writes past its end, and arrays that lie close would not be vectorised


class Places(NamedTuple):
    """Where a worker finds the rows that it is using. See `rounds`.

    Attributes:
        slots: For each row of the table, a small number.
        rows: For each slot, the row to read and write, which may be a copy.
    """

    slots: ndarray
    rows: ndarray


class Links(NamedTuple):
    """Links between a block's queries and rows, listed by query and chained by row.

    Attributes:
        starts: `[queries + 1]`, each query's first link.
        queries, rows: `[links]`, the two ends.
        earlier: `[links]`, the previous link to the same row. Link 0 is never used.
        latest: `[slots]`, the last link to each row, or 0.
        slots: Those of the distinct rows.
        counts: How many links there are, and how many distinct rows.
        errors: `[links]`, what multiplies the query's vector in the row's gradient.
        mistakes: `[links]`, how many wrong answers the link stands for.
    """

    starts: ndarray
    queries: ndarray
    rows: ndarray
    earlier: ndarray
    latest: ndarray
    slots: ndarray
    counts: ndarray
    errors: ndarray
    mistakes: ndarray

    @classmethod
    def empty(cls, links: int, slots: int) -> Self:
        indices = np.zeros((6, max(links, slots) + _SPARE), np.uint32)
        return cls(*indices, np.zeros(_SPARE, np.int64), *np.zeros((2, links + _SPARE), float32))


class Block(NamedTuple):
    """One thread's scratch space.

    Attributes:
        sources, shares: The links to the rows that are summed into each query, and their weights.
        targets: The links to the rows that each query is scored against.
        positives, negatives, logits: `[target links]`, the weights of each answer, and the score.
        queries, gradients: `[queries, width]`.
        step: `[1, width]`, one row's gradient.
        row_queries, row_errors: The links of one row, side by side.
    """

    sources: Links
    shares: ndarray
    targets: Links
    positives: ndarray
    negatives: ndarray
    logits: ndarray
    queries: ndarray
    gradients: ndarray
    step: ndarray
    row_queries: ndarray
    row_errors: ndarray

    @classmethod
    def empty(cls, links: int, slots: int, width: int) -> Self:
        def numbers() -> ndarray:
            return np.zeros(links + _SPARE, float32)

        return cls(
            sources=Links.empty(links, slots),
            shares=numbers(),
            targets=Links.empty(links, slots),
            positives=numbers(),
            negatives=numbers(),
            logits=numbers(),
            queries=aligned_zeros(MOST_QUERIES, width),
            gradients=aligned_zeros(MOST_QUERIES, width),
            step=aligned_zeros(1, width),
            row_queries=np.zeros(_SPARE, np.uint32),
            row_errors=np.zeros(_SPARE, float32),
        )


@inlined
def _link(
    links: Links, query: int, places: Places, row: int, first: ndarray, second: ndarray
) -> int:
    """The link from the query to a row. A new one has zeros in the two arrays of weights."""
    slot = places.slots[row]
    latest, link = np.int64(links.latest[slot]), links.counts[0]
    if latest >= links.starts[query]:
        return latest  # type: ignore[return-value]
    links.slots[np.uint32(links.counts[1])] = slot
    links.counts[1] += latest == 0
    links.counts[0] = link + 1
    at = np.uint32(link)
    links.queries[at], links.rows[at], links.earlier[at] = query, places.rows[slot], latest
    links.latest[slot], first[at], second[at] = link, 0, 0
    return link


@inlined
def _add_source(
    block: Block, query: int, places: Places, row: int, share: float, error: float
) -> None:
    link = _link(block.sources, query, places, np.uint32(row), block.shares, block.sources.errors)
    block.shares[np.uint32(link)] += share
    block.sources.errors[np.uint32(link)] += error


@inlined
def _add_target(
    block: Block, query: int, places: Places, row: int, positive: float, negative: float
) -> None:
    link = _link(block.targets, query, places, np.uint32(row), block.positives, block.negatives)
    block.positives[np.uint32(link)] += positive
    block.negatives[np.uint32(link)] += negative


@inlined
def _add_input(
    block: Block, query: int, places: Places, level: Level, node: int, share: float
) -> None:
    """As in word2vec and fastText, each averaged row takes the mean's whole gradient."""
    subwords = 0
    while subwords < level.subwords.shape[1] and level.subwords[node, subwords] >= 0:
        subwords += 1
    for k in range(-1, subwords):
        row = level.inputs + node if k < 0 else level.subwords[node, k]
        _add_source(block, query, places, row, float32(share / (1 + subwords)), float32(1))


@compiled
def _predict(
    block: Block,
    query: int,
    places: Places,
    level: Level,
    nodes: ndarray,
    skipped: int,
    weight: float,
    drawn: ndarray,
) -> float:
    """Has the query predict all but the `skipped` of `nodes`. Returns those predictions' weight."""
    paths, total, own = level.paths, 0.0, float32(weight)
    for place in range(len(nodes)):
        if place == skipped:
            continue
        total += weight
        if len(paths.starts):
            for k in range(paths.starts[nodes[place]], paths.starts[nodes[place] + 1]):
                positive = own * paths.bits[np.uint32(k)]
                _add_target(
                    block, query, places, paths.rows[np.uint32(k)], positive, own - positive
                )
        else:
            _add_target(block, query, places, level.targets + nodes[place], own, float32(0))
    for node in drawn:
        share = float32(total * level.negatives / len(drawn))
        _add_target(block, query, places, level.targets + node, float32(0), share)
    block.sources.starts[query + 1] = block.sources.counts[0]
    block.targets.starts[query + 1] = block.targets.counts[0]
    return total


@compiled
def link_block(
    block: Block, places: Places, level: Level, sample: Sample, worker: int, first: int
) -> tuple[int, float]:
    """Links the nodes from `first` on. Returns how many queries and predictions they make."""
    ids, parents = sample.ids[worker], sample.parents[worker]
    drawn, stop = sample.negatives[worker, first // BLOCK], min(first + BLOCK, sample.sizes[worker])
    for links in (block.sources, block.targets):
        for slot in links.slots[: links.counts[1]]:
            links.latest[slot] = 0
        links.starts[0], links.counts[0], links.counts[1] = 1, 1, 0
    mixes_parent, parent_rate = level.cbow and not level.separate_parent, level.parent_rate
    query, predictions, first_child = np.int64(0), 0.0, first
    for node in range(first, stop):
        low, high, parent = sample.lows[worker, node], sample.highs[worker, node], parents[node]
        parent_share = level.parent_weight if mixes_parent and parent >= 0 else 0.0
        size = high - low - 1 + parent_share
        if level.cbow and size > 0:  # Equation 7
            for sibling in range(low, high):
                if sibling != node:
                    _add_input(block, query, places, level, ids[sibling], 1 / size)
            if parent_share:
                share, error = float32(parent_share / size), float32(parent_share * parent_rate)
                _add_source(block, query, places, level.parents + parent, share, error)
            own = ids[node : node + 1]
            predictions += _predict(block, query, places, level, own, len(own), 1.0, drawn)
            query += 1
        elif not level.cbow and level.sibling_queries and high - low > 1:  # Equation 6
            _add_input(block, query, places, level, ids[node], 1.0)
            window = ids[low:high]
            predictions += _predict(block, query, places, level, window, node - low, 1.0, drawn)
            query += 1
        if node + 1 < stop and parents[node + 1] == parent:
            continue
        if parent >= 0 and not mixes_parent:  # One query predicts all its children in the block.
            row, own = level.parents + parent, ids[first_child : node + 1]
            _add_source(block, query, places, row, float32(1), float32(parent_rate))
            weight = level.parent_weight
            predictions += _predict(block, query, places, level, own, len(own), weight, drawn)
            query += 1
        first_child = node + 1
    return query, predictions  # type: ignore[return-value]
