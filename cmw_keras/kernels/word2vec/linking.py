"""Which rows make each of a block's queries, and which it predicts: Equations 6 and 7."""

import numpy as np
from numpy import float32, ndarray

from cmw_keras.kernels.compiling import compiled, inlined
from cmw_keras.kernels.word2vec.blocks import Block, Links, Negatives, Places
from cmw_keras.kernels.word2vec.levels import BLOCK, Level
from cmw_keras.kernels.word2vec.sampling import Sample


@compiled
def link_block(
    block: Block, places: Places, level: Level, sample: Sample, worker: int, first: int
) -> tuple[int, float]:
    """Links the nodes from `first` on. Returns how many queries and predictions they make."""
    ids, parents = sample.ids[worker], sample.parents[worker]
    stop = min(first + BLOCK, sample.sizes[worker])
    _clear(block.sources)
    _clear(block.targets)
    _set_negatives(block.negatives, places, level, sample.negatives[worker, first // BLOCK])
    mixes_parent, parent_rate = level.cbow and not level.separate_parent, level.parent_rate
    query, predictions, first_child = np.int64(0), 0.0, first
    for node in range(first, stop):
        low, high, parent = sample.lows[worker, node], sample.highs[worker, node], parents[node]
        parent_share = level.parent_weight if mixes_parent and parent >= 0 else 0.0
        size = high - low - 1 + parent_share
        if size > 0 and (level.cbow or level.sibling_queries):
            if level.cbow:  # Equation 7
                for sibling in range(low, high):
                    if sibling != node:
                        _add_input(block, query, places, level, ids[sibling], 1 / size)
                if parent_share:
                    share, error = float32(parent_share / size), float32(parent_share * parent_rate)
                    _add_source(block, query, places, level.parents + parent, share, error)
                predicted, skipped = ids[node : node + 1], 1
            else:  # Equation 6
                _add_input(block, query, places, level, ids[node], 1.0)
                predicted, skipped = ids[low:high], node - low
            predictions += _predict(block, query, places, level, predicted, skipped, 1.0)
            query += 1
        if node + 1 < stop and parents[node + 1] == parent:
            continue
        if parent >= 0 and not mixes_parent:  # One query predicts all its children in the block.
            row, own = level.parents + parent, ids[first_child : node + 1]
            _add_source(block, query, places, row, float32(1), float32(parent_rate))
            predictions += _predict(block, query, places, level, own, len(own), level.parent_weight)
            query += 1
        first_child = node + 1
    return query, predictions  # type: ignore[return-value]


@inlined
def _predict(
    block: Block,
    query: int,
    places: Places,
    level: Level,
    nodes: ndarray,
    skipped: int,
    weight: float,
) -> float:
    """Has the query predict all but the `skipped` of `nodes`. Returns those predictions' weight."""
    paths, drawn, own = level.paths, block.negatives, float32(weight)
    total, first = weight * (len(nodes) - (skipped < len(nodes))), query * drawn.counts[1]
    for each in range(drawn.counts[1]):
        pair = np.uint64(first + each)
        drawn.answers.positives[pair] = 0
        drawn.answers.negatives[pair] = drawn.shares[each] * float32(total * level.negatives)
    for place in range(len(nodes)):
        if place == skipped:
            continue
        node = np.int64(np.uint32(nodes[place]))
        if len(paths.starts):
            for k in range(paths.starts[node], paths.starts[node + 1]):
                row, positive = paths.rows[np.uint64(k)], own * paths.bits[np.uint64(k)]
                _add_target(block, query, places, row, positive, own - positive)
            continue
        column = np.int64(drawn.columns[places.slots[np.uint32(level.targets + node)]]) - 1
        if column >= 0:  # The right answer was drawn as a negative too.
            drawn.answers.positives[first + column] += own
        else:
            _add_target(block, query, places, level.targets + node, own, float32(0))
    block.sources.starts[query + 1] = block.sources.counts[0]
    block.targets.starts[query + 1] = block.targets.counts[0]
    return total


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
        _add_source(block, query, places, row, float32(share) / float32(1 + subwords), float32(1))


@inlined
def _add_source(
    block: Block, query: int, places: Places, row: int, share: float, error: float
) -> None:
    sources = block.sources
    _link(sources, query, places, np.uint32(row), block.shares, share, sources.errors, error)


@inlined
def _add_target(
    block: Block, query: int, places: Places, row: int, positive: float, negative: float
) -> None:
    yes, no = block.answers.positives, block.answers.negatives
    _link(block.targets, query, places, np.uint32(row), yes, positive, no, negative)


@inlined
def _link(
    links: Links,
    query: int,
    places: Places,
    row: int,
    firsts: ndarray,
    first: float,
    seconds: ndarray,
    second: float,
) -> None:
    """Adds to the two weights of the link from the query to a row, which may be a new link."""
    slot = places.slots[row]
    latest = links.latest[slot]
    if latest >= links.starts[np.uint64(query)]:
        firsts[latest] += first
        seconds[latest] += second
        return
    link, distinct = np.uint64(links.counts[0]), np.uint64(links.counts[1])
    links.counts[0], links.counts[1] = np.int64(link) + 1, np.int64(distinct) + (latest == 0)
    links.queries[link], links.rows[link], links.earlier[link] = query, places.rows[slot], latest
    links.slots[distinct], links.latest[slot] = slot, link
    firsts[link], seconds[link] = first, second


@inlined
def _clear(links: Links) -> None:
    for slot in links.slots[: links.counts[1]]:
        links.latest[slot] = 0
    links.starts[0], links.counts[0], links.counts[1] = 1, 1, 0


@inlined
def _set_negatives(drawn: Negatives, places: Places, level: Level, nodes: ndarray) -> None:
    for slot in drawn.slots[: drawn.counts[0]]:
        drawn.columns[slot] = 0
    count = 0
    for node in nodes:
        slot = places.slots[np.uint32(level.targets + node)]
        if not drawn.columns[slot]:
            drawn.rows[count], drawn.slots[count], drawn.shares[count] = places.rows[slot], slot, 0
            count += 1
            drawn.columns[slot] = count
        drawn.shares[drawn.columns[slot] - 1] += float32(1 / len(nodes))
    drawn.counts[0], drawn.counts[1] = count, count + -count % 4
    for column in range(count, drawn.counts[1]):
        drawn.rows[column], drawn.shares[column] = drawn.rows[0], 0
