"""`cmw_text`: a text is the sum of its terms, trained so that a span picks out its own passage."""

import time
from collections.abc import Mapping
from typing import Any, Self

import keras
import numpy as np
from keras import ops

from cmw_keras import backend
from cmw_keras.corpus import Corpus, Vocabulary
from cmw_keras.corpus.advice import check_many_documents
from cmw_keras.corpus.given import Texts
from cmw_keras.display import note
from cmw_keras.embeddings.export import Export
from cmw_keras.embeddings.terms import Terms
from cmw_keras.errors import InputError
from cmw_keras.layers.precision import full_precision
from cmw_keras.layers.term_table import TermTable
from cmw_keras.models import extension
from cmw_keras.models.assets import Assets, FamilyAssets, Sizes
from cmw_keras.models.base import CorpusModel
from cmw_keras.models.cmw_text import export, kernel, start
from cmw_keras.models.cmw_text.batches import TextBatches
from cmw_keras.models.cmw_text.graph import build_graph
from cmw_keras.models.cmw_text.settings import CMWTextSettings
from cmw_keras.models.cmw_text.teacher import Teacher
from cmw_keras.models.joint.batches.buffers import sentences_kept
from cmw_keras.models.losses import PartLosses
from cmw_keras.training.checkpoint import Checkpoint
from cmw_keras.training.state import TrainingState

MOST_EPOCHS, LEAST_EPOCHS = 30, 3
ENOUGH_TOKENS = 300_000_000  # over all the epochs


