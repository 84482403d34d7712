"""Sentences, paragraphs and documents: their labels, and what a model keeps of them."""

import dataclasses
from collections import Counter
from dataclasses import dataclass, field
from itertools import pairwise, zip_longest
from typing import Any, Self

import numpy as np
from scipy import sparse

from cmw_keras.corpus import Corpus, Passage, Vocabulary
from cmw_keras.models.joint.batches.buffers import SPAN_TOKENS, spans_within
from cmw_keras.ragged import offsets_of


@dataclass(frozen=True)
class DocumentLayout:
    """What a model keeps of the corpus that its unit vectors belong to.

    Attributes:
        document_sizes: The paragraphs in each document.
        paragraph_sizes: The sentences in each paragraph.
        sentence_counts: The sentences that each word of the vocabulary occurs in.
        counted: How many sentences those counts are from.
        later: For the fingerprint of each corpus that was added, its first unit at each level.
        untrained: For the fingerprint of each corpus, how many of its last sentences every `fit`
            has held out. A corpus that is not listed has none.
    """

    fingerprint: str
    document_labels: list[str]
    document_sizes: list[int]
    paragraph_sizes: list[int]
    sentence_counts: list[int]
    counted: int
    later: dict[str, dict[str, int]] = field(default_factory=dict)
    untrained: dict[str, int] = field(default_factory=dict)

    @classmethod
    def of(cls, corpus: Corpus, vocabulary: Vocabulary) -> Self:
        word_ids = vocabulary.ids(corpus.words)
        documents = np.zeros(corpus.num_paragraphs, int)
        paragraph_sizes = np.zeros(corpus.num_paragraphs, int)
        sentence_counts = np.zeros(len(vocabulary), int)
        for passage in map(corpus.read, corpus.spans(16 * SPAN_TOKENS)):
            documents[passage.paragraphs] = passage.documents
            np.add.at(paragraph_sizes, passage.paragraphs, 1)
            sentence_counts += _sentence_counts(passage, word_ids, len(vocabulary))
        sizes = np.bincount(documents).tolist(), paragraph_sizes.tolist()
        counts = sentence_counts.tolist(), corpus.num_sentences
        return cls(corpus.fingerprint, list(corpus.labels), *sizes, *counts)

    def without_counts_of(self, corpus: Corpus, sentences: range, word_ids: np.ndarray) -> Self:
        """A copy whose idf knows nothing of these held-out sentences."""
        counts = np.array(self.sentence_counts)
        for passage in map(corpus.read, spans_within(corpus, sentences)):
            counts -= _sentence_counts(passage, word_ids, len(counts))
        counted = self.counted - len(sentences)
        return dataclasses.replace(self, sentence_counts=counts.tolist(), counted=counted)

    def followed_by(self, other: Self) -> Self:
        """Both corpora's units. `other` may know more words, after those that this one knows."""
        pairs = zip_longest(self.sentence_counts, other.sentence_counts, fillvalue=0)
        return type(self)(
            self.fingerprint,
            self.document_labels + other.document_labels,
            self.document_sizes + other.document_sizes,
            self.paragraph_sizes + other.paragraph_sizes,
            list(map(sum, pairs)),
            self.counted + other.counted,
            self.later | {other.fingerprint: self.sizes()},
            self.untrained | {other.fingerprint: other.sizes()["sentence"]},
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
        return dict(vars(self))

    def idf(self) -> np.ndarray:
        """Counted over sentences, so that it means something in a corpus of one document."""
        counts = np.maximum(self.sentence_counts, 1)
        return np.log1p(self.counted / counts, dtype="float32")

    def children(self, level: str) -> np.ndarray:
        """How many sentences each paragraph has, or how many paragraphs each document."""
        return np.array(self.paragraph_sizes if level == "paragraph" else self.document_sizes)

    def document_spans(self, sentences: range) -> list[range]:
        """The sentences of each document that begins among these."""
        starts = offsets_of(self.paragraph_sizes)[offsets_of(self.document_sizes)].tolist()
        return [range(start, stop) for start, stop in pairwise(starts) if start in sentences]

    def labels(self, level: str) -> list[str]:
        """`label` for a document, `label/0` for its first paragraph, `label/0/0` for a sentence."""
        labels = _distinct(self.document_labels)
        depth = ["document", "paragraph", "sentence"].index(level)
        for sizes in (self.document_sizes, self.paragraph_sizes)[:depth]:
            pairs = zip(labels, sizes, strict=True)
            labels = [f"{label}/{number}" for label, size in pairs for number in range(size)]
        return labels


def term_weights(passage: Passage, word_ids: np.ndarray, idf: np.ndarray) -> sparse.csr_array:
    """`[sentences, words]`, with an entry for each token; that of an unknown word is 0."""
    ids = word_ids.take(passage.tokens)
    entries = (np.where(ids < 0, 0, idf.take(ids)), np.maximum(ids, 0), passage.offsets)
    return sparse.csr_array(entries, shape=(len(passage.span), len(idf)))


def _sentence_counts(passage: Passage, word_ids: np.ndarray, words: int) -> np.ndarray:
    occurs = term_weights(passage, word_ids, np.ones(words, np.float32)).tocsc()
    occurs.sum_duplicates()
    occurs.eliminate_zeros()
    return np.diff(occurs.indptr)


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
