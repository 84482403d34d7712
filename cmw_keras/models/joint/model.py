"""Wang et al.'s joint model, and word2vec and paragraph vectors as its special cases."""

import dataclasses
import math
from collections.abc import Mapping
from typing import Any, Self

import keras
import numpy as np

from cmw_keras import backend
from cmw_keras.corpus import Corpus, Vocabulary
from cmw_keras.errors import InputError, warn
from cmw_keras.files import PathLike
from cmw_keras.layers.contexts import Context
from cmw_keras.layers.precision import full_precision
from cmw_keras.models.archive import Assets
from cmw_keras.models.joint import extension, gradient_scales
from cmw_keras.models.joint.batches.buffers import Buffers, sentences_kept
from cmw_keras.models.joint.batches.graph import GraphBatches
from cmw_keras.models.joint.batches.minibatches import MinibatchMaker, groups_per_block
from cmw_keras.models.joint.documents.callbacks import Paging, StartUnits
from cmw_keras.models.joint.documents.graph_inference import GraphInference
from cmw_keras.models.joint.documents.kernel_inference import KernelInference
from cmw_keras.models.joint.documents.outline import DocumentLayout
from cmw_keras.models.joint.documents.starts import TfidfStart
from cmw_keras.models.joint.documents.store import ShardedStore, UnitStore, rows_in_memory
from cmw_keras.models.joint.fused import support
from cmw_keras.models.joint.fused.trainer import KernelTrainer
from cmw_keras.models.joint.graph import build_graph, row_width, unit_tables
from cmw_keras.models.joint.queries import JointQueries
from cmw_keras.models.joint.settings import JointSettings
from cmw_keras.models.joint.steps import StepPlan, plan_steps
from cmw_keras.models.joint.targets import Targets
from cmw_keras.models.records import Sizes
from cmw_keras.training import optimizers
from cmw_keras.training.feed import GraphTrainer
from cmw_keras.training.loop import Trainer
from cmw_keras.training.state import TrainingState

LARGE_UNIT_BYTES = 1 << 30
DIVERGED_LOSS = 10  # times that of an untrained model


