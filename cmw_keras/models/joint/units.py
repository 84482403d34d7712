"""Sentences, paragraphs and documents: their labels, and their tf-idf start values."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field
from itertools import zip_longest
from typing import Any, Self

import numpy as np
from scipy import sparse

from cmw_keras.corpus import Corpus, Passage, Vocabulary
from cmw_keras.models.joint.batches import SPAN_TOKENS
from cmw_keras.models.joint.packs import unit_rows
from cmw_keras.vectors import WordVectors


class UnitVectors(WordVectors):
    """The vectors of one level's units, in corpus order, looked up by label as words are."""

    @property
    def labels(self) -> list[str]:
        return self.words

    @property
    def shape(self) -> tuple[int, ...]:
        return self.matrix.shape

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.matrix, dtype, copy=copy)

    def __repr__(self) -> str:
        return f"<UnitVectors: {len(self):,} units, {self.dimension:,} dimensions>"


@dataclass(frozen=True)
class Outline:
    """What a model keeps of the corpus that its unit vectors belong to.

    Attributes:
        document_sizes: The paragraphs in each document.
        paragraph_sizes: The sentences in each paragraph.
        sentence_counts: The sentences that each word of the vocabulary occurs in.
        later: For the fingerprint of each corpus that was added, its first unit at each level.
    """

    fingerprint: str
    document_labels: list[str]
    document_sizes: list[int]
    paragraph_sizes: list[int]
    sentence_counts: list[int]
    later: dict[str, dict[str, int]] = field(default_factory=dict)

    @classmethod
    def of(cls, corpus: Corpus, vocabulary: Vocabulary, lowercase: bool = False) -> Self:
        word_ids = vocabulary.corpus_ids(corpus, lowercase)
        documents = np.zeros(corpus.num_paragraphs, int)
        paragraph_sizes = np.zeros(corpus.num_paragraphs, int)
        sentence_counts = np.zeros(len(vocabulary), int)
        for passage in map(corpus.read, corpus.spans(16 * SPAN_TOKENS)):
            documents[passage.paragraphs] = passage.documents
            np.add.at(paragraph_sizes, passage.paragraphs, 1)
            occurs = _term_weights(passage, word_ids, np.ones(len(vocabulary), np.float32)).tocsc()
            occurs.sum_duplicates()
            occurs.eliminate_zeros()
            sentence_counts += np.diff(occurs.indptr)
        sizes = np.bincount(documents).tolist(), paragraph_sizes.tolist()
        return cls(corpus.fingerprint, list(corpus.labels), *sizes, sentence_counts.tolist())

    def followed_by(self, other: Self) -> Self:
        """Both corpora's units. `other` may know more words, after those that this one knows."""
        pairs = zip_longest(self.sentence_counts, other.sentence_counts, fillvalue=0)
        return type(self)(
            self.fingerprint,
            self.document_labels + other.document_labels,
            self.document_sizes + other.document_sizes,
            self.paragraph_sizes + other.paragraph_sizes,
            list(map(sum, pairs)),
            self.later | {other.fingerprint: self.sizes()},
        )

    def sizes(self) -> dict[str, int]:
        return {
            "sentence": sum(self.paragraph_sizes),
            "paragraph": len(self.paragraph_sizes),
            "document": len(self.document_sizes),
        }

    def first_rows(self, corpus: Corpus) -> dict[str, int] | None:
        """Where the corpus's units start at each level. None if they are not here."""
        if corpus.fingerprint == self.fingerprint:
            return dict.fromkeys(self.sizes(), 0)
        return self.later.get(corpus.fingerprint)

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def idf(self) -> np.ndarray:
        """Counted over sentences, so that it means something in a corpus of one document."""
        return np.log1p(sum(self.paragraph_sizes) / np.array(self.sentence_counts), dtype="float32")

    def child_shares(self, level: str) -> np.ndarray:
        """Each paragraph's share of the sentences, or each document's of the paragraphs."""
        sizes = np.array(self.paragraph_sizes if level == "paragraph" else self.document_sizes)
        return sizes / sizes.sum()

    def labels(self, level: str) -> list[str]:
        """`label` for a document, `label/0` for its first paragraph, `label/0/0` for a sentence."""
        labels = _distinct(self.document_labels)
        depth = ["document", "paragraph", "sentence"].index(level)
        for sizes in (self.document_sizes, self.paragraph_sizes)[:depth]:
            pairs = zip(labels, sizes, strict=True)
            labels = [f"{label}/{number}" for label, size in pairs for number in range(size)]
        return labels


def tfidf_averages(
    passages: Iterable[Passage],
    word_ids: np.ndarray,
    idf: np.ndarray,
    word_matrix: np.ndarray,
    sizes: Mapping[str, int],
) -> dict[str, np.ndarray]:
    """For each level in `sizes`, each unit's tf-idf weighted mean of its words' vectors."""
    sums = {level: np.zeros((n, word_matrix.shape[1]), np.float32) for level, n in sizes.items()}
    totals = {level: np.zeros((n, 1), np.float32) for level, n in sizes.items()}
    for passage in passages:
        weights = _term_weights(passage, word_ids, idf)
        sentence_sums, sentence_totals = weights @ word_matrix, weights.sum(axis=1)[:, None]
        for level in sizes:
            rows = unit_rows(passage)[level]
            members = sparse.csr_array(
                (np.ones(len(rows), np.float32), (rows - rows[0], np.arange(len(rows))))
            )
            sums[level][rows[0] : rows[-1] + 1] += members @ sentence_sums
            totals[level][rows[0] : rows[-1] + 1] += members @ sentence_totals
    for level in sizes:
        sums[level] /= np.maximum(totals[level], 1e-6)
    return sums


def _term_weights(passage: Passage, word_ids: np.ndarray, idf: np.ndarray) -> sparse.csr_array:
    """`[sentences, words]`, with an entry for each token; that of an unknown word is 0."""
    ids = word_ids.take(passage.tokens)
    entries = (np.where(ids < 0, 0, idf.take(ids)), np.maximum(ids, 0), passage.offsets)
    return sparse.csr_array(entries, shape=(len(passage.span), len(idf)))


def _distinct(labels: list[str]) -> list[str]:
    """The second use of `label` becomes `label (2)`, and so on."""
    taken, uses = set(labels), Counter[str]()
    distinct = []
    for label in labels:
        name = label
        uses[label] += 1
        if uses[label] > 1:
            while (name := f"{label} ({uses[label]})") in taken:
                uses[label] += 1
            taken.add(name)
        distinct.append(name)
    return distinct
