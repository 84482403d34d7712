"""Each document of a corpus as a bag of words, so that a model can search it without the corpus."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Self

import numpy as np
from scipy import sparse

from cmw_keras.embeddings.pooling import Tokens
from cmw_keras.embeddings.word_means import word_weights
from cmw_keras.encoder.inputs import CHUNK_TOKENS
from cmw_keras.ragged import offsets_of
from cmw_keras.text import TextSettings

if TYPE_CHECKING:
    from cmw_keras.corpus import Corpus

MAX_WORDS = 1024  # of one document. Those that weigh most in its vector are kept.


@dataclass(frozen=True, eq=False)
class DocumentBags:
    """Word counts. They do not depend on a model's weights, so training never outdates them.

    Attributes:
        words: Distinct words, whether the model knows them or not.
        counts: `[documents, words]`.
    """

    words: list[str]
    counts: sparse.csr_array

    @classmethod
    def of(cls, corpus: "Corpus", settings: TextSettings, earlier: Self | None = None) -> Self:
        """The documents of `earlier`, and then the corpus's, spelled by a model's `settings`."""
        words = corpus.words
        if corpus.text_settings != settings:
            words = ["".join(settings.tokens([word])) for word in words]
        weights = word_weights(corpus.counts) * np.fromiter(map(bool, words), bool)
        counts = sparse.vstack([_heaviest(part, weights) for part in _counts(corpus)], "csr")

        columns = {word: column for column, word in enumerate(earlier.words if earlier else ())}
        used = np.flatnonzero(np.bincount(counts.indices))
        moved = np.zeros(len(words), np.int32)
        moved[used] = [columns.setdefault(words[old], len(columns)) for old in used.tolist()]
        parts = [(earlier.counts, earlier.counts.indices)] if earlier else []
        parts.append((counts, moved[counts.indices]))
        widened = [
            sparse.csr_array((part.data, indices, part.indptr), (part.shape[0], len(columns)))
            for part, indices in parts
        ]
        return cls(list(columns), sparse.vstack(widened, "csr"))

    @staticmethod
    def most_bytes(corpus: "Corpus", earlier: "DocumentBags | None") -> int:
        """The most memory that the result of `of` can take for its counts."""
        entries = min(corpus.num_tokens, MAX_WORDS * corpus.num_documents)
        return 8 * (entries + (earlier.counts.nnz if earlier else 0))

    def chunks(self) -> Iterator[Tokens]:
        """A few documents at a time, each with its tokens in no particular order."""
        words, ends = np.array(self.words, object), np.cumsum(self.counts.sum(axis=1))
        cuts = np.flatnonzero(np.diff(ends // (4 * CHUNK_TOKENS))) + 1
        for first, last in pairwise([0, *cuts, len(ends)]):
            part = self.counts[first:last]
            used, ids = np.unique(part.indices, return_inverse=True)
            offsets = offsets_of(part.sum(axis=1))
            yield Tokens(words[used].tolist(), np.repeat(ids.astype(np.int32), part.data), offsets)

    def save(self, path: Path) -> None:
        counts = self.counts
        np.savez(
            path,
            words=np.frombuffer(json.dumps(self.words).encode(), np.uint8),
            offsets=counts.indptr,
            ids=counts.indices.astype(np.min_scalar_type(len(self.words))),
            counts=counts.data.astype(np.min_scalar_type(counts.data.max(initial=0))),
        )

    @classmethod
    def load(cls, path: Path) -> Self:
        with np.load(path) as saved:
            words, offsets = json.loads(saved["words"].tobytes()), saved["offsets"]
            entries = saved["counts"].astype(np.int32), saved["ids"].astype(np.int32), offsets
        counts = sparse.csr_array(entries, (len(offsets) - 1, len(words)))
        counts.check_format()
        return cls(words, counts)


def _counts(corpus: "Corpus") -> Iterator[sparse.csr_array]:
    """`[documents, corpus words]` for whole documents, in order. None has to fit in memory."""
    width, last = len(corpus.words), -1
    unfinished = sparse.csr_array((0, width), dtype=np.int32)
    for passage in map(corpus.read, corpus.spans(CHUNK_TOKENS)):
        documents, firsts = np.unique(passage.documents, return_index=True)
        offsets = np.append(passage.offsets[firsts], len(passage.tokens))
        counts = Tokens(corpus.words, passage.tokens, offsets).counts().astype(np.int32)
        if documents[0] == last:
            counts = sparse.vstack([unfinished + counts[:1], counts[1:]], "csr")
        else:
            yield unfinished
        yield counts[:-1]
        unfinished, last = counts[-1:], documents[-1]
    yield unfinished


def _heaviest(counts: sparse.csr_array, weights: np.ndarray) -> sparse.csr_array:
    totals = counts.data * weights[counts.indices]
    for row in np.flatnonzero(np.diff(counts.indptr) > MAX_WORDS):
        document = totals[counts.indptr[row] : counts.indptr[row + 1]]
        document[np.argpartition(document, -MAX_WORDS)[:-MAX_WORDS]] = 0
    counts.data[totals == 0] = 0
    counts.eliminate_zeros()
    return counts
