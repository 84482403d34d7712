"""From a corpus's counts, a band of rows at a time, to positive pointwise mutual information."""

import numpy as np
from scipy import sparse

from cmw_keras.corpus.cooccurrence import Counts


def ppmi(counts: Counts) -> sparse.csr_array:
    """`max(0, log(P(word, context) / (P(word) P(context))))`, with only the positives stored."""
    context_totals = np.zeros(counts.shape[1])
    for _, band in counts.bands():
        context_totals += band.sum(axis=0)
    total = context_totals.sum()
    bands = []
    for _, band in counts.bands():
        word_totals = np.repeat(band.sum(axis=1), np.diff(band.indptr))
        ratios = band.data * total / (word_totals * context_totals[band.indices])
        band.data = np.log(np.maximum(ratios, 1)).astype(np.float32)
        band.eliminate_zeros()
        bands.append(band)
    return sparse.vstack(bands, format="csr")
