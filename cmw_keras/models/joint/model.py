"""Wang et al.'s joint model, and word2vec and paragraph vectors as its special cases."""

import dataclasses
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any, ClassVar, Self, TypeVar

import keras
import numpy as np

from cmw_keras import backend
from cmw_keras.corpus import Corpus, Vocabulary
from cmw_keras.corpus.advice import check_many_documents
from cmw_keras.corpus.given import Texts
from cmw_keras.embeddings.export import Export
from cmw_keras.errors import InputError, check_count, warn
from cmw_keras.files import PathLike
from cmw_keras.kernels.memory import aligned_zeros
from cmw_keras.layers.contexts import Context
from cmw_keras.layers.precision import full_precision
from cmw_keras.layers.table import Table
from cmw_keras.models import checks, exporting, extension
from cmw_keras.models.assets import Assets, Sizes
from cmw_keras.models.base import CorpusModel
from cmw_keras.models.joint import export, gradient_scales, kernel, word_starts
from cmw_keras.models.joint.batches.buffers import (
    BufferedBatches,
    Buffers,
    check_has_contexts,
    sentences_kept,
)
from cmw_keras.models.joint.batches.graph import GraphBatches
from cmw_keras.models.joint.batches.minibatches import MinibatchMaker, groups_per_block
from cmw_keras.models.joint.documents import inference, search
from cmw_keras.models.joint.documents.callbacks import Paging, StartUnits
from cmw_keras.models.joint.documents.graph_inference import GraphInference
from cmw_keras.models.joint.documents.inference import NOISE_ROWS
from cmw_keras.models.joint.documents.kernel_inference import KernelInference
from cmw_keras.models.joint.documents.layout import DocumentLayout
from cmw_keras.models.joint.documents.store import ShardedStore, UnitStore, rows_in_memory
from cmw_keras.models.joint.documents.unit_vectors import UnitVectors
from cmw_keras.models.joint.documents.units import Units
from cmw_keras.models.joint.graph import build_graph, resident_rows, row_width, unit_tables
from cmw_keras.models.joint.levels import word_tables
from cmw_keras.models.joint.settings import JointSettings
from cmw_keras.models.joint.steps import StepPlan, plan_steps
from cmw_keras.models.joint.targets import TARGETS, Targets
from cmw_keras.models.losses import PartLosses
from cmw_keras.text.given import Text, as_text
from cmw_keras.training import optimizers
from cmw_keras.training.feed import GraphTrainer
from cmw_keras.training.state import TrainingState
from cmw_keras.vectors.word_vectors import Ranking

T = TypeVar("T")

LARGE_UNIT_BYTES = 1 << 30
DIVERGED_LOSS = 10  # times that of an untrained model


