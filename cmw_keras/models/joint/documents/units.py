"""A joint model's sentences, paragraphs and documents: their labels, starts and vectors."""

from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace

import keras
import numpy as np

from cmw_keras import backend
from cmw_keras.corpus import Corpus, Passage
from cmw_keras.errors import InputError
from cmw_keras.layers.table import Table
from cmw_keras.models.assets import Assets
from cmw_keras.models.joint.documents.inference import Tables, Train, as_new_text, infer_units
from cmw_keras.models.joint.documents.layout import DocumentLayout
from cmw_keras.models.joint.documents.starts import TfidfStart
from cmw_keras.models.joint.documents.store import UnitStore
from cmw_keras.models.joint.settings import JointSettings


@dataclass(frozen=True)
class Units:
    """The parts of a model that its units need. It holds no state of its own.

    Attributes:
        started: The weight that is 1 once the units have their start vectors.
        start_words: The word vectors that they started from, with `tfidf_start`.
    """

    settings: JointSettings
    assets: Assets
    store: UnitStore
    words: Table
    started: keras.Variable | None
    start_words: keras.Variable | None
    threads: int

    @property
    def layout(self) -> DocumentLayout:
        return DocumentLayout(**self.assets.extra.outline)

    @property
    def are_started(self) -> bool:
        return self.started is not None and bool(backend.view(self.started))

    def first_rows(self, corpus: Corpus) -> dict[str, int] | None:
        """Where the corpus's units start in each table. None if the model has none for it."""
        return self.layout.first_rows(corpus) if self.settings.unit_levels else None

    def trained_level(self, level: str | None) -> str:
        """The level that a query names, or else the highest."""
        levels = self.settings.unit_levels
        level = level or (levels[-1] if levels else "document")
        if level not in levels:
            raise InputError(
                f"This model has no {level!r} vectors; above words it has "
                f"{', '.join(levels) or 'none'}. The joint presets have all three levels, and "
                "save_for_inference keeps them only with documents=True."
            )
        if not self.are_started:
            raise InputError(
                f"The {level} vectors are not trained yet. Fit the model on its own corpus for "
                f"more than its {self.settings.warmup_epochs} warm-up epochs."
            )
        return level

    def vectors(self, level: str, rows: slice = slice(None)) -> np.ndarray:
        """Some of a level's vectors, to be read only."""
        if level not in (levels := ["word", *self.settings.unit_levels]):
            raise InputError(f"This model has no {level!r} vectors. It has {', '.join(levels)}.")
        if level == "word":
            padded = backend.view(self.words.embeddings)[rows]
        else:
            padded = self.store.view(f"{level}.table", rows)
        return padded[:, : self.settings.dimension]

    def start(self, corpus: Corpus, held_out: range) -> None:
        """Gives the first vectors to the units of the corpus, apart from those held out."""
        assert self.started is not None
        if held_out:
            layout = self.layout.without_counts_of(corpus, held_out, self._word_ids(corpus))
            self.assets.extra.outline = layout.to_dict()
        if self.start_words is not None:
            self.start_words.assign(words := self.words.vectors())
            self.set_to_means(corpus, range(corpus.num_sentences - len(held_out)), words)
        self.note_training(corpus, held_out)
        self.started.assign(1.0)

    def note_training(self, corpus: Corpus, held_out: range) -> None:
        """Records that all units of the corpus but those held out are being trained."""
        count = min(len(held_out), len(self.untrained(corpus)))
        untrained = self.layout.untrained | {corpus.fingerprint: count}
        self.assets.extra.outline = replace(self.layout, untrained=untrained).to_dict()

    def untrained(self, corpus: Corpus) -> range:
        """The sentences that every `fit` has held out. Only their units may be set anew."""
        if not self.are_started:
            return range(corpus.num_sentences)
        count = self.layout.untrained.get(corpus.fingerprint, 0)
        return range(corpus.num_sentences - count, corpus.num_sentences)

    def set_to_means(self, corpus: Corpus, sentences: range, words: np.ndarray) -> None:
        """Sets the units of these sentences to the tf-idf means of these word vectors."""
        means = TfidfStart(self._word_ids(corpus), self.layout.idf(), words)
        means.write(self.store, corpus, sentences, self.first_rows(corpus) or {}, self.threads)

    def _infer(self, passages: Iterable[Passage], train: Train) -> Iterable[Tables]:
        start = None
        if self.start_words is not None:
            words = backend.view(self.start_words)
            start = TfidfStart(np.arange(len(words)), self.layout.idf(), words)
        return infer_units(passages, self.store, start, train)

    def infer_vectors(self, passages: Sequence[Passage], level: str, train: Train) -> np.ndarray:
        """The vector of each passage, which is one unit of the level."""
        vectors = np.zeros((len(passages), self.settings.dimension), np.float32)
        for vector, tables in zip(vectors, self._infer(passages, train), strict=True):
            vector[:] = tables[f"{level}.table"][0, : len(vector)]
        return vectors

    def documents_in(self, corpus: Corpus, sentences: range) -> list[range]:
        """The sentences of each of the corpus's documents that begins among these."""
        first = (self.first_rows(corpus) or {})["sentence"]
        spans = self.layout.document_spans(range(first + sentences.start, first + sentences.stop))
        return [range(span.start - first, span.stop - first) for span in spans]

    def infer_stored(self, corpus: Corpus, documents: list[range], train: Train) -> None:
        """Gives some of the model's documents the vectors that they would get as new texts."""
        word_ids, first_rows = self._word_ids(corpus), self.first_rows(corpus) or {}
        passages = (as_new_text(corpus.read(span), word_ids) for span in documents)
        with ExitStack() as stack:
            arrays = {
                level: stack.enter_context(self.store.editing(f"{level}.table"))
                for level in self.store.levels
            }
            for span, tables in zip(documents, self._infer(passages, train), strict=True):
                for level, array in arrays.items():
                    rows = corpus.units_of(span)[level]
                    first = first_rows[level] + rows.start
                    array[first : first + len(rows)] = tables[f"{level}.table"][: len(rows)]

    def _word_ids(self, corpus: Corpus) -> np.ndarray:
        return self.assets.vocabulary.corpus_ids(corpus, self.assets.text_settings.lowercase)
