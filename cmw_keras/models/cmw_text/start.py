"""What comes before the epochs: choosing the terms, counting them, and latent semantic analysis."""

from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np
from scipy import linalg, sparse

from cmw_keras.corpus import Corpus
from cmw_keras.encoder.terms import TermCounts, count_terms, prefixes_of
from cmw_keras.models.cmw_text.passages import Passages, all_passages

SAMPLE_ENTRIES = 4_000_000  # about the most that LSA reads, of terms in passages
SAMPLE_PASSAGES = 50_000
EXTRA_AXES = 16
POWER_ITERATIONS = 2


def common_prefixes(
    counts: Iterable[tuple[str, int]], lengths: Sequence[int], min_count: int
) -> list[str]:
    """Those that occur at least `min_count` times, commonest first. Rare words count too."""
    totals: Counter[str] = Counter()
    for word, count in counts:
        for prefix in prefixes_of(word, lengths):
            totals[prefix] += count
    return [prefix for prefix, total in totals.most_common() if total >= min_count]


def count_passages(corpus: Corpus, rows: np.ndarray, size: int) -> tuple[np.ndarray, int]:
    """How many passages hold each of `size` terms, and how many passages there are.

    `rows` is `Terms.rows` of the corpus's words.
    """
    counts, total = np.zeros(size, int), 0
    for passages in all_passages(corpus):
        counts += np.bincount(_bags(passages, slice(None), rows, size).terms, minlength=size)
        total += len(passages)
    return counts, total


def sample_matrix(
    corpus: Corpus, rows: np.ndarray, weights: np.ndarray, stride: int
) -> sparse.csr_array:
    """`[passages, terms]` for every `stride`th passage: its tf-idf weights, of length 1."""
    parts, seen = [], 0
    for passages in all_passages(corpus):
        bags = _bags(passages, slice(-seen % stride, None, stride), rows, len(weights))
        values = bags.log_counts() * weights[bags.terms]
        values /= np.sqrt(np.bincount(bags.texts, values**2))[bags.texts]
        parts.append(bags.matrix(values).tocsr())
        seen += len(passages)
    return sparse.vstack(parts, "csr")


def sample_stride(passage_counts: np.ndarray, passages: int) -> int:
    share = max(passage_counts.sum() / SAMPLE_ENTRIES, passages / SAMPLE_PASSAGES)
    return max(1, int(np.ceil(share)))


def latent_axes(matrix: sparse.csr_array, count: int, seed: int) -> tuple[np.ndarray, float]:
    """The first right singular vectors, `[terms, count]`, and the share of the variance in them.

    By Halko, Martinsson and Tropp's randomized range finder. Axes past the matrix's rank are zero.
    """
    by_term = matrix.T.tocsr()  # Both products then read or write the large side in order.
    shape = (matrix.shape[0], min(count + EXTRA_AXES, *matrix.shape))
    basis = np.random.default_rng([seed, 4]).standard_normal(shape, np.float32)
    for _ in range(POWER_ITERATIONS):
        basis = linalg.qr(by_term.T @ (by_term @ basis), mode="economic", check_finite=False)[0]
    loadings = by_term @ basis
    variances, rotation = np.linalg.eigh((loadings.T @ loadings).astype(float))
    variances, rotation = variances[::-1][:count], rotation[:, ::-1][:, :count]
    kept = variances > 1e-5 * variances[0]
    rotation = rotation[:, kept] / np.sqrt(variances[kept])
    rotation = np.pad(rotation, ((0, 0), (0, count - kept.sum()))).astype(np.float32)
    total = np.count_nonzero(np.diff(matrix.indptr))
    return loadings @ rotation, min(float(variances[kept].sum()) / max(int(total), 1), 1.0)


def _bags(passages: Passages, chosen: slice, rows: np.ndarray, size: int) -> TermCounts:
    tokens, offsets = passages.whole(chosen)
    return count_terms(rows.take(tokens, axis=0), offsets, size)
