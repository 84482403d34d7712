"""Searching documents by their vectors and their keywords."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from cmw_keras.encoder import TextEncoder
from cmw_keras.errors import InputError, check_count, warn
from cmw_keras.files import PathLike, check_output
from cmw_keras.formats import migrations
from cmw_keras.search import index_file
from cmw_keras.search import labels as labelling
from cmw_keras.search.analysis import Analyzer
from cmw_keras.search.passages import Content, Passages, as_string, texts_of
from cmw_keras.search.vectors import cosines, unrounded
from cmw_keras.text import Tokenizer
from cmw_keras.text.given import Text
from cmw_keras.vectors.algebra import unit_rows
from cmw_keras.vectors.ranking import best

if TYPE_CHECKING:
    from cmw_keras.corpus import Corpus

MODES = ("hybrid", "vectors", "keywords")
KEYWORD_WEIGHT = 0.55  # BM25's part in a hybrid score. The cosine has the rest.


def check_mode(mode: object) -> None:
    if not isinstance(mode, str) or mode not in MODES:
        raise InputError(f"`mode` must be hybrid, vectors or keywords. Received: {mode!r}.")


class Index:
    """Documents' vectors and keywords, with the encoder that made them. Search is exact.

    Make one with `TextEncoder.index` or `Index.load`. It never changes, so threads and forked
    processes may share it, and it can be pickled. The constructor is for vectors that you have
    already. Such an index has no keywords, and so ranks by cosine.

    Args:
        encoder: Encodes the queries.
        vectors: The documents' vectors from that encoder, `[documents, dimension]`.
        labels: What a search returns for each document.

    Attributes:
        labels: One for each document.

    >>> encoder.index(["Oil rose.", "Wheat fell."], labels=["a", "b"]).search(["oil"], topn=1)
    [[('a', 0.65)]]
    """

    def __init__(self, encoder: TextEncoder, vectors: np.ndarray, labels: Sequence[Any]) -> None:
        if np.shape(vectors)[1:] != (encoder.dimension,):
            raise InputError(
                f"`vectors` must be [documents, {encoder.dimension}], as the encoder's are. "
                f"Received: {np.shape(vectors)}."
            )
        self.encoder, self.labels = encoder, labelling.labels_of(None, labels, len(vectors))
        self._passages = Passages(np.arange(len(vectors) + 1), unrounded(vectors), None)
        self._numbers_used = 0  # by documents that `without` has removed

    @classmethod
    def of(
        cls, encoder: TextEncoder, documents: Any, labels: Iterable[Any] | None, first: int = 0
    ) -> Self:
        """What `TextEncoder.index` gives. Documents without labels are numbered from `first`."""
        passages = Passages.of(texts_of(documents, "documents"), encoder)
        count = len(passages.offsets) - 1
        index = cls._from(encoder, labelling.labels_of(documents, labels, count, first), passages)
        index._warn_of_empty_documents()
        return index

    @classmethod
    def load(cls, path: PathLike, *, tokenizer: Tokenizer | None = None) -> Self:
        """Opens a saved index, without importing TensorFlow. Its arrays are mapped from the disk.

        Args:
            path: A file from `save` or `cmw-keras index`.
            tokenizer: The function that the encoder's corpus was built with, if any.

        Raises:
            InputError: The file is damaged, of another kind, or of a later version.
        """
        with index_file.read(path) as stored:
            encoder = TextEncoder(stored.export.with_tokenizer(tokenizer))
            passages, labels = Passages.from_arrays(stored.passages), stored.labels
            sizes = len(passages.offsets) - 1, passages.vectors.shape[1]
            if sizes != (len(labels), encoder.dimension):
                raise ValueError("The labels or the encoder do not fit the vectors.")
        return cls._from(encoder, labelling.from_json(labels), passages, stored.numbers_used)

    def save(self, path: PathLike, *, overwrite: bool = False) -> None:
        """Writes one file, whole or not at all. It holds the encoder, and no pickle.

        Args:
            path: Where to write. An earlier index there is replaced, even if it is in use.
            overwrite: Whether to replace a file that is not an index.
        """
        target, export = check_output(path, "index", overwrite=overwrite), self.encoder.export
        if export.is_sparse:
            raise InputError(f"{export.name} has sparse vectors, which an index file cannot hold.")
        labels, arrays = labelling.to_json(self.labels), self._passages.arrays()
        index_file.write(target, index_file.Contents(export, labels, self._numbers_used, arrays))

    def search(
        self,
        queries: Iterable[Text],
        topn: int = 10,
        *,
        where: Iterable[Any] | None = None,
        mode: str = "hybrid",
    ) -> list[list[tuple[Any, float]]]:
        """For each query, the labels and scores of its best documents, best first.

        A long document has the score of its best passage. An empty query finds nothing, and an
        empty document is never found.

        Args:
            queries: A list of texts, each a string or a list of tokens.
            topn: The most documents to return for each.
            where: A set of labels. Only those documents are ranked, and their scores do not change.
            mode: "hybrid" and "keywords" give scores up to 1, and only documents that score above
                0. For "keywords", those have one of the query's words. "vectors" gives cosines.
        """
        check_count("topn", topn)
        check_mode(mode)
        if not self._passages.keywords:
            if mode == "keywords":
                raise self._no_keywords()
            mode = "vectors"
        allowed = None if where is None else self._allowed(labelling.chosen(where, "where"))
        floor, found = -np.inf if mode == "vectors" else 0, []
        for scores in self._document_scores(queries, mode):
            rows = np.flatnonzero(scores > floor)
            if allowed is not None:
                rows = rows[allowed[rows]]
            rows = rows[best(scores[rows], topn)].tolist()
            found.append([(self.labels[row], float(scores[row])) for row in rows])
        return found

    def scores(self, queries: Iterable[Text]) -> np.ndarray:
        """Every cosine, `[queries, documents]`, such as to add to another ranker's scores.

        Args:
            queries: A list of texts, each a string or a list of tokens.
        """
        rows = list(self._document_scores(queries, "vectors"))
        return np.nan_to_num(np.array(rows, np.float32).reshape(len(rows), len(self)), neginf=0)

    def extended(
        self, documents: "Iterable[Text] | Corpus", *, labels: Iterable[Any] | None = None
    ) -> Self:
        """A new index that also has these documents. Only they are encoded.

        Args:
            documents: As for `TextEncoder.index`.
            labels: As there, except that numbers go on after all that the index has ever had. None
                may be in the index already: to replace a document, call `without` first.
        """
        if not self._passages.keywords:
            raise self._no_keywords()
        added = self.of(self.encoder, documents, labels, self._next_number())
        if (repeated := labelling.among(added.labels, self.labels)).any():
            raise InputError(
                f"The index already has {repeated.sum():,} of these labels, such as "
                f"{added.labels[repeated.argmax()]!r}. Give other `labels`, or to replace those "
                "documents, call index.without(labels) first."
            )
        passages = self._passages.followed_by(added._passages)
        return self._from(self.encoder, self.labels + added.labels, passages, self._numbers_used)

    def without(self, labels: Iterable[Any]) -> Self:
        """A new index that lacks these documents. The encoder keeps what it learned from them.

        Args:
            labels: A list or set of labels, all of which the index has.
        """
        labels = labelling.chosen(labels, "labels")
        if not (known := labelling.among(labels, self.labels)).all():
            raise InputError(
                f"The index has no label {labels[known.argmin()]!r}. Its own begin "
                f"{self.labels[:3]}."
            )
        kept = ~labelling.among(self.labels, labels)
        others = [self.labels[row] for row in np.flatnonzero(kept).tolist()]
        return self._from(self.encoder, others, self._passages.only(kept), self._next_number())

    @cached_property
    def vectors(self) -> np.ndarray:
        """float32 `[documents, dimension]`, read-only, each of length 1 or else zero.

        A long document's is the mean of its passages'. They are made when first asked for.
        """
        table = self._passages.vectors
        vectors = table.values if table.values.dtype == np.float32 else np.asarray(table)
        if len(vectors) > len(self):
            vectors = unit_rows(self._passages.by_document(np.add, vectors))
        vectors.flags.writeable = False
        return vectors

    def __len__(self) -> int:
        return len(self.labels)

    def __repr__(self) -> str:
        return f"<Index of {len(self):,} documents, {self.encoder.dimension:,} dimensions>"

    def __getstate__(self) -> dict[str, Any]:
        return {
            "format_version": migrations.INDEX_VERSION,
            "encoder": self.encoder,
            "labels": self.labels,
            "numbers_used": self._numbers_used,
            "arrays": self._passages.arrays(),
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = migrations.index_state(state)
        self.encoder, self.labels = state["encoder"], state["labels"]
        self._numbers_used = state["numbers_used"]
        self._passages = Passages.from_arrays(state["arrays"])

    @classmethod
    def _from(
        cls, encoder: TextEncoder, labels: list[Any], passages: Passages, numbers_used: int = 0
    ) -> Self:
        index = cls.__new__(cls)
        index.encoder, index.labels = encoder, labels
        index._passages, index._numbers_used = passages, numbers_used
        return index

    def _next_number(self) -> int:
        return max(self._numbers_used, labelling.next_number(self.labels))

    def _document_scores(self, queries: Iterable[Text], mode: str) -> Iterator[np.ndarray]:
        """`[documents]` for each query."""
        for scores in self._passage_scores(list(texts_of(queries, "queries")), mode):
            yield self._passages.by_document(np.maximum, scores)

    def _passage_scores(self, texts: list[Content], mode: str) -> Iterator[np.ndarray]:
        """`[passages]` for each query. In "vectors", minus infinity where either has no vector."""
        table, keywords = self._passages.vectors, self._passages.keywords
        if mode == "vectors" or not keywords:
            vectors, has_vector = self.encoder.encode(texts), table.scales[:, 0] > 0
            for vector, row in zip(vectors, cosines(vectors, table), strict=True):
                yield np.where(has_vector & vector.any(), row, -np.inf)
            return
        analyzer = Analyzer(self.encoder.text_settings.language)
        matches = (keywords.scores(as_string(text), analyzer) for text in texts)
        if mode == "keywords":
            yield from matches
            return
        rows = cosines(self.encoder.encode_quietly(texts), table)
        for match, row in zip(matches, rows, strict=True):
            yield KEYWORD_WEIGHT * match + (1 - KEYWORD_WEIGHT) * row

    def _allowed(self, labels: list[Any]) -> np.ndarray:
        allowed = labelling.among(self.labels, labels)
        if labels and not allowed.any():
            warn(
                f"`where` has none of the index's labels. It begins {labels[:3]}, and they begin "
                f"{self.labels[:3]}."
            )
        return allowed

    def _warn_of_empty_documents(self) -> None:
        passages = self._passages
        assert passages.keywords
        filled = (passages.vectors.scales[:, 0] > 0) | (passages.keywords.lengths > 0)
        empty = np.flatnonzero(~passages.by_document(np.logical_or, filled))
        if len(empty):
            warn(
                f"{len(empty):,} of {len(self):,} documents have no words, so no search finds "
                f"them. Their labels begin {[self.labels[row] for row in empty[:5]]}."
            )

    def _no_keywords(self) -> InputError:
        return InputError(
            "This index was made from vectors alone, or pickled by an earlier release, so it has "
            "no keywords. Build it again with encoder.index(documents)."
        )
