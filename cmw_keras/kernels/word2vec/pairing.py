"""Which rows make each of a block's hidden vectors, and which it predicts: Equations 6 and 7."""

import numpy as np
from numpy import float32, ndarray

from cmw_keras.kernels.compiling import compiled, inlined
from cmw_keras.kernels.word2vec.blocks import Block, LocalRows, Negatives, Pairs
from cmw_keras.kernels.word2vec.levels import BLOCK, Level
from cmw_keras.kernels.word2vec.sampling import Sample


@compiled
def pair_block(
    block: Block, local: LocalRows, level: Level, sample: Sample, worker: int, first: int
) -> tuple[int, float]:
    """Lists the pairs of the block at `first`. Counts its hidden vectors and predictions."""
    ids, parents = sample.ids[worker], sample.parents[worker]
    stop = min(first + BLOCK, sample.sizes[worker])
    _clear(block.sources)
    _clear(block.targets)
    _set_negatives(block.negatives, local, level, sample.negatives[worker, first // BLOCK])
    mixes_parent, parent_rate = level.cbow and not level.separate_parent, level.parent_rate
    hidden_id, predictions, first_child = np.int64(0), 0.0, first
    for node in range(first, stop):
        low, high, parent = sample.lows[worker, node], sample.highs[worker, node], parents[node]
        parent_share = level.parent_weight if mixes_parent and parent >= 0 else 0.0
        size = high - low - 1 + parent_share
        if size > 0 and (level.cbow or level.siblings_predict):
            if level.cbow:  # Equation 7
                for sibling in range(low, high):
                    if sibling != node:
                        _add_input(block, hidden_id, local, level, ids[sibling], 1 / size)
                if parent_share:
                    share, error = float32(parent_share / size), float32(parent_share * parent_rate)
                    _add_source(block, hidden_id, local, level.parents + parent, share, error)
                predicted, skipped = ids[node : node + 1], 1
            else:  # Equation 6
                _add_input(block, hidden_id, local, level, ids[node], 1.0)
                predicted, skipped = ids[low:high], node - low
            predictions += _predict(block, hidden_id, local, level, predicted, skipped, 1.0)
            hidden_id += 1
        if node + 1 < stop and parents[node + 1] == parent:
            continue
        if parent >= 0 and not mixes_parent:  # It predicts all its children in the block.
            row, children = level.parents + parent, ids[first_child : node + 1]
            _add_source(block, hidden_id, local, row, float32(1), float32(parent_rate))
            predictions += _predict(
                block, hidden_id, local, level, children, len(children), level.parent_weight
            )
            hidden_id += 1
        first_child = node + 1
    return hidden_id, predictions  # type: ignore[return-value]


@inlined
def _predict(
    block: Block,
    hidden_id: int,
    local: LocalRows,
    level: Level,
    nodes: ndarray,
    skipped: int,
    weight: float,
) -> float:
    """Pairs a hidden vector with the targets of all but the `skipped` of `nodes`.

    Returns the weight of those predictions.
    """
    paths, drawn, label_weight = level.paths, block.negatives, float32(weight)
    total, first = weight * (len(nodes) - (skipped < len(nodes))), hidden_id * drawn.counts[1]
    for k in range(drawn.counts[1]):
        pair = np.uint64(first + k)
        drawn.labels.positives[pair] = 0
        drawn.labels.negatives[pair] = drawn.shares[k] * float32(total * level.negatives)
    for place in range(len(nodes)):
        if place == skipped:
            continue
        node = np.int64(np.uint32(nodes[place]))
        if len(paths.starts):
            for k in range(paths.starts[node], paths.starts[node + 1]):
                row, positive = paths.rows[np.uint64(k)], label_weight * paths.bits[np.uint64(k)]
                _add_target(block, hidden_id, local, row, positive, label_weight - positive)
            continue
        column = np.int64(drawn.columns[local.local_ids[np.uint32(level.targets + node)]]) - 1
        if column >= 0:  # The target was drawn as a negative too.
            drawn.labels.positives[first + column] += label_weight
        else:
            _add_target(block, hidden_id, local, level.targets + node, label_weight, float32(0))
    block.sources.starts[hidden_id + 1] = block.sources.counts[0]
    block.targets.starts[hidden_id + 1] = block.targets.counts[0]
    return total


@inlined
def _add_input(
    block: Block, hidden_id: int, local: LocalRows, level: Level, node: int, share: float
) -> None:
    """Adds a node's row and its subwords' to a hidden vector.

    As in word2vec and fastText, each averaged row takes the mean's whole gradient.
    """
    subwords = 0
    while subwords < level.subwords.shape[1] and level.subwords[node, subwords] >= 0:
        subwords += 1
    for k in range(-1, subwords):
        row = level.inputs + node if k < 0 else level.subwords[node, k]
        _add_source(
            block, hidden_id, local, row, float32(share) / float32(1 + subwords), float32(1)
        )


@inlined
def _add_source(
    block: Block, hidden_id: int, local: LocalRows, row: int, share: float, error: float
) -> None:
    sources = block.sources
    _add_pair(sources, hidden_id, local, np.uint32(row), block.shares, share, sources.errors, error)


@inlined
def _add_target(
    block: Block, hidden_id: int, local: LocalRows, row: int, positive: float, negative: float
) -> None:
    targets, positives, negatives = block.targets, block.labels.positives, block.labels.negatives
    _add_pair(targets, hidden_id, local, np.uint32(row), positives, positive, negatives, negative)


@inlined
def _add_pair(
    pairs: Pairs,
    hidden_id: int,
    local: LocalRows,
    row: int,
    firsts: ndarray,
    first: float,
    seconds: ndarray,
    second: float,
) -> None:
    """Adds to the two weights of a pair of a hidden vector and a row, and lists it if it is new."""
    local_id = local.local_ids[row]
    latest = pairs.latest[local_id]
    if latest >= pairs.starts[np.uint64(hidden_id)]:
        firsts[latest] += first
        seconds[latest] += second
        return
    pair, distinct = np.uint64(pairs.counts[0]), np.uint64(pairs.counts[1])
    pairs.counts[0], pairs.counts[1] = np.int64(pair) + 1, np.int64(distinct) + (latest == 0)
    pairs.hidden_ids[pair] = hidden_id
    pairs.rows[pair] = local.rows[local_id]
    pairs.earlier[pair] = latest
    pairs.local_ids[distinct], pairs.latest[local_id] = local_id, pair
    firsts[pair], seconds[pair] = first, second


@inlined
def _clear(pairs: Pairs) -> None:
    for local_id in pairs.local_ids[: pairs.counts[1]]:
        pairs.latest[local_id] = 0
    pairs.starts[0], pairs.counts[0], pairs.counts[1] = 1, 1, 0


@inlined
def _set_negatives(drawn: Negatives, local: LocalRows, level: Level, nodes: ndarray) -> None:
    """Gives each distinct node that the block drew a column, and its share of the draws."""
    for local_id in drawn.local_ids[: drawn.counts[0]]:
        drawn.columns[local_id] = 0
    count = 0
    for node in nodes:
        local_id = local.local_ids[np.uint32(level.targets + node)]
        if not drawn.columns[local_id]:
            drawn.rows[count] = local.rows[local_id]
            drawn.local_ids[count] = local_id
            drawn.shares[count] = 0
            count += 1
            drawn.columns[local_id] = count
        drawn.shares[drawn.columns[local_id] - 1] += float32(1 / len(nodes))
    drawn.counts[0], drawn.counts[1] = count, count + -count % 4
    for column in range(count, drawn.counts[1]):
        drawn.rows[column], drawn.shares[column] = drawn.rows[0], 0
