"""Runs a recursion over a forest, level by level, in time proportional to its nodes.

The depth is known only at run time, and no backend-neutral loop of unknown length can be
differentiated. So the gradient is written out: it is the same sweep, from the roots down.
"""

from typing import Any

from keras import ops

from cmw_keras import backend
from cmw_keras.layers.indexing import Tensor

# A level is computed this many nodes at a time, which gives the loop's tensors a fixed shape.
# A GPU waits for the host at every turn of that loop, so it takes few and large chunks.
CHUNK, GPU_CHUNK = 128, 4096


def depths(parents: Tensor) -> tuple[Tensor, Tensor]:
    """Each node's distance from its root, and whether it has a root at all (no cycle above it)."""

    def unfinished(rounds: Tensor, ancestors: Tensor, depth: Tensor) -> Tensor:
        return (rounds < 30) & ops.any(ancestors >= 0)

    def double(rounds: Tensor, ancestors: Tensor, depth: Tensor) -> tuple[Tensor, ...]:
        climbing, above = ancestors >= 0, ops.maximum(ancestors, 0)
        return (
            rounds + 1,
            ops.where(climbing, ops.take(ancestors, above, axis=0), -1),
            depth + ops.where(climbing, ops.take(depth, above, axis=0), 0),
        )

    start = ops.zeros((), "int32"), parents, ops.cast(parents >= 0, "int32")
    _, ancestors, depth = ops.while_loop(unfinished, double, start)
    return ops.where(ancestors < 0, depth, 0), ancestors < 0


def _sweep(step: Any, values: Tensor, order: Tensor, depth: Tensor) -> Tensor:
    """Applies `values = step(values, nodes, live)` to chunks of `order` that lie in one level."""
    children = ops.sum(ops.cast(depth > 0, "int32"))  # Roots come last in `order`, and are skipped.
    chunk = GPU_CHUNK if backend.has_accelerator() else CHUNK

    def advance(start: Tensor, values: Tensor) -> tuple[Tensor, Tensor]:
        places = start + ops.arange(chunk, dtype="int32")
        nodes = ops.take(order, ops.minimum(places, children - 1), axis=0)
        level = ops.take(depth, nodes, axis=0)
        live = (places < children) & ops.equal(level, level[0])
        return start + ops.sum(ops.cast(live, "int32")), step(values, nodes, live[:, None])

    start = ops.zeros((), "int32"), values
    return ops.while_loop(lambda start, _: start < children, advance, start)[1]


def _add(values: Tensor, nodes: Tensor, live: Tensor, updates: Tensor) -> Tensor:
    return ops.scatter_update(values, nodes[:, None], ops.where(live, updates, 0), reduction="add")


def add_children(
    projected: Tensor, kernel: Tensor, parents: Tensor, depth: Tensor, kinds: Tensor
) -> Tensor:
    """Solves `total[n] = projected[n] + sum of tanh(total[c]) @ U[kinds[c]]` over n's children c.

    `projected` is `[nodes, units]` and `kernel` stacks the matrices U as `[kinds * units, units]`.
    The rest are `[nodes]`. A node of depth 0 is nobody's child.
    """
    units = projected.shape[-1]
    count = kernel.shape[0] // units

    def spread(states: Tensor, kinds: Tensor) -> Tensor:
        """Puts each state in its kind's block of `[nodes, kinds * units]`."""
        if count == 1:
            return states
        blocks = ops.one_hot(kinds, count, dtype=states.dtype)[:, :, None] * states[:, None]
        return ops.reshape(blocks, (-1, count * units))

    def collect(blocks: Tensor, kinds: Tensor) -> Tensor:
        """The transpose of `spread`."""
        if count == 1:
            return blocks
        chosen = ops.one_hot(kinds, count, dtype=blocks.dtype)[:, :, None]
        return ops.sum(chosen * ops.reshape(blocks, (-1, count, units)), axis=1)

    @ops.custom_gradient
    def solve(
        projected: Tensor, kernel: Tensor, parents: Tensor, depth: Tensor, kinds: Tensor
    ) -> Any:
        projected, kernel = ops.stop_gradient(projected), ops.stop_gradient(kernel)
        parents = ops.maximum(parents, 0)

        def up(totals: Tensor, nodes: Tensor, live: Tensor) -> Tensor:
            states = spread(ops.tanh(ops.take(totals, nodes, axis=0)), ops.take(kinds, nodes))
            return _add(totals, ops.take(parents, nodes), live, ops.matmul(states, kernel))

        deepest_first = ops.cast(ops.argsort(-depth), "int32")
        totals = _sweep(up, projected, deepest_first, depth)

        def gradient(*args: Tensor, upstream: Tensor = None) -> tuple[Tensor, ...]:
            transposed = ops.transpose(kernel)

            def down(deltas: Tensor, nodes: Tensor, live: Tensor) -> Tensor:
                above = ops.take(deltas, ops.take(parents, nodes), axis=0)
                to_states = collect(ops.matmul(above, transposed), ops.take(kinds, nodes))
                slope = 1 - ops.square(ops.tanh(ops.take(totals, nodes, axis=0)))
                return _add(deltas, nodes, live, to_states * slope)

            place = ops.arange(ops.shape(depth)[0], dtype="int32")
            mirrored = ops.maximum(ops.sum(ops.cast(depth > 0, "int32")) - 1 - place, 0)
            upstream = ops.convert_to_tensor(args[0] if upstream is None else upstream)
            deltas = _sweep(down, upstream, ops.take(deepest_first, mirrored), depth)
            states = spread(ops.where(depth[:, None] > 0, ops.tanh(totals), 0), kinds)
            to_kernel = ops.matmul(ops.transpose(states), ops.take(deltas, parents, axis=0))
            return deltas, to_kernel, None, None, None

        return totals, gradient

    # The reshape reads the variable here; TensorFlow's custom gradients take only tensors.
    return solve(projected, ops.reshape(kernel, (-1, units)), parents, depth, kinds)
