"""A forest's recursion: `total[n] = input[n] + Σ tanh(total[c]) @ U` over each node's children.

The children are summed before they are multiplied, so a leaf costs no product.
"""

import numpy as np
from numpy import ndarray

from cmw_keras.kernels.cmw.arrays import Scratch
from cmw_keras.kernels.cmw.sweeps import Families, forest_down, forest_up


def depths(parents: ndarray) -> ndarray:
    """Returns each node's distance from its root, whose parent is -1."""
    depth, above = (parents >= 0).astype(int), parents.copy()
    for _ in range(len(parents).bit_length() + 1):
        if not len(climbing := np.flatnonzero(above >= 0)):
            return depth
        depth[climbing] += depth[above[climbing]]
        above[climbing] = above[above[climbing]]
    raise ValueError("The heads of a sentence have a cycle.")


class Forest:
    """Runs the recursion with `up`, and then its gradient with `down`."""

    def __init__(self) -> None:
        self._scratch = Scratch()

    def up(self, totals: ndarray, parents: ndarray, kernel: ndarray) -> None:
        """Adds the children's terms to `totals`, which holds each node's input.

        `kernel` is U, or `[2 * units, units]` for left and right children.
        """
        units, depth = totals.shape[1], depths(parents)
        sides = len(kernel) // units
        # Deepest first, with siblings together.
        children = np.lexsort((parents, -depth))[: np.count_nonzero(depth)]
        is_eldest = np.diff(parents[children], prepend=-1) != 0
        families, heads = np.cumsum(is_eldest) - 1, parents[children[is_eldest]]
        rows = families * sides + (children > parents[children]) * (sides - 1)
        child_ends = np.flatnonzero(np.diff(depth[children], prepend=0, append=0))
        family_ends = np.append(families, len(heads))[child_ends]
        self._forest = Families(children, rows, heads, child_ends, family_ends)

        scratch, self._kernel = self._scratch, kernel
        self._states = scratch.empty("states", len(children), units)
        self._sums = scratch.empty("sums", len(heads), sides * units)
        terms, kernel = scratch.empty("terms", len(heads), units), scratch.copy("kernel", kernel)
        forest_up(totals, self._states, self._sums, terms, self._forest, kernel)

    def down(self, deltas: ndarray) -> ndarray:
        """Turns the totals' gradients into the inputs'. Returns the kernel's."""
        scratch = self._scratch
        d_terms = scratch.empty("terms", len(self._sums), deltas.shape[1])
        d_sums = scratch.empty("d sums", *self._sums.shape)
        transposed = scratch.copy("kernel", self._kernel.T)
        forest_down(deltas, d_terms, d_sums, self._states, self._forest, transposed)
        return scratch.product("d kernel", self._sums.T, d_terms)
