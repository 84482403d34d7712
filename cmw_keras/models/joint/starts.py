"""Giving a joint model's sentences, paragraphs and documents their first vectors."""

from typing import TYPE_CHECKING, Any

import keras
import numpy as np

from cmw_keras.corpus import Corpus
from cmw_keras.models.joint.batches import spans_within
from cmw_keras.models.joint.packs import unit_rows
from cmw_keras.models.joint.units import tfidf_averages

if TYPE_CHECKING:
    from cmw_keras.models.joint.model import JointModel


def start_units(model: "JointModel", corpus: Corpus, sentences: range, words: np.ndarray) -> None:
    """Starts the corpus's last `sentences`, and the units above, from these word vectors."""
    if not model.settings.tfidf_start:
        return
    averages = tfidf_averages(
        map(corpus.read, spans_within(corpus, sentences)),
        model.vocabulary.corpus_ids(corpus, model.assets.text_settings.lowercase),
        model.outline.idf(),
        words,
        {level: getattr(corpus, f"num_{level}s") for level in model.settings.unit_levels},
    )
    for level, rows in _rows(model, corpus, sentences).items():
        _assign(model, level, rows, averages[level][rows.start - rows.stop :])


class StartUnits(keras.callbacks.Callback):
    """Starts the unit vectors when the warm-up ends, and the held-out ones during each scoring."""

    def __init__(self, corpus: Corpus, held_out: range) -> None:
        super().__init__()
        self._corpus, self._held_out = corpus, held_out
        self._kept: list[tuple[str, slice, np.ndarray]] = []  # what an earlier `fit` trained

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        model = self.model
        epochs = max(model.assets.epochs_trained, epoch)
        if not model.units_started and epochs >= model.settings.warmup_epochs:
            if model.settings.tfidf_start:
                model.start_units(self._corpus, range(self._corpus.num_sentences))
                model.start_words.assign(model.stored("word"))
            model.started.assign(1.0)

    def on_test_begin(self, logs: Any = None) -> None:
        if self._held_out and self.model.settings.tfidf_start:
            for level, rows in _rows(self.model, self._corpus, self._held_out).items():
                self._kept.append((level, rows, self.model.stored(level)[rows].copy()))
            self.model.start_units(self._corpus, self._held_out)

    def on_test_end(self, logs: Any = None) -> None:
        while self._kept:
            _assign(self.model, *self._kept.pop())


def _rows(model: "JointModel", corpus: Corpus, sentences: range) -> dict[str, slice]:
    """In each table, the rows from these sentences to the end of the corpus."""
    firsts, within = model.first_rows(corpus) or {}, unit_rows(corpus.read(sentences[:1]))
    return {
        level: slice(
            firsts[level] + within[level][0], firsts[level] + getattr(corpus, f"num_{level}s")
        )
        for level in model.settings.unit_levels
    }


def _assign(model: "JointModel", level: str, rows: slice, vectors: np.ndarray) -> None:
    if len(vectors) < model.sizes[level]:
        stored = model.stored(level)
        vectors = np.concatenate([stored[: rows.start], vectors, stored[rows.stop :]])
    model.table(level).embeddings.assign(vectors)
