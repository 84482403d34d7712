"""Unit vectors in 8 bits a value, and their cosines."""

from collections.abc import Iterator

import numkong
import numpy as np

from cmw_keras.embeddings.tables import Quantized
from cmw_keras.vectors.algebra import inverse_norms, unit_rows
from cmw_keras.vectors.ranking import in_blocks


def in_8_bits(vectors: np.ndarray) -> Quantized:
    """Each row's direction. Its scale gives the rounded row a length of 1, or else is 0."""
    values = Quantized.of(vectors, "int8").values
    return Quantized(values, inverse_norms(values.astype(np.float32))[:, None])


def unrounded(vectors: np.ndarray) -> Quantized:
    """The same in float32."""
    values = unit_rows(np.asarray(vectors, np.float32))
    return Quantized(values, values.any(axis=1, keepdims=True).astype(np.float32))


def cosines(queries: np.ndarray, table: Quantized) -> Iterator[np.ndarray]:
    """float32 `[rows]` for each query."""
    for block in in_blocks(queries, len(table.values)):
        yield from _block_cosines(block, table)


def _block_cosines(queries: np.ndarray, table: Quantized) -> np.ndarray:
    if table.values.dtype != np.int8 or not len(table.values):
        return (unit_rows(queries) @ table.values.T).clip(-1, 1)
    asked = in_8_bits(queries)
    # NumPy has no fast product of integers, and converting the table takes three times as long.
    dots = numkong.dots_packed(table.values, numkong.dots_pack(asked.values, dtype="int8"))
    found = np.asarray(dots).T.astype(np.float32, order="C")
    found *= asked.scales
    found *= table.scales.T
    return found.clip(-1, 1, out=found)
