"""Giving sentences, paragraphs and documents their first vectors: tf-idf means of their words."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from cmw_keras.corpus import Corpus, Passage
from cmw_keras.models.joint.batches.buffers import spans_within
from cmw_keras.models.joint.batches.shards import Shard
from cmw_keras.models.joint.batches.streams import rows_of_units, shifted
from cmw_keras.models.joint.documents.outline import term_weights
from cmw_keras.models.joint.documents.store import Rows, UnitStore, placed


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

    def means(self, passages: Iterable[Passage], level: str) -> Iterator[Rows]:
        """The vectors of a level's units, a passage at a time.

        A unit that goes on into the next passage comes again, with all its words so far.
        """
        last, carried = -1, (np.zeros(()), np.zeros(()))
        for passage in passages:
            rows = rows_of_units(passage)[level]
            weights = term_weights(passage, self.word_ids, self.idf)
            if level != "sentence":
                ones = np.ones(len(rows), np.float32)
                weights = sparse.csr_array((ones, (rows - rows[0], np.arange(len(rows))))) @ weights
            sums, totals = weights @ self.words, weights.sum(axis=1)
            if rows[0] == last:
                sums[0] += carried[0]
                totals[0] += carried[1]
            last, carried = rows[-1], (sums[-1], totals[-1])
            yield rows[0], sums / np.maximum(totals, 1e-6)[:, None]

    def write(
        self, store: UnitStore, corpus: Corpus, sentences: range, first_rows: Mapping[str, int]
    ) -> None:
        """Starts the corpus's last `sentences`, and the units above them."""
        spans = spans_within(corpus, sentences)
        for level in store.levels:
            passages = (shifted(corpus.read(span), first_rows) for span in spans)
            store.write(f"{level}.table", self.means(passages, level))

    def write_in_memory(self, store: UnitStore, corpus: Corpus, shard: Shard) -> None:
        """Starts the units of the shard that the tables hold, and leaves those on disk."""
        passages = [shard.local(corpus.read(span)) for span in shard.spans]
        for level in store.levels:
            table = store.tables()[f"{level}.table"].embeddings
            table.assign(placed(self.means(passages, level), np.zeros(table.shape, np.float32)))