@keras.saving.register_keras_serializable(package="cmw_keras")
class CMWText(CorpusModel):
    """Sentence and document vectors. No text has a row of its own, so new ones need no inference.

    Example:
        model = ck.create_model("cmw_text", corpus)
        model.fit(corpus)
        model.text_encoder().encode(["Oil prices rose."])  # [1, 1024]
    """

    settings_class = CMWTextSettings

    @full_precision()
    def __init__(self, settings: CMWTextSettings, sizes: Sizes, *, name: str | None = None) -> None:
        losses = PartLosses({"contrastive": 1.0}, summed=True)
        super().__init__(build_graph(settings, sizes), settings, sizes, losses, name=name)
        self._teacher: Teacher | None = None  # until the first `fit` has used it

    @classmethod
    def from_corpus(
        cls,
        corpus: Corpus,
        settings: CMWTextSettings,
        *,
        name: str | None = None,
        teacher: Any = None,
    ) -> Self:
        check_many_documents(corpus, name)
        least, most = settings.min_count, settings.max_words
        vocabulary = Vocabulary.from_corpus(corpus, min_count=least, max_size=most)
        counts = zip(corpus.words, corpus.counts.tolist(), strict=True)
        extra = FamilyAssets(pieces=start.common_prefixes(counts, settings.prefixes, least)[:most])
        if teacher is not None:
            teacher = Teacher(teacher, vocabulary.words)
            settings, extra.given_vectors = settings.for_teacher(teacher.dimension), teacher.digest
        assets = Assets(vocabulary, corpus.text_settings, extra)
        model = cls.untrained(settings.for_corpus(corpus.num_tokens), assets, name)
        model._teacher = teacher
        return model

    @classmethod
    def untrained(cls, settings: CMWTextSettings, assets: Assets, name: str | None) -> Self:
        sizes = Sizes(word=len(assets.vocabulary), pieces=len(assets.extra.pieces))
        model = cls(settings, sizes, name=name)
        model.assets = assets
        return model

    def extended(self, corpus: Texts, *, min_count: int | None = None) -> Self:
        """A copy that also has this corpus's words, prefixes and counts, ready to `fit` on it.

        Args:
            corpus: The new text. It is read in the model's own casing and phrases.
            min_count: The uses that a new word needs. By default, as when the model was created.
        """
        settings, terms = self.settings, self.terms()
        min_count = extension.checked_min_count(min_count, settings.min_count)
        corpus = self.read(corpus, "corpus")
        counts = extension.word_counts(corpus, self.assets.text_settings.punctuation)
        vocabulary, prefixes = start.more_terms(
            self.vocabulary, terms, counts, min_count, settings.max_words
        )
        assets = self.assets.copy(vocabulary)
        assets.extra.pieces = prefixes
        larger = self.untrained(settings, assets, self.name)
        larger._teacher = self._teacher

        # The prefixes' rows follow the words', so they move.
        moved = np.arange(len(terms))
        moved[len(terms.words) :] += len(vocabulary) - len(terms.words)
        for source, target in extension.compile_like(self, larger):
            values = np.array(ops.convert_to_numpy(target))
            by_term = source.ndim and source.name != "variances"
            values[moved if by_term else ...] = ops.convert_to_numpy(source)
            target.assign(values)
        if larger.started:
            start.fold_in(larger.table, larger.terms(), settings, corpus, self.is_taught)
        return larger

    @property
    def table(self) -> TermTable:
        return self.get_layer("term_table")

    @property
    def recommended_epochs(self) -> int:
        """From 3 to 30: enough to train on about 300 million tokens."""
        epochs = round(ENOUGH_TOKENS / self.vocabulary.counts.sum())
        return max(LEAST_EPOCHS, min(epochs, MOST_EPOCHS))

    def terms(self) -> Terms:
        return Terms(self.vocabulary.words, self.assets.extra.pieces, self.settings.prefixes)

    @staticmethod
    def other_rows(extra: Mapping[str, Any]) -> dict[str, Any]:
        return {"prefixes": extra.get("pieces", [])}

    def draft_export(self) -> Export:
        return export.draft(self.name, self.assets, self.settings, self.table)

    @property
    def started(self) -> bool:
        """Whether a `fit` has counted the terms, and given them their rows from LSA."""
        return bool(ops.convert_to_numpy(self.table.passages))

    @property
    def is_taught(self) -> bool:
        """Whether it was created with a `teacher`."""
        return bool(self.assets.extra.given_vectors)

    # Training

    def before_fit(
        self, corpus: Corpus, held_out: float, verbose: int | str, checkpoint: Checkpoint | None
    ) -> None:
        stages = self.during_fit.stages = self.during_fit.stages or {}
        if self.started:
            return
        if self.is_taught and not self._teacher:
            raise InputError(
                "This model was saved or copied before its first `fit`, without its `teacher`, "
                "which no file holds. Create it again."
            )
        began, sentences = time.monotonic(), range(sentences_kept(corpus, held_out))
        facts = start.start(
            self.table, self.terms(), self.settings, corpus, sentences, self._teacher, bool(verbose)
        )
        self._teacher = None
        stages["start"] = facts | {"seconds": time.monotonic() - began}
        if verbose:
            note("LSA - {passages:,} passages - {explained:.0%} of the variance".format(**facts))
        if checkpoint:
            checkpoint.save()

    def make_optimizer(self, **options: Any) -> keras.optimizers.Optimizer:
        if self.settings.optimizer == "adagrad":
            options["rowwise"] = True
        return super().make_optimizer(**options)

    def make_batches(
        self, corpus: Corpus, validation_split: float, *, training: bool
    ) -> tuple[TextBatches, TextBatches | None]:
        terms, kept = self.terms(), sentences_kept(corpus, validation_split)
        weights = start.term_weights(self.table, terms, self.settings)
        shared = start.known_rows(terms, corpus), weights, backend.replicas(self)
        parts = range(kept), range(kept, corpus.num_sentences)
        batches, *held_out = (TextBatches(corpus, p, self.settings, *shared) for p in parts if p)
        return batches, next(iter(held_out), None)

    def why_no_kernel(self) -> str | None:
        return kernel.why_not(self, self.table)

    def kernel_trainer(
        self, batches: TextBatches, state: TrainingState
    ) -> kernel.TextKernelTrainer:
        return kernel.TextKernelTrainer(self, self.table, batches)
