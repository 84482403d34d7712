"""The loops over the levels of a trie or a forest. Compiled, they leave Python's lock to others."""

from typing import NamedTuple, Self

import numpy as np
from numpy import float32, ndarray

from cmw_keras.kernels.cmw import gates
from cmw_keras.kernels.cmw.products import ADD, WRITE, multiply
from cmw_keras.kernels.cmw.tries import CharacterTrie
from cmw_keras.kernels.compiling import entry_point


class Recurrence(NamedTuple):
    """An LSTM's recurrent kernel, its input and forget gates' peepholes, and its output gate's."""

    hidden: ndarray
    early: ndarray
    output: ndarray

    @classmethod
    def of(cls, recurrent_kernel: ndarray, peephole_kernel: ndarray) -> Self:
        """Splits the Keras layer's weights. Diagonal peepholes become full matrices."""
        if peephole_kernel.ndim == 1:
            peephole_kernel = np.hstack([np.diag(gate) for gate in np.split(peephole_kernel, 3)])
        early = 2 * len(peephole_kernel)
        return cls(recurrent_kernel, peephole_kernel[:, :early], peephole_kernel[:, early:])


class States(NamedTuple):
    """What an LSTM keeps of each node, and again of each branch, so that those lie together."""

    gates: ndarray
    hidden: ndarray
    cells: ndarray
    branch_hidden: ndarray
    branch_cells: ndarray


class Deltas(NamedTuple):
    """The gradients of the gates' arguments, summed by id and by parent, and of the states."""

    from_id: ndarray
    branch_gates: ndarray
    output_gate: ndarray
    hidden: ndarray
    branch_hidden: ndarray
    branch_cells: ndarray


class Families(NamedTuple):
    """A forest's children, the deepest first. A family is the children of one head.

    Attributes:
        rows: Each child's row of `[families * sides, units]`.
        child_ends, family_ends: Where each level starts and ends among each.
    """

    children: ndarray
    rows: ndarray
    heads: ndarray
    child_ends: ndarray
    family_ends: ndarray


@entry_point
def lstm_forward(
    states: States, trie: CharacterTrie, from_id: ndarray, weights: Recurrence, products: Recurrence
) -> None:
    """Writes all `states`, level by level. `products` is scratch, one for each of the `weights`."""
    for depth in range(len(trie.node_ends) - 1):
        level = slice(trie.node_ends[depth], trie.node_ends[depth + 1])
        above = slice(trie.branch_ends[depth], trie.branch_ends[depth + 1])
        opened, cells, parents = states.gates[level], states.cells[level], above.stop - above.start
        multiply(products.hidden[:parents], states.branch_hidden[above], weights.hidden, WRITE)
        multiply(products.early[:parents], states.branch_cells[above], weights.early, WRITE)
        gates.update_cells(
            opened,
            cells,
            trie.ids[level],
            trie.parents[level],
            from_id,
            products.hidden,
            products.early,
            states.branch_cells,
        )
        multiply(products.output[: len(cells)], cells, weights.output, WRITE)
        gates.update_hidden(
            states.hidden[level],
            opened,
            cells,
            products.output,
            trie.branches[level],
            states.branch_hidden,
            states.branch_cells,
        )


@entry_point
def lstm_backward(
    deltas: Deltas, states: States, trie: CharacterTrie, transposed: Recurrence, scratch: Recurrence
) -> None:
    """Computes the other `deltas` from `deltas.hidden`. `deltas.from_id` must start at zero."""
    for depth in range(len(trie.node_ends) - 2, -1, -1):
        level = slice(trie.node_ends[depth], trie.node_ends[depth + 1])
        above = slice(trie.branch_ends[depth], trie.branch_ends[depth + 1])
        d_output, d_cells = deltas.output_gate[level], scratch.output[: level.stop - level.start]
        gates.back_through_hidden(
            d_output,
            d_cells,
            deltas.hidden[level],
            states.gates[level],
            states.cells[level],
            trie.branches[level],
            deltas.branch_hidden,
            deltas.branch_cells,
        )
        multiply(d_cells, d_output, transposed.output, ADD)
        d_gates, d_before = deltas.branch_gates[above], deltas.branch_cells[above]
        gates.clear(d_gates)
        gates.clear(d_before)
        gates.back_through_cells(
            deltas.from_id,
            deltas.branch_gates,
            deltas.branch_cells,
            d_cells,
            d_output,
            states.gates[level],
            trie.ids[level],
            trie.parents[level],
            states.branch_cells,
            scratch.hidden[0],
        )
        multiply(deltas.branch_hidden[above], d_gates, transposed.hidden, WRITE)
        multiply(d_before, d_gates, transposed.early, ADD)


@entry_point
def forest_up(
    totals: ndarray,
    states: ndarray,
    sums: ndarray,
    terms: ndarray,
    forest: Families,
    kernel: ndarray,
) -> None:
    """Writes each child's state, and each family's sum of them and the term that it gives."""
    units = totals.shape[1]
    sides = len(kernel) // units
    for level in range(len(forest.child_ends) - 1):
        above = slice(forest.family_ends[level], forest.family_ends[level + 1])
        gates.clear(sums[above])
        for child in range(forest.child_ends[level], forest.child_ends[level + 1]):
            state, total, row = states[child], totals[forest.children[child]], forest.rows[child]
            for k in range(units):
                state[k] = gates.tanh(total[k])
            gates.add(sums[row // sides, row % sides * units :], state)
        multiply(terms[above], sums[above], kernel, WRITE)
        for family in range(above.start, above.stop):
            gates.add(totals[forest.heads[family]], terms[family])


@entry_point
def forest_down(
    deltas: ndarray,
    d_terms: ndarray,
    d_sums: ndarray,
    states: ndarray,
    forest: Families,
    transposed: ndarray,
) -> None:
    """Adds to each child's gradient what comes from its head, and writes the families'."""
    units = deltas.shape[1]
    sides = transposed.shape[1] // units
    for level in range(len(forest.child_ends) - 2, -1, -1):
        above = slice(forest.family_ends[level], forest.family_ends[level + 1])
        for family in range(above.start, above.stop):
            gates.copy(d_terms[family], deltas[forest.heads[family]])
        multiply(d_sums[above], d_terms[above], transposed, WRITE)
        for child in range(forest.child_ends[level], forest.child_ends[level + 1]):
            state, delta, row = states[child], deltas[forest.children[child]], forest.rows[child]
            d_state = d_sums[row // sides, row % sides * units :]
            for k in range(units):
                delta[k] += d_state[k] * (float32(1) - state[k] * state[k])
