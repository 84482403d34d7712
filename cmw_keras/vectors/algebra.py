"""The few operations on rows that must work on both dense and sparse matrices."""

from typing import Any, TypeAlias

import numpy as np
from scipy import sparse

from cmw_keras.errors import InputError

MAX_DENSE_VALUES = 1 << 28  # 1 GiB: the most that a sparse matrix is ever expanded to.

# A float32 `numpy.ndarray` or `scipy.sparse.csr_array`, `[words, dimension]`.
Matrix: TypeAlias = Any


def dense(matrix: Matrix) -> np.ndarray:
    return matrix.toarray() if sparse.issparse(matrix) else matrix


def stored_values(matrix: Matrix) -> np.ndarray:
    return matrix.data if sparse.issparse(matrix) else matrix


def row_dots(left: Matrix, right: Matrix) -> np.ndarray:
    """The dot product of each row of `left` with the same row of `right`."""
    if sparse.issparse(left):
        return left.multiply(right).sum(axis=1)
    return np.einsum("ij,ij->i", left, right)


def inverse_norms(matrix: Matrix) -> np.ndarray:
    """One over each row's length. A zero row gets 0, so its cosine with anything is 0."""
    norms = np.sqrt(row_dots(matrix, matrix))
    return np.divide(1, norms, out=np.zeros_like(norms), where=norms > 0)


def unit_rows(matrix: Matrix) -> Matrix:
    scaled = matrix * inverse_norms(matrix)[:, None]
    return scaled.tocsr() if sparse.issparse(scaled) else scaled


def ridge_map(sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """The least-squares map of rows to rows. It is the identity where they give no evidence."""
    gram = (sources.T @ sources).astype(float)
    prior = np.eye(len(gram)) * (np.trace(gram) / max(len(sources), 1) or 1)
    return np.linalg.solve(gram + prior, sources.T @ targets + prior).astype(np.float32)


def stack(upper: Matrix, lower: Matrix) -> Matrix:
    if sparse.issparse(upper):
        return sparse.vstack([upper, sparse.csr_array(lower)], format="csr")
    return np.concatenate([upper, lower])


def check_expandable(matrix: Matrix, rows: int | None = None) -> None:
    """Refuses to expand a sparse matrix, or as many `rows` of its width, if too large."""
    rows, columns = matrix.shape[0] if rows is None else rows, matrix.shape[1]
    if sparse.issparse(matrix) and rows * columns > MAX_DENSE_VALUES:
        raise InputError(
            f"These sparse vectors, {rows:,} by {columns:,}, would take "
            f"{rows * columns / 2**28:,.1f} GiB written out in full, and the limit is 1 GiB. "
            "Query them as they are, or save `matrix` with scipy.sparse.save_npz."
        )