@keras.saving.register_keras_serializable(package="cmw_keras")
class JointModel(CorpusModel):
    """Predicts each word, sentence and paragraph from its parent and its siblings.

    Example:
        model = ck.create_model("skipgram_joint", corpus)
        model.fit(corpus)
        model.word_vectors().matrix          # [words, 300]
        model.unit_vectors("document").matrix  # [documents, 300]
    """

    settings_class = JointSettings
    searches_by_encoder: ClassVar[bool] = False  # alone, without `infer_documents`

    @full_precision()
    def __init__(self, settings: JointSettings, sizes: Sizes, *, name: str | None = None) -> None:
        graph = build_graph(settings, sizes, self.special_layers(settings, sizes))
        weights = dict.fromkeys(settings.levels, settings.upper_weight) | {"word": 1.0}
        losses = PartLosses(weights, summed=True)
        super().__init__(graph, settings, sizes, losses, minibatches_per_step=1, name=name)
        self.units = (ShardedStore if resident_rows(settings, sizes) else UnitStore)(
            unit_tables(settings, self.get_layer),
            vars(sizes),
            lambda: self.optimizer.variables if self.compiled else [],
        )
        self._graph_inference = GraphInference(self._small_copy)
        self._kernel_inference = KernelInference()
        self._targets: Targets | None = None
        self.start_words = self.started = None
        if settings.unit_levels and settings.tfidf_start:
            # The word vectors that the units started from. New text must start from them too.
            shape = (sizes.word, row_width(settings))
            self.start_words = self.add_weight(shape, "zeros", trainable=False, name="start_words")
        if settings.unit_levels:
            # A weight, so that `load_weights` restores it along with the vectors.
            self.started = self.add_weight((), "zeros", trainable=False, name="units_started")

    @staticmethod
    def special_layers(settings: Any, sizes: Sizes) -> list[keras.Layer]:
        """Layers that a subclass puts in the place of the usual ones."""
        return []

    @classmethod
    def from_corpus(
        cls, corpus: Corpus, settings: JointSettings, *, name: str | None = None
    ) -> Self:
        if settings.hierarchy == "paragraph_vector":
            check_many_documents(corpus, name)
        if unused := settings.without_effect():
            warn(f"These options do nothing in this model: {unused}.")
        vocabulary = Vocabulary.from_corpus(corpus, min_count=settings.min_count)
        check_has_contexts(corpus, vocabulary.ids(corpus.words), parents=bool(settings.unit_levels))
        kept = Targets(vocabulary.counts, settings).kept
        too_few = min(2 * corpus.num_sentences, vocabulary.counts.sum() / 4)
        if settings.subsample and kept.sum() < too_few:
            warn(
                f"Subsampling keeps only {kept.sum() / corpus.num_sentences:.1f} words a sentence, "
                "so there is little to learn from. For so small a corpus, pass subsample=0."
            )
        assets = Assets(vocabulary, corpus.text_settings)
        if settings.unit_levels:
            assets.extra.outline = DocumentLayout.of(corpus, vocabulary).to_dict()
        sizes = Sizes(word_blocks=plan_steps(settings, kept).blocks)
        model = cls.untrained(corpus, settings, assets, sizes, name)
        assets.bags = search.bags_of(corpus, assets, settings)
        return model

    @classmethod
    def untrained(
        cls, corpus: Corpus, settings: Any, assets: Assets, sizes: Sizes, name: str | None
    ) -> Self:
        """A model with a row for each word and unit of `assets`, of which `corpus` is the last."""
        rows = {"word": len(assets.vocabulary)}
        if settings.unit_levels:
            units = DocumentLayout(**assets.extra.outline).sizes()
            resident = rows_in_memory(settings, units, row_width(settings))
            rows |= {level: units[level] for level in settings.unit_levels}
            rows |= {f"{level}_slots": count for level, count in resident.items()}
        model = cls(settings, dataclasses.replace(sizes, **rows), name=name)
        model.assets = assets
        model._assign_words(word_starts.random_vectors(rows["word"], settings))
        model.make_targets().prepare(model.get_layer("word_output"))
        model.scale_gradients()
        return model

    def extended(self, corpus: Texts, *, min_count: int | None = None) -> Self:
        """A compiled copy that also has the new words and units of `corpus`, ready to `fit` on it.

        Old words and units keep their rows, their vectors and their optimizer state.

        Args:
            corpus: The new text. It is read in the model's own casing and phrases.
            min_count: The uses that a new word needs. By default, as when the model was created.
        """
        settings, units = self.settings, self.unit_parts
        min_count = extension.checked_min_count(min_count, settings.min_count)
        corpus = self.read(corpus, "corpus")
        if settings.output == "hierarchical_softmax":
            raise InputError(
                "New words would change the tree of hierarchical softmax, and lose what it "
                'learned. Create the model with output="negative_sampling".'
            )
        if units.first_rows(corpus):
            raise InputError("The model has this corpus's words and units already. Just call fit.")
        counts = extension.word_counts(corpus, self.assets.text_settings.punctuation)
        vocabulary = self.vocabulary.extended(counts, min_count=min_count)
        assets = self.assets.copy(vocabulary)
        if settings.unit_levels:
            added = DocumentLayout.of(corpus, vocabulary)
            assets.extra.outline = units.layout.followed_by(added).to_dict()

        larger = self.untrained(corpus, settings, assets, self.sizes, self.name)
        if assets.bags:
            assets.bags = search.bags_of(corpus, assets, settings)
        word_starts.copy_first_rows(extension.compile_like(self, larger), larger.units)
        larger.scale_gradients()
        larger.units.copy_from(self.units)
        if units.are_started and larger.start_words is not None:
            old = backend.view(self.start_words)
            words = np.concatenate([old, larger.table("word").vectors()[len(old) :]])
            larger.start_words.assign(words)
            larger.unit_parts.set_to_means(corpus, range(corpus.num_sentences), words)
        return larger

    def set_word_vectors(self, vectors: Any) -> int:
        """Starts from given vectors, and returns how many of the model's words got one.

        The vocabulary stays the corpus's. To get the other given words back after training, use
        `model.word_vectors().extended(vectors)`.

        Args:
            vectors: `WordVectors`, gensim's `KeyedVectors`, or an array with a row for each word.
        """
        matrix = self.matrix("word")
        rows, given = word_starts.rows_and_vectors(vectors, self.vocabulary.words, matrix.shape[1])
        matrix[rows] = given
        self._assign_words(matrix)
        self.assets.extra.given_vectors = exporting.digest([matrix[rows]])
        return len(rows)

    def _assign_words(self, matrix: np.ndarray) -> None:
        table = self.table("word")
        padded = aligned_zeros(table.rows, table.dimension)
        padded[:, : matrix.shape[1]] = matrix
        backend.adopt(table.embeddings, padded)

    # Parts

    def table(self, level: str) -> Table:
        return self.get_layer(f"{level}_table")

    def word_tables(self) -> dict[str, Table]:
        return word_tables(self.table("word"), self.get_layer("word_output"))

    def contexts(self) -> dict[str, Context]:
        return {level: self.get_layer(f"{level}_context") for level in self.settings.levels}

    def make_targets(self) -> Targets:
        if self._targets is None or self._targets.counts is not self.vocabulary.counts:
            self._targets = TARGETS[self.settings.output](self.vocabulary.counts, self.settings)
        return self._targets

    @property
    def unit_parts(self) -> Units:
        weights = self.table("word"), self.started, self.start_words
        return Units(self.settings, self.assets, self.units, *weights, self.execution.cores)

    @property
    def is_sharded(self) -> bool:
        return isinstance(self.units, ShardedStore)

    # Training

    def compile(self, optimizer: Any = None, **kwargs: Any) -> None:
        replaced = self.compiled and optimizer is not None and optimizer is not self.optimizer
        super().compile(optimizer, **kwargs)
        if replaced:
            self.units.forget_optimizer()

    def run_identity(self) -> dict[str, Any]:
        identity = super().run_identity()
        if not self.is_sharded:  # It follows the device, and here changes nothing.
            del identity["unit_memory"]
        return identity

    def why_no_kernel(self) -> str | None:
        tables = self.word_tables() | self.units.tables()
        return kernel.why_not(self, self.get_layer("word_context"), tables)

    def kernel_trainer(
        self, batches: GraphBatches, state: TrainingState
    ) -> kernel.JointKernelTrainer:
        tables = self.word_tables() | self.units.tables()
        return kernel.JointKernelTrainer(self, tables, batches, graph_batches=bool(state.limit))

    def graph_trainer(self, batches: GraphBatches) -> GraphTrainer:
        optimizer = backend.inner_optimizer(self)
        is_sgd = isinstance(optimizer, optimizers.SGD | keras.optimizers.SGD)
        self.scale_gradients(float(optimizer.learning_rate) if is_sgd else 0.0)
        warmup_steps = batches.plan.warmup_steps(optimizer)
        return GraphTrainer(self, batches, self.split_of, warmup_steps=warmup_steps)

    def make_batches(
        self, corpus: Corpus, validation_split: float, *, training: bool
    ) -> tuple[GraphBatches, GraphBatches | None]:
        settings, lowercase = self.settings, self.assets.text_settings.lowercase
        word_ids = self.vocabulary.corpus_ids(corpus, lowercase)
        first_rows = self.unit_parts.first_rows(corpus)
        check_has_contexts(corpus, word_ids, parents=bool(first_rows))
        if settings.unit_levels and not first_rows:
            warn(
                "The model's unit vectors belong to another corpus, so on this one only words are "
                f"{'trained' if training else 'scored'}, with no parent. Its upper losses are 0. "
                "To add its words and units, use model.extended(corpus)."
            )
        targets = self.make_targets()
        if training and not checks.is_first_corpus(corpus, self.assets):
            # Otherwise the words that this text lacks would only ever be negatives.
            targets = targets.with_noise_from(self.vocabulary.counts_in(corpus, lowercase))
        groups = groups_per_block(settings, corpus, targets.keep_tokens(word_ids))
        maker = MinibatchMaker(
            settings, self.contexts(), targets, word_ids, groups=groups, noise_rows=vars(self.sizes)
        )

        def batches(sentences: range, training: bool) -> GraphBatches:
            warming_up = training and not self.unit_parts.are_started
            buffers = Buffers(
                corpus,
                sentences,
                first_rows=first_rows,
                resident_rows=resident_rows(settings, self.sizes),
                units_from=settings.warmup_epochs if warming_up else 0,
                seed=settings.seed,
            )
            return GraphBatches(buffers, maker, self.plan_steps(), training=training)

        kept = batches(range(sentences_kept(corpus, validation_split)), training)
        return kept, batches(kept.held_out, False) if kept.held_out else None

    def plan_steps(self) -> StepPlan:
        return plan_steps(self.settings, self.make_targets().kept)

    def scale_gradients(self, sgd_rate: float = 0.0) -> None:
        """Sets each table's `step_scales`, which the graph uses, for this device's steps."""
        output, targets = self.get_layer("word_output"), self.make_targets()
        gradient_scales.scale_words(
            self.table("word"), output, self.settings, targets, self.plan_steps(), sgd_rate
        )
        if not self.is_sharded:  # Otherwise `Paging` scales each shard.
            for level, load in self._parent_loads().items():
                children = self.unit_parts.layout.children(level)
                gradient_scales.scale_units(self.table(level), children, load)

    def _parent_loads(self) -> dict[str, float]:
        targets, plan = self.make_targets(), self.plan_steps()
        return gradient_scales.parent_loads(self.settings, targets, plan, vars(self.sizes))

    def loss_limits(self) -> dict[str, float]:
        return {"word_loss": DIVERGED_LOSS * self.make_targets().untrained_loss()}

    def family_callbacks(
        self, trainer: Any, scored: Any, state: TrainingState | None
    ) -> list[keras.callbacks.Callback]:
        callbacks: list[keras.callbacks.Callback] = []
        trained = trainer and trainer.batches
        if state and trained.buffers.first_rows:
            callbacks.append(StartUnits(self.unit_parts, trained, state))
        if self.is_sharded:
            callbacks.append(Paging(self.unit_parts, trained, scored, state, self._parent_loads()))
        return callbacks

    def after_fit(self, batches: BufferedBatches, state: TrainingState) -> None:
        """Infers the vectors of the held-out documents, which changes nothing else."""
        units, corpus = self.unit_parts, batches.buffers.corpus
        if not (batches.held_out and batches.buffers.first_rows and units.are_started):
            return
        if documents := units.documents_in(corpus, units.untrained(corpus)):
            self._with_inference(
                partial(units.infer_stored, corpus, documents),
                rows=NOISE_ROWS + max(map(len, documents)),
                epochs=max(state.epochs, 1),
                seed=self.settings.seed,
            )

    # Queries

    def draft_export(self) -> Export:
        return export.draft(self.name, self.assets, self.table("word"), self.settings.dimension)

    def matrix(self, level: str, rows: slice = slice(None)) -> np.ndarray:
        """A copy of a level's vectors, or of some, where all would not fit in memory.

        Args:
            level: "word", "sentence", "paragraph" or "document".
            rows: Those to read. By default, all.
        """
        return self.unit_parts.vectors(level, rows).copy()

    def unit_vectors(self, level: str | None = None) -> UnitVectors:
        """The vectors of the corpus's own documents, paragraphs or sentences.

        Args:
            level: "document", "paragraph" or "sentence". By default, the model's highest level.

        Returns:
            `WordVectors` whose words are labels: a document's own, `label/0` for its first
            paragraph, and `label/0/0` for that one's first sentence.
        """
        level = self.unit_parts.trained_level(level)
        return UnitVectors(self.unit_parts.layout.labels(level), self.matrix(level))

    def infer_documents(
        self, texts: Iterable[Text], level: str | None = None, *, epochs: int = 20, seed: int = 0
    ) -> np.ndarray:
        """A vector for each new text, `[texts, dimension]`. The model is left as it was.

        A text's vector is repeatable, and does not depend on the other texts.

        Args:
            texts: Each is raw text, or a list of tokens, which is taken as one sentence.
            level: What each text is: a "document", "paragraph" or "sentence". By default, the
                model's highest level.
            epochs: How many times each text is trained on.
            seed: For the order of training and the negatives.
        """
        check_count("epochs", epochs, 1)
        level = self.unit_parts.trained_level(level)
        passages = inference.read_texts(texts, level, self.assets.text_settings, self.vocabulary)
        for number, passage in enumerate(passages):
            if not len(passage.tokens):
                warn(f"Text {number} has no known word, so its vector is 0.")

        rows = max((passage.span.stop for passage in passages), default=0)
        infer = partial(self.unit_parts.infer_vectors, passages, level)
        return self._with_inference(infer, rows=rows, epochs=epochs, seed=seed)

    def _with_inference(self, infer: Callable[[inference.Train], T], **options: Any) -> T:
        """Calls `infer` with what trains a new text's units: the kernel, or else a small graph."""
        targets = self.make_targets()
        if self.execution.fused and self.settings.has_kernel:
            words = {
                key: backend.view(table.embeddings) for key, table in self.word_tables().items()
            }
            arguments = self.settings.with_sgd(), targets, words, self.units.tables()
            with self._kernel_inference.trainer(*arguments, **options) as train:
                return infer(train)
        with self._graph_inference.trainer(self.layers, targets, **options) as train:
            return infer(train)

    def _small_copy(self, rows: int) -> "JointModel":
        levels = self.settings.unit_levels
        sizes = dict.fromkeys(levels, rows) | {f"{level}_slots": 0 for level in levels}
        settings = dataclasses.replace(self.settings.with_sgd(), dropout=0.0)
        return JointModel(settings, dataclasses.replace(self.sizes, **sizes))

    def nearest_documents(self, text: Text, level: str | None = None, *, topn: int = 10) -> Ranking:
        """The labels and cosines of the model's own documents, or other units, nearest to a text.

        `cmw_joint` compares its `TextEncoder`'s vectors. Other presets correct the spelling, and
        average that cosine with the one between `infer_documents` and `unit_vectors`. Paragraphs
        and sentences are ranked by the second alone.

        Args:
            text: Raw text, or a list of tokens. For several, use `nearest_documents_batch`.
            level: "document", "paragraph" or "sentence". By default, the model's highest level.
            topn: How many to return.
        """
        text = as_text(text)
        search.check_one_text(text, self.assets)
        return self.nearest_documents_batch([text], level, topn=topn)[0]

    def nearest_documents_batch(
        self, texts: Iterable[Text], level: str | None = None, *, topn: int = 10
    ) -> list[Ranking]:
        """`nearest_documents` for each text.

        Args:
            texts: Each is raw text, or a list of tokens.
            level: "document", "paragraph" or "sentence". By default, the model's highest level.
            topn: How many to return for each.
        """
        level = self.unit_parts.trained_level(level)
        return search.nearest_units(
            self.unit_parts,
            self.result(),
            texts,
            level,
            topn,
            infer=self.infer_documents,
            encoder_suffices=self.searches_by_encoder,
        )

    # Saving

    @staticmethod
    def other_rows(extra: Mapping[str, Any]) -> dict[str, Any]:
        outline = extra.get("outline", {})
        return {"documents": [outline.get("fingerprint"), *(outline.get("later") or ())]}

    def disk_arrays(self) -> ShardedStore | None:
        return self.units if isinstance(self.units, ShardedStore) else None

    def for_inference(self, documents: bool) -> Self:
        """A copy whose word table is the export."""
        parts = self.settings, self.sizes, self.assets
        small = self.rebuilt(*export.without_training_state(*parts, documents=documents))
        small._assign_words(self.result().export.tables["words"])
        if small.is_sharded:
            small.units.copy_from(self.units)
        return small

    def save(self, filepath: PathLike, overwrite: bool = True, **kwargs: Any) -> None:
        rows = sum(getattr(self.sizes, level) for level in self.settings.unit_levels)
        if (size := 4 * rows * self.settings.dimension) > LARGE_UNIT_BYTES:
            warn(
                f"The unit vectors add {size / 2**30:.1f} GiB to {filepath}. If you need only "
                "the words, use model.save_for_inference()."
            )
        super().save(filepath, overwrite, **kwargs)
