"""Giving a joint model's sentences, paragraphs and documents their first vectors."""

from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

import keras
import numpy as np
from scipy import sparse

from cmw_keras.corpus import Corpus, Passage
from cmw_keras.models.joint.batches import spans_within
from cmw_keras.models.joint.packs import rows_of_units
from cmw_keras.models.joint.shards import Shard, shifted
from cmw_keras.models.joint.unit_store import Run, placed
from cmw_keras.models.joint.units import term_weights

if TYPE_CHECKING:
    from cmw_keras.models.joint.model import JointModel


def tfidf_runs(
    passages: Iterable[Passage],
    level: str,
    word_ids: np.ndarray,
    idf: np.ndarray,
    words: np.ndarray,
) -> Iterator[Run]:
    """Each unit's tf-idf weighted mean of its words' vectors, a passage at a time.

    A unit that goes on into the next passage comes again, with all its words so far.
    """
    last, carried = -1, (np.zeros(()), np.zeros(()))
    for passage in passages:
        rows = rows_of_units(passage)[level]
        weights = term_weights(passage, word_ids, idf)
        if level != "sentence":
            ones = np.ones(len(rows), np.float32)
            weights = sparse.csr_array((ones, (rows - rows[0], np.arange(len(rows))))) @ weights
        sums, totals = weights @ words, weights.sum(axis=1)
        if rows[0] == last:
            sums[0] += carried[0]
            totals[0] += carried[1]
        last, carried = rows[-1], (sums[-1], totals[-1])
        yield rows[0], sums / np.maximum(totals, 1e-6)[:, None]


def start_units(model: "JointModel", corpus: Corpus, sentences: range, words: np.ndarray) -> None:
    """Starts the corpus's last `sentences`, and the units above, from these word vectors."""
    if not model.settings.tfidf_start:
        return
    firsts, spans = model.first_rows(corpus) or {}, spans_within(corpus, sentences)
    weighting = _weighting(model, corpus)
    for level in model.settings.unit_levels:
        passages = (shifted(corpus.read(span), firsts) for span in spans)
        model.units.write(f"{level}.table", tfidf_runs(passages, level, *weighting, words))


def start_in_tables(model: "JointModel", corpus: Corpus, shard: Shard) -> None:
    """Starts the units of the shard in memory from the current words, and leaves those on disk."""
    if not model.settings.tfidf_start:
        return
    passages = [shard.local(corpus.read(span)) for span in shard.spans]
    words, weighting = model.stored("word"), _weighting(model, corpus)
    for level in model.settings.unit_levels:
        table = model.table(level).embeddings
        runs = tfidf_runs(passages, level, *weighting, words)
        table.assign(placed(runs, np.zeros(table.shape, np.float32)))


class StartUnits(keras.callbacks.Callback):
    """Starts the unit vectors when the warm-up ends, and the held-out ones during each scoring."""

    def __init__(self, corpus: Corpus, held_out: range) -> None:
        super().__init__()
        self._corpus, self._held_out = corpus, held_out
        self._kept: dict[str, Run] = {}  # what an earlier `fit` trained

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        model = self.model
        epochs = max(model.assets.epochs_trained, epoch)
        if not model.units_started and epochs >= model.settings.warmup_epochs:
            if model.settings.tfidf_start:
                model.start_units(self._corpus, range(self._corpus.num_sentences))
                model.start_words.assign(model.stored("word"))
            model.started.assign(1.0)

    def on_test_begin(self, logs: Any = None) -> None:
        model = self.model
        if self._held_out and model.settings.tfidf_start:
            firsts: Mapping[str, int] = model.first_rows(self._corpus)
            for level in model.settings.unit_levels:
                own, key = self._corpus.units_of(self._held_out)[level], f"{level}.table"
                rows = slice(firsts[level] + own.start, firsts[level] + own.stop)
                self._kept[key] = rows.start, model.units.read(key, rows)
            model.start_units(self._corpus, self._held_out)

    def on_test_end(self, logs: Any = None) -> None:
        while self._kept:
            key, run = self._kept.popitem()
            self.model.units.write(key, [run])


def _weighting(model: "JointModel", corpus: Corpus) -> tuple[np.ndarray, np.ndarray]:
    lowercase = model.assets.text_settings.lowercase
    return model.vocabulary.corpus_ids(corpus, lowercase), model.outline.idf()
