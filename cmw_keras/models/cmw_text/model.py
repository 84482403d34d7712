"""`cmw_text`: a text is the sum of its terms, trained so that a span picks out its own passage."""

import time
from collections.abc import Mapping
from typing import Any, Self

import keras
import numpy as np
from keras import ops

from cmw_keras import backend
from cmw_keras.corpus import Corpus, Vocabulary
from cmw_keras.display import note
from cmw_keras.embeddings.terms import Terms, idf
from cmw_keras.layers.contrastive import ContrastiveLoss
from cmw_keras.layers.precision import full_precision
from cmw_keras.layers.term_table import TermTable
from cmw_keras.models.archive import Assets
from cmw_keras.models.base import CorpusModel
from cmw_keras.models.cmw_text import extension, start
from cmw_keras.models.cmw_text.batches import INPUTS, TextBatches
from cmw_keras.models.cmw_text.kernel import TextKernelTrainer
from cmw_keras.models.cmw_text.settings import CMWTextSettings
from cmw_keras.models.joint.batches.buffers import sentences_kept
from cmw_keras.models.kernel_support import why_no_kernel
from cmw_keras.models.records import Extra
from cmw_keras.training import optimizers
from cmw_keras.training.checkpoint import Checkpoint
from cmw_keras.training.feed import Batches, GraphTrainer
from cmw_keras.training.loop import Trainer
from cmw_keras.training.state import TrainingState

MOST_EPOCHS, LEAST_EPOCHS = 30, 3
ENOUGH_TOKENS = 300_000_000  # over all the epochs
NOISE = 0.01  # The length of a new row. Trained ones have about 1.
RANDOM_START = 0.3


@keras.saving.register_keras_serializable(package="cmw_keras")
class CMWText(CorpusModel):
    """Sentence and document vectors. No text has a row of its own, so new ones need no inference.

    Example:
        model = ck.create_model("cmw_text", corpus)
        model.fit(corpus, epochs=model.recommended_epochs)
        model.text_encoder().encode(["Oil prices rose."])  # [1, 1024]
    """

    settings_class = CMWTextSettings

    @full_precision()
    def __init__(
        self, settings: CMWTextSettings, sizes: Mapping[str, int], *, name: str | None = None
    ) -> None:
        length = RANDOM_START if settings.start == "random" else NOISE
        limit = length * (3 / settings.widths.learned) ** 0.5
        table = TermTable(
            sizes["word"] + sizes.get("pieces", 0),
            settings.widths.learned,
            2 * settings.batch_size,
            topic_dimension=settings.widths.topics,
            initializer=keras.initializers.RandomUniform(-limit, limit, settings.seed),
            name="term_table",
        )
        assert settings.temperature, "`from_corpus` chooses it."
        contrast = ContrastiveLoss(settings.temperature, name="contrast")

        inputs = {key: keras.Input((None,), dtype=kind, name=key) for key, kind in INPUTS.items()}
        loss, count = contrast(table(*inputs.values()))
        super().__init__(
            inputs=inputs,
            outputs={"contrastive_loss": loss, "contrastive_count": count},
            settings=settings,
            sizes=sizes,
            part_weights={"contrastive": 1.0},
            summed=True,
            name=name,
        )

    @classmethod
    def from_corpus(
        cls, corpus: Corpus, settings: CMWTextSettings, *, name: str | None = None
    ) -> Self:
        settings = settings.for_corpus(corpus.num_tokens)
        least, most = settings.min_count, settings.max_words
        vocabulary = Vocabulary.from_corpus(corpus, min_count=least, max_size=most)
        counts = zip(corpus.words, corpus.counts.tolist(), strict=True)
        extra = Extra(pieces=start.common_prefixes(counts, settings.prefixes, least)[:most])
        return cls.untrained(settings, Assets(vocabulary, corpus.text_settings, extra), name)

    @classmethod
    def untrained(cls, settings: CMWTextSettings, assets: Assets, name: str | None) -> Self:
        sizes = {"word": len(assets.vocabulary), "pieces": len(assets.extra.pieces or [])}
        model = cls(settings, sizes, name=name)
        model.assets = assets
        return model

    def extended(self, corpus: Corpus, *, min_count: int | None = None) -> Self:
        """A copy that also has this corpus's words, prefixes and counts, ready to `fit` on it.

        Args:
            corpus: The new text. It is read in the model's own casing and phrases.
            min_count: The uses that a new word needs. By default, as when the model was created.
        """
        return extension.extended(self, corpus, min_count)

    @property
    def table(self) -> TermTable:
        return self.get_layer("term_table")

    @property
    def recommended_epochs(self) -> int:
        """From 3 to 30: enough to train on about 300 million tokens."""
        epochs = round(ENOUGH_TOKENS / self.vocabulary.counts.sum())
        return max(LEAST_EPOCHS, min(epochs, MOST_EPOCHS))

    def terms(self) -> Terms:
        return Terms(self.vocabulary.words, self.assets.extra.pieces or [], self.settings.prefixes)

    def term_weights(self, terms: Terms) -> np.ndarray:
        counts, passages = map(
            ops.convert_to_numpy, (self.table.passage_counts, self.table.passages)
        )
        return terms.factors() * idf(counts, float(passages)) ** self.settings.idf_power

    @property
    def started(self) -> bool:
        """Whether a `fit` has counted the terms, and given them their rows from LSA."""
        return bool(ops.convert_to_numpy(self.table.passages))

    # Training

    def before_fit(self, corpus: Corpus, verbose: int | str, checkpoint: Checkpoint | None) -> None:
        stages = self.assets.during_fit.stages = self.assets.during_fit.stages or {}
        if self.started:
            return
        began, facts = time.monotonic(), start.start(self, corpus)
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
        shared = start.known_rows(terms, corpus), self.term_weights(terms), backend.replicas(self)
        parts = range(kept), range(kept, corpus.num_sentences)
        batches, *held_out = (TextBatches(corpus, p, self.settings, *shared) for p in parts if p)
        return batches, next(iter(held_out), None)

    def make_trainer(
        self, corpus: Corpus, validation_split: float, run: TrainingState, *, limited: bool
    ) -> tuple[Trainer, Batches | None]:
        if self.execution.fused is True:
            self.check_fusable()
        batches, held_out = self.make_batches(corpus, validation_split, training=True)
        return (TextKernelTrainer if self.fused else GraphTrainer)(self, batches), held_out

    def why_not_fused(self) -> str | None:
        if not (type(self.optimizer) is optimizers.Adagrad and self.optimizer.rowwise):
            return f"it has Adagrad(rowwise=True), not this {type(self.optimizer).__name__}"
        return why_no_kernel(self, [self.table.embeddings])
