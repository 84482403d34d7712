"""Giving sentences, paragraphs and documents their first vectors: tf-idf means of their words."""

from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from cmw_keras.corpus import Corpus, Passage
from cmw_keras.models.joint.batches.buffers import spans_within
from cmw_keras.models.joint.batches.streams import rows_of_units, shifted
from cmw_keras.models.joint.documents.layout import term_weights
from cmw_keras.models.joint.documents.store import UnitStore
from cmw_keras.prefetch import in_order


@dataclass(frozen=True)
class TfidfStart:
    """Start vectors from given word vectors.

    Attributes:
        word_ids: The vocabulary's row for each token id, or -1.
        idf, words: `[words]` and `[words, width]`.
    """

    word_ids: np.ndarray
    idf: np.ndarray
    words: np.ndarray

    def fill(
        self, arrays: Mapping[str, Any], passages: Iterable[Passage], threads: int = 1
    ) -> None:
        """Writes the vectors of the passages' units into the array of each level."""
        # A unit that goes on into the next passage is written again, with all its words so far.
        last, carried = dict.fromkeys(arrays, -1), dict[str, np.ndarray]()
        jobs = (partial(self._sums, passage, list(arrays)) for passage in passages)
        with ThreadPoolExecutor(threads) as pool:
            for found in in_order(jobs, pool if threads > 1 else None, threads):
                for level, (first, sums, totals) in found.items():
                    if first == last[level]:
                        sums[0] += carried[level][:-1]
                        totals[0] += carried[level][-1]
                    last[level], carried[level] = first + len(sums) - 1, np.r_[sums[-1], totals[-1]]
                    sums /= np.maximum(totals, 1e-6)[:, None]
                    arrays[level][first : first + len(sums)] = sums

    def _sums(
        self, passage: Passage, levels: Sequence[str]
    ) -> dict[str, tuple[int, np.ndarray, np.ndarray]]:
        """For each level: its first unit, and each unit's weighted sum and total weight."""
        weights = term_weights(passage, self.word_ids, self.idf)
        sums, totals, found = weights @ self.words, weights.sum(axis=1), {}
        for level in levels:
            rows = rows_of_units(passage)[level]
            ones = np.ones(len(rows), np.float32)
            members = sparse.csr_array((ones, (rows - rows[0], np.arange(len(rows)))))
            found[level] = rows[0], members @ sums, members @ totals
        return found

    def write(
        self,
        store: UnitStore,
        corpus: Corpus,
        sentences: range,
        first_rows: Mapping[str, int],
        threads: int,
    ) -> None:
        """Starts the corpus's last `sentences`, and the units above them."""
        spans = spans_within(corpus, sentences)
        with ExitStack() as stack:
            arrays = {
                level: stack.enter_context(store.editing(f"{level}.table"))
                for level in store.levels
            }
            self.fill(arrays, (shifted(corpus.read(span), first_rows) for span in spans), threads)
