"""Counting which words occur near which, in bounded memory.

Words outside the vocabulary are dropped before distances are measured, as in word2vec and GloVe.
No window crosses the end of a sentence.
"""

from collections.abc import Iterable, Iterator

import numpy as np
from scipy import sparse

from cmw_keras.corpus.corpus import Corpus
from cmw_keras.corpus.vocabulary import Vocabulary
from cmw_keras.errors import InputError
from cmw_keras.files import scratch_hdf5

MAX_CELLS = 1 << 23  # in memory at once, give or take a small factor


class Counts:
    """A sum of sparse matrices, kept on disk as partial sums that are merged as they are read."""

    def __init__(
        self, shape: tuple[int, int], terms: Iterable[sparse.csr_array], max_cells: int
    ) -> None:
        self.shape, self._max_cells = shape, max_cells
        self._file = scratch_hdf5(self)
        self._cells_before = np.zeros(shape[0] + 1, np.int64)  # each row, over all partial sums
        total = sparse.csr_array(shape)
        for term in terms:
            total += term
            if total.nnz >= max_cells:
                self._spill(total)
                total = sparse.csr_array(shape)
        self._spill(total)
        if not self._cells_before[-1]:
            raise InputError(
                "No sentence of the corpus has two of the model's words, so there is nothing to "
                "count. Is it lower-cased alike? If its words are rare, lower min_count."
            )

    def bands(self, multiple: int = 1) -> Iterator[tuple[int, sparse.csr_array]]:
        """The matrix from top to bottom, as first rows and bands of a `multiple` of rows."""
        start, before = 0, self._cells_before
        while start < self.shape[0]:
            fitting = int(np.searchsorted(before, before[start] + self._max_cells, "right")) - 1
            stop = min(start + max(1, (fitting - start) // multiple) * multiple, self.shape[0])
            yield start, self._read(start, stop)
            start = stop

    def _spill(self, matrix: sparse.csr_array) -> None:
        group = self._file.create_group(str(len(self._file)))
        for name in ("data", "indices", "indptr"):
            group[name] = getattr(matrix, name)
        self._cells_before += matrix.indptr

    def _read(self, start: int, stop: int) -> sparse.csr_array:
        band = sparse.csr_array((stop - start, self.shape[1]))
        for group in self._file.values():
            bounds = group["indptr"][start : stop + 1]
            cells = slice(bounds[0], bounds[-1])
            band += sparse.csr_array(
                (group["data"][cells], group["indices"][cells], bounds - bounds[0]), band.shape
            )
        return band


def count_by_distance(
    corpus: Corpus,
    vocabulary: Vocabulary,
    window: int,
    lowercase: bool = False,
    *,
    max_cells: int = MAX_CELLS,
) -> Counts:
    """GloVe's `[words, words]` matrix, where a neighbour `d` words away counts `1 / d`.

    The matrix is symmetric, so only the diagonal and the cells below it are kept.
    """
    shape = (len(vocabulary), len(vocabulary))
    word_ids = vocabulary.corpus_ids(corpus, lowercase)

    def terms() -> Iterator[sparse.csr_array]:
        for left, right, distances in _pairs(corpus, word_ids, window, max_cells):
            cells = np.maximum(left, right), np.minimum(left, right)
            yield sparse.csr_array(((1 + (left == right)) / distances, cells), shape)

    return Counts(shape, terms(), max_cells)


def count_by_position(
    corpus: Corpus,
    vocabulary: Vocabulary,
    window: int,
    lowercase: bool = False,
    *,
    max_cells: int = MAX_CELLS,
) -> Counts:
    """`[words, 2 * window * words]`: a block of columns for each offset, `-window` first."""
    size = len(vocabulary)
    shape = (size, 2 * window * size)
    word_ids = vocabulary.corpus_ids(corpus, lowercase)

    def terms() -> Iterator[sparse.csr_array]:
        for left, right, distances in _pairs(corpus, word_ids, window, max_cells // 2):
            before = (window - distances) * size + left
            after = (window + distances - 1) * size + right
            cells = np.concatenate([right, left]), np.concatenate([before, after])
            yield sparse.csr_array((np.ones(2 * len(left)), cells), shape)

    return Counts(shape, terms(), max_cells)


def _pairs(
    corpus: Corpus, word_ids: np.ndarray, window: int, max_pairs: int
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Each pair of neighbours once: the left word, the right word and their distance."""
    for passage in map(corpus.read, corpus.spans(max(1, max_pairs // window))):
        ids = word_ids[passage.tokens]
        sentences = np.repeat(np.arange(len(passage.span)), np.diff(passage.offsets))[ids >= 0]
        ids = ids[ids >= 0]
        starts = [np.flatnonzero(sentences[:-d] == sentences[d:]) for d in range(1, window + 1)]
        distances = np.repeat(np.arange(1, window + 1, dtype=np.int32), list(map(len, starts)))
        left = np.concatenate(starts)
        yield ids[left], ids[left + distances], distances
