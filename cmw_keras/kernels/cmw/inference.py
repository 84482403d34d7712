"""A peephole LSTM's last states, for reading words outside training.

It runs the kernel's gates between NumPy's products, since `products` takes much longer to compile.
"""

import numpy as np
from numpy import float32, ndarray

from cmw_keras.kernels.cmw.gates import update_cells, update_hidden
from cmw_keras.kernels.cmw.sweeps import Recurrence


def last_states(sequences: ndarray, from_id: ndarray, weights: Recurrence) -> ndarray:
    """Returns the hidden state at the end of each sequence, `[sequences, units]`.

    Args:
        sequences: int64 `[sequences, width]`, padded on the right with 0.
        from_id: float32 `[ids, 4 * units]`, each id's embedding times the kernel, plus the bias.
    """
    units = len(weights.hidden)
    widths = [matrix.shape[1] for matrix in (from_id, *weights)]
    # Compiled code checks no index.
    if sequences.max() >= len(from_id) or widths != [4 * units, 4 * units, 2 * units, units]:
        raise ValueError("The LSTM's weights do not fit each other, or the alphabet.")
    hidden, cells = np.zeros((2, len(sequences), units), float32)
    for column in sequences.T:
        rows = np.flatnonzero(column)  # the sequences that have not ended
        # As a level of a trie, in which each node has a parent to itself and is a leaf.
        parents, leaves = np.arange(len(rows)), np.zeros_like(rows)
        old_hidden, old_cells = hidden[rows], cells[rows]
        new_hidden, new_cells = np.empty_like(old_hidden), np.empty_like(old_cells)
        gates = np.empty((len(rows), 4 * units), float32)

        from_hidden, from_cell = old_hidden @ weights.hidden, old_cells @ weights.early
        update_cells(
            gates, new_cells, column[rows], parents, from_id, from_hidden, from_cell, old_cells
        )
        peeped = new_cells @ weights.output
        update_hidden(new_hidden, gates, new_cells, peeped, leaves, old_hidden, old_cells)
        hidden[rows], cells[rows] = new_hidden, new_cells
    return hidden