@keras.saving.register_keras_serializable(package="cmw_keras")
class JointModel(JointQueries):
    """Predicts each word, sentence and paragraph from its parent and its siblings.

    Example:
        model = ck.create_model("skipgram_joint", corpus)
        model.fit(corpus, epochs=5)
        model.word_vectors().matrix          # [words, 300]
        model.unit_vectors("document").matrix  # [documents, 300]
    """

    settings_class = JointSettings

    @full_precision()
    def __init__(
        self, settings: JointSettings, sizes: Mapping[str, int], *, name: str | None = None
    ) -> None:
        inputs, outputs = build_graph(settings, sizes, self.own_layers(settings, sizes))
        super().__init__(
            inputs=inputs,
            outputs=outputs,
            settings=settings,
            sizes=sizes,
            part_weights=dict.fromkeys(settings.levels, settings.upper_weight) | {"word": 1.0},
            summed=True,
            minibatches_per_step=1,
            name=name,
        )
        self.units = (ShardedStore if self.unit_slots else UnitStore)(
            unit_tables(settings, self.get_layer),
            self.sizes,
            lambda: self.optimizer.variables if self.compiled else [],
        )
        self._graph_inference = GraphInference(self._small_copy)
        self._kernel_inference = KernelInference()
        if settings.unit_levels and settings.tfidf_start:
            # The word vectors that the units started from. New text must start from them too.
            shape = (sizes["word"], row_width(settings))
            self.start_words = self.add_weight(shape, "zeros", trainable=False, name="start_words")
        if settings.unit_levels:
            # A weight, so that `load_weights` restores it along with the vectors.
            self.started = self.add_weight((), "zeros", trainable=False, name="units_started")

    @staticmethod
    def own_layers(settings: Any, sizes: Mapping[str, int]) -> list[keras.Layer]:
        """Layers that a subclass puts in the place of the usual ones."""
        return []

    @classmethod
    def from_corpus(
        cls, corpus: Corpus, settings: JointSettings, *, name: str | None = None
    ) -> Self:
        if unused := settings.without_effect():
            warn(f"These options do nothing in this model: {unused}.")
        vocabulary = Vocabulary.from_corpus(corpus, min_count=settings.min_count)
        kept = Targets(vocabulary.counts, settings).kept
        if settings.subsample and kept.sum() < min(
            2 * corpus.num_sentences, vocabulary.counts.sum() / 4
        ):
            warn(
                f"Subsampling keeps only {kept.sum() / corpus.num_sentences:.1f} words a sentence, "
                "so there is little to learn from. For so small a corpus, pass subsample=0."
            )
        assets = Assets(vocabulary, corpus.text_settings)
        if settings.unit_levels:
            assets.extra.outline = DocumentLayout.of(corpus, vocabulary).to_dict()
        sizes = Sizes(word_blocks=plan_steps(settings, kept).blocks)
        return cls.untrained(corpus, settings, assets, sizes, name)

    @classmethod
    def untrained(
        cls, corpus: Corpus, settings: Any, assets: Assets, sizes: Sizes, name: str | None
    ) -> Self:
        """A model with a row for each word and unit of `assets`, of which `corpus` is the last."""
        sizes = sizes | {"word": len(assets.vocabulary)}
        if settings.unit_levels:
            units = DocumentLayout(**assets.extra.outline).sizes()
            slots = rows_in_memory(settings, units, row_width(settings))
            sizes |= {level: units[level] for level in settings.unit_levels}
            sizes |= {f"{level}_slots": rows for level, rows in slots.items()}
        model = cls(settings, sizes, name=name)
        model.assets = assets
        model.keep_bags(corpus)
        random = np.random.default_rng([settings.seed, 2])
        start = random.random((sizes.word, settings.dimension), np.float32)
        bound = settings.initial_norm * math.sqrt(3 / settings.dimension)
        model.set_word_vectors((2 * start - 1) * bound)
        model.make_targets().prepare(model.get_layer("word_output"))
        model.scale_gradients()
        return model

    def extended(self, corpus: Corpus, *, min_count: int | None = None) -> Self:
        """A compiled copy that also has the new words and units of `corpus`, ready to `fit` on it.

        Old words and units keep their rows, their vectors and their optimizer state.

        Args:
            corpus: The new text. It is read in the model's own casing and phrases.
            min_count: The uses that a new word needs. By default, as when the model was created.
        """
        self._check_trainable()
        return extension.extended(self, corpus, min_count)

    def for_inference(self) -> Self:
        small = self.resized({"inference_only": 1} | {f"{own}_slots": 1 for own in self.unit_slots})
        if self.unit_slots:
            small.units.copy_from(self.units)
        return small

    def _check_trainable(self) -> None:
        if self.sizes.inference_only:
            raise InputError(
                "This model came from save_for_inference, which leaves out what training and its "
                "losses need. Load a file from model.save()."
            )

    # Training

    def compile(self, optimizer: Any = None, **kwargs: Any) -> None:
        before = self.optimizer if self.compiled else None
        super().compile(optimizer, **kwargs)
        if before is not None and before is not self.optimizer:
            self.units.forget_optimizer()

    def why_not_fused(self) -> str | None:
        return support.why_not(self)

    def make_trainer(
        self, corpus: Corpus, validation_split: float, run: TrainingState, *, limited: bool
    ) -> tuple[Trainer, GraphBatches | None]:
        if self.execution.fused is True:
            self.check_fusable()
        word_ids, targets = self._words_of(corpus, training=True)
        kept, held_out = self._buffers(corpus, validation_split, training=True)
        scored = self._graph_batches(held_out, word_ids, targets, False) if held_out else None
        plan = self.plan_steps()
        # A run that began on the graph ends there, so that resuming it is exact.
        if self.fused and (run.path != "graph" or self.execution.fused is True):
            tables = self._word_tables() | self.units.tables()
            trainer = KernelTrainer(
                self, tables, kept, targets, word_ids, plan, graph_batches=limited
            )
            return trainer, scored
        optimizer = backend.inner_optimizer(self)
        is_sgd = isinstance(optimizer, optimizers.SGD | keras.optimizers.SGD)
        self.scale_gradients(float(optimizer.learning_rate) if is_sgd else 0.0)
        batches = self._graph_batches(kept, word_ids, targets, training=True)
        return GraphTrainer(self, batches, warmup_steps=plan.warmup_steps(optimizer)), scored

    def make_batches(
        self, corpus: Corpus, validation_split: float, *, training: bool
    ) -> tuple[GraphBatches, GraphBatches | None]:
        word_ids, targets = self._words_of(corpus, training)
        kept, held_out = self._buffers(corpus, validation_split, training)
        return (
            self._graph_batches(kept, word_ids, targets, training),
            self._graph_batches(held_out, word_ids, targets, False) if held_out else None,
        )

    def _words_of(self, corpus: Corpus, training: bool) -> tuple[np.ndarray, Targets]:
        """The row of each of the corpus's words, and how to subsample and draw them."""
        self._check_trainable()
        word_ids, targets = self._word_ids(corpus), self.make_targets()
        if (word_ids < 0).all():
            raise InputError("The corpus has none of the model's words. Is it lower-cased alike?")
        if self.settings.unit_levels and not self.first_rows(corpus):
            warn(
                "The model's unit vectors belong to another corpus, so on this one only words are "
                f"{'trained' if training else 'scored'}, with no parent. Its upper losses are 0. "
                "To add its words and units, use model.extended(corpus)."
            )
        if self.assets.extra.extended:  # Else words of the old text are only ever negatives.
            known = word_ids >= 0
            counts = np.bincount(word_ids[known], corpus.counts[known], len(self.vocabulary))
            targets = targets.with_noise_from(counts)
        return word_ids, targets

    def _word_ids(self, corpus: Corpus) -> np.ndarray:
        return self.vocabulary.corpus_ids(corpus, self.assets.text_settings.lowercase)

    def _buffers(
        self, corpus: Corpus, validation_split: float, training: bool
    ) -> tuple[Buffers, Buffers | None]:
        def buffers(sentences: range, training: bool) -> Buffers:
            return Buffers(
                corpus,
                sentences,
                first_rows=self.first_rows(corpus),
                slots=self.unit_slots,
                units_from=self.settings.warmup_epochs * (training and not self.units_started),
                seed=self.settings.seed,
            )

        kept = sentences_kept(corpus, validation_split)
        held_out = range(kept, corpus.num_sentences)
        return buffers(range(kept), training), buffers(held_out, False) if held_out else None

    def _graph_batches(
        self, buffers: Buffers, word_ids: np.ndarray, targets: Targets, training: bool
    ) -> GraphBatches:
        corpus = buffers.corpus
        nodes = {
            "word": corpus.counts @ np.where(word_ids < 0, 0, targets.keep[word_ids]),
            "sentence": corpus.num_sentences,
            "paragraph": corpus.num_paragraphs,
            "document": corpus.num_documents,
        }
        maker = MinibatchMaker(
            self.settings,
            self.contexts(),
            targets,
            word_ids,
            groups=groups_per_block(self.settings, nodes),
            noise_rows=self.sizes,
        )
        return GraphBatches(buffers, maker, self.plan_steps(), training=training)

    def plan_steps(self) -> StepPlan:
        return plan_steps(self.settings, self.make_targets().kept)

    def scale_gradients(self, sgd_rate: float = 0.0) -> None:
        """Sets each table's `step_scales`, which the graph uses, for this device's steps."""
        output, targets = self.get_layer("word_output"), self.make_targets()
        gradient_scales.scale_words(
            self.table("word"), output, self.settings, targets, self.plan_steps(), sgd_rate
        )
        for level, load in () if self.unit_slots else self._parent_loads().items():
            gradient_scales.scale_units(self.table(level), self.outline.children(level), load)

    def _parent_loads(self) -> dict[str, float]:
        targets, plan = self.make_targets(), self.plan_steps()
        return gradient_scales.parent_loads(self.settings, targets, plan, self.sizes)

    def contexts(self) -> dict[str, Context]:
        return {level: self.get_layer(f"{level}_context") for level in self.settings.levels}

    def loss_limits(self) -> dict[str, float]:
        return {"word_loss": DIVERGED_LOSS * self.make_targets().untrained_loss()}

    def own_callbacks(self, batches: Any, held_out: Any) -> list[Any]:
        buffers = batches.buffers
        unseen = range(buffers.sentences.stop, buffers.corpus.num_sentences)
        starts = [StartUnits(buffers, range(0) if self.unit_slots else unseen)]
        paging = [Paging(batches, held_out, unseen=bool(unseen), loads=self._parent_loads())]
        return starts * bool(buffers.first_rows) + paging * bool(self.unit_slots)

    def scoring_callbacks(self, batches: Any) -> list[Any]:
        return [Paging(None, batches)] if self.unit_slots else []

    # Unit vectors

    def first_rows(self, corpus: Corpus) -> dict[str, int] | None:
        """Where the corpus's units start in each table. None if the model has none for it."""
        return self.outline.first_rows(corpus) if self.settings.unit_levels else None

    def tfidf_start(self, corpus: Corpus, words: np.ndarray | None = None) -> TfidfStart:
        """Start vectors for the corpus's units from these word vectors, or the current ones."""
        words = self.stored("word") if words is None else words
        return TfidfStart(self._word_ids(corpus), self.outline.idf(), words)

    def start_units(self, corpus: Corpus, sentences: range, words: Any = None) -> None:
        """Sets the vectors of these sentences, and of the units above, to tf-idf averages."""
        if self.settings.tfidf_start:
            first_rows = self.first_rows(corpus) or {}
            start = self.tfidf_start(corpus, words)
            start.write(self.units, corpus, sentences, first_rows, self.execution.cores)

    def _small_copy(self, rows: int) -> "JointModel":
        sizes = self.sizes | {f"{level}_slots": 0 for level in self.unit_slots}
        settings = dataclasses.replace(self.settings.with_sgd(), dropout=0.0)
        return JointModel(settings, sizes | dict.fromkeys(settings.unit_levels, rows))

    # Saving

    def large_arrays(self) -> Any:
        return self.units if self.unit_slots else None

    def save(self, filepath: PathLike, overwrite: bool = True, **kwargs: Any) -> None:
        rows = sum(self.sizes[level] for level in self.settings.unit_levels)
        if (size := 4 * rows * self.settings.dimension) > LARGE_UNIT_BYTES:
            warn(
                f"The unit vectors add {size / 2**30:.1f} GiB to {filepath}. If you need only "
                "the words, use model.word_vectors().save_word2vec()."
            )
        super().save(filepath, overwrite, **kwargs)
