"""A peephole LSTM over a trie. A prefix's products are computed once for all that follow it."""

import numpy as np
from numpy import ndarray

from cmw_keras.kernels.cmw.arrays import Arrays, Scratch
from cmw_keras.kernels.cmw.products import WRITE, multiply
from cmw_keras.kernels.cmw.sweeps import Deltas, Recurrence, States, lstm_backward, lstm_forward
from cmw_keras.kernels.cmw.tries import CharacterTrie

EMBEDDING = "character_embedding/embeddings"


class TrieLSTM:
    """Runs the character embedding and the layer `name`. Call `states`, then `gradients`."""

    def __init__(self, name: str) -> None:
        self._name, self._scratch = name, Scratch()

    def states(self, weights: Arrays, trie: CharacterTrie) -> ndarray:
        """Returns each node's hidden state, `[nodes, units]`. The next call overwrites it."""
        name, scratch = self._name, self._scratch
        self._weights, self._trie = weights, trie
        self._recurrence = Recurrence.of(
            weights[f"{name}/recurrent_kernel"], weights[f"{name}/peephole_kernel"]
        )
        units, nodes, branches = len(self._recurrence.hidden), len(trie.ids), trie.branch_ends[-1]
        from_id = scratch.product("from id", weights[EMBEDDING], weights[f"{name}/kernel"])
        from_id += weights[f"{name}/bias"]

        states = self._states = States(
            scratch.empty("gates", nodes, 4 * units),
            scratch.empty("hidden", nodes, units),
            scratch.empty("cells", nodes, units),
            scratch.empty("branch hidden", branches, units),
            scratch.empty("branch cells", branches, units),
        )
        states.branch_hidden[0] = states.branch_cells[0] = 0
        self._products = Recurrence._make(
            scratch.empty(f"products {number}", len(trie.nodes), one.shape[1])
            for number, one in enumerate(self._recurrence)
        )
        lstm_forward(states, trie, from_id, self._copied(*self._recurrence), self._products)
        return states.hidden

    def gradients(self, d_hidden: ndarray) -> Arrays:
        """Returns the weights' gradients from the states', which it overwrites."""
        name, scratch, weights, states = self._name, self._scratch, self._weights, self._states
        (nodes, units), branches = d_hidden.shape, len(states.branch_cells)
        embedding, kernel = weights[EMBEDDING], weights[f"{name}/kernel"]
        deltas = Deltas(
            scratch.zeros("from id", len(embedding), 4 * units),
            scratch.empty("d branch gates", branches, 4 * units),
            scratch.empty("d output gate", nodes, units),
            d_hidden,
            scratch.empty("d branch hidden", branches, units),
            scratch.empty("d branch cells", branches, units),
        )
        transposed = self._copied(*(one.T for one in self._recurrence))
        lstm_backward(deltas, states, self._trie, transposed, self._products)

        d_early = scratch.empty("d early", units, 2 * units)
        multiply(d_early, states.branch_cells.T, deltas.branch_gates, WRITE)
        d_output = scratch.product("d output", states.cells.T, deltas.output_gate)
        d_peepholes = np.hstack([d_early, d_output])
        if weights[f"{name}/peephole_kernel"].ndim == 1:
            d_peepholes = np.concatenate([np.diag(one) for one in np.hsplit(d_peepholes, 3)])
        d_recurrent = scratch.product("d recurrent", states.branch_hidden.T, deltas.branch_gates)
        return {
            EMBEDDING: scratch.product("d embedding", deltas.from_id, kernel.T),
            f"{name}/kernel": scratch.product("d kernel", embedding.T, deltas.from_id),
            f"{name}/recurrent_kernel": d_recurrent,
            f"{name}/bias": deltas.from_id.sum(axis=0),
            f"{name}/peephole_kernel": d_peepholes,
        }

    def _copied(self, *weights: ndarray) -> Recurrence:
        return Recurrence._make(map(self._scratch.copy, ("U", "early", "output"), weights))
