"""Wang et al.'s joint model, and word2vec and paragraph vectors as its special cases."""

import math
import warnings
from collections.abc import Iterable, Mapping
from typing import Any, Self

import keras
import numpy as np
from keras import ops

from cmw_keras import backend
from cmw_keras.corpus import Corpus, Vocabulary
from cmw_keras.errors import InputError
from cmw_keras.files import PathLike
from cmw_keras.layers.contexts import Context
from cmw_keras.layers.precision import full_precision
from cmw_keras.layers.table import Table
from cmw_keras.models.archive import Assets
from cmw_keras.models.base import CorpusModel
from cmw_keras.models.joint import extension
from cmw_keras.models.joint.batches import JointBatches, sentences_kept
from cmw_keras.models.joint.graph import build_graph
from cmw_keras.models.joint.inference import Inference, Text
from cmw_keras.models.joint.packs import Packer
from cmw_keras.models.joint.paging import Paging
from cmw_keras.models.joint.settings import JointSettings
from cmw_keras.models.joint.starts import StartUnits, start_units
from cmw_keras.models.joint.targets import TARGETS, Targets, subsampling
from cmw_keras.models.joint.unit_store import ShardedStore, UnitStore
from cmw_keras.models.joint.units import Outline, UnitVectors
from cmw_keras.vectors import WordVectors

LEAST_STEPS = 256  # in an epoch; a small corpus gets smaller steps
MOST_REPEATS = 3  # of a typical word in a step; if every row is crowded, steps overshoot
LARGE_UNIT_BYTES = 1 << 30


@keras.saving.register_keras_serializable(package="cmw_keras")
class JointModel(CorpusModel):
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
            packs_per_step=1,
            name=name,
        )
        self.units = (ShardedStore if self.unit_slots else UnitStore)(self)
        self._inference = Inference(self, JointModel)
        if settings.unit_levels and settings.tfidf_start:
            # The word vectors that the units started from. New text must start from them too.
            shape = (sizes["word"], settings.width)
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
        vocabulary = Vocabulary.from_corpus(corpus, min_count=settings.min_count)
        targets = TARGETS[settings.output](vocabulary.counts, settings)
        kept = vocabulary.counts @ targets.keep
        perplexity = np.exp(-targets.frequencies @ np.log(targets.frequencies))
        step_tokens = settings.tokens_per_step or min(
            settings.fastest_step(), kept / LEAST_STEPS, MOST_REPEATS * perplexity
        )
        if settings.subsample and kept < min(2 * corpus.num_sentences, vocabulary.counts.sum() / 4):
            warnings.warn(
                f"Subsampling keeps only {kept / corpus.num_sentences:.1f} words a sentence, so "
                "there is little to learn from. For so small a corpus, pass subsample=0.",
                stacklevel=3,
            )
        assets = Assets(vocabulary, corpus.text_settings)
        if settings.unit_levels:
            assets.extra["outline"] = Outline.of(corpus, vocabulary).to_dict()
        sizes = {"word_blocks": math.ceil(step_tokens / settings.length("word"))}
        return cls.untrained(corpus, settings, assets, sizes, name)

    @classmethod
    def untrained(
        cls, corpus: Corpus, settings: Any, assets: Assets, sizes: dict[str, int], name: str | None
    ) -> Self:
        """A model with a row for each word and unit of `assets`, of which `corpus` is the last."""
        sizes = sizes | {"word": len(assets.vocabulary)}
        if settings.unit_levels:
            units = Outline(**assets.extra["outline"]).sizes()
            sizes |= {level: units[level] for level in settings.unit_levels}
            sizes |= {f"{level}_slots": rows for level, rows in settings.unit_slots(units).items()}
        model = cls(settings, sizes, name=name)
        model.assets = assets
        random = np.random.default_rng([settings.seed, 2])
        start = random.random((sizes["word"], settings.dimension), np.float32)
        bound = settings.initial_norm * math.sqrt(3 / settings.dimension)
        model.set_word_vectors((2 * start - 1) * bound)
        model.damp_inputs()
        model._damp_other_rows()
        return model

    def damp_inputs(self) -> None:
        """Limits the step of each row of the word table to `row_limit` predictions' worth."""
        uses = (self.settings.window + 1) * self.make_targets().frequencies
        self.table("word").damp(self._step_load() * uses)

    def _step_load(self) -> float:
        return self.settings.step_load(self._step_tokens())

    def _step_tokens(self) -> int:
        return self.sizes["word_blocks"] * self.settings.length("word")

    def _damp_other_rows(self) -> None:
        forks, targets = self.settings.output == "hierarchical_softmax", self.make_targets()
        load = self.settings.step_load(self._step_tokens(), forks=forks)
        predictions = self.contexts()["word"].predictions_per_node()
        targets.prepare(self.get_layer("word_output"), load * predictions)
        for level in {"paragraph", "document"} & {*self.settings.unit_levels} - {*self.unit_slots}:
            self.damp_units(level, self.outline.children(level))

    def damp_units(self, level: str, children: np.ndarray) -> None:
        """In a text with no breaks, one paragraph is the parent of every node in a step.

        `children` counts those of each unit in the level's table.
        """
        [child] = (own for own, parent in self.settings.levels.items() if parent == level)
        kept = self.vocabulary.counts @ subsampling(self.vocabulary.counts, self.settings)
        load = self._step_load() * (1 if child == "word" else self.sizes[child] / kept)
        table = self.table(level)
        table.damp(np.pad(load * children / children.sum(), (0, table.rows - len(children))))

    def extended(self, corpus: Corpus) -> Self:
        """A compiled copy that also has the new words and units of `corpus`, ready to `fit` on it.

        Old words and units keep their rows, their vectors and their optimizer state.
        """
        self._check_trainable()
        return extension.extended(self, corpus)

    def for_inference(self) -> Self:
        small = self.resized({"inference_only": 1} | {f"{own}_slots": 1 for own in self.unit_slots})
        if self.unit_slots:
            small.units.copy_from(self.units)
        return small

    def _check_trainable(self) -> None:
        if self.sizes.get("inference_only"):
            raise InputError(
                "This model came from save_for_inference, which leaves out what training and its "
                "losses need. Load a file from model.save()."
            )

    # Vectors

    def word_vectors(self) -> WordVectors:
        normalize = self.assets.text_settings.normalize
        return WordVectors(self.vocabulary.words, self.matrix("word"), normalize=normalize)

    def set_word_vectors(self, vectors: WordVectors | np.ndarray) -> None:
        """Starts from given vectors: a row for every word, or those that `vectors` knows."""
        matrix = self.matrix("word")
        if isinstance(vectors, WordVectors):
            rows = [row for row, word in enumerate(self.vocabulary) if word in vectors]
            given = vectors.embed(self.vocabulary.words[row] for row in rows)
        else:
            rows, given = list(range(len(matrix))), np.asarray(vectors)
        if not rows or given.shape != (len(rows), self.settings.dimension):
            raise InputError(
                f"Expected vectors of {self.settings.dimension} dimensions for the model's "
                f"{len(matrix):,} words. Received the shape {given.shape}."
            )
        matrix[rows] = given
        padding = [(0, 0), (0, self.settings.width - self.settings.dimension)]
        self.table("word").embeddings.assign(np.pad(matrix, padding))

    def unit_vectors(self, level: str | None = None) -> UnitVectors:
        """The vector of each "document", "paragraph" or "sentence"; by default, the highest."""
        level = self._trained_level(level)
        return UnitVectors(self.outline.labels(level), self.matrix(level))

    def infer_documents(
        self, texts: Iterable[Text], level: str | None = None, *, epochs: int = 20, seed: int = 0
    ) -> np.ndarray:
        """A vector for each new text, `[texts, dimension]`. The model is left as it was.

        A text's vector is repeatable, and does not depend on the other texts.

        Args:
            texts: Each is raw text, or a list of tokens, which is taken as one sentence.
            level: What each text is: a "document", "paragraph" or "sentence". By default, the
                model's highest level.
        """
        level = self._trained_level(level)
        return backend.on_one_device(self._inference, texts, level, epochs, seed)

    def nearest_documents(
        self, text: Text, level: str | None = None, *, topn: int = 10
    ) -> list[tuple[str, float]]:
        """The labels and cosines of the trained units nearest to a new text."""
        [vector] = self.infer_documents([text], level)
        return self.unit_vectors(level).most_similar(vector, topn=topn) if vector.any() else []

    def table(self, level: str) -> Table:
        return self.get_layer(f"{level}_table")

    def matrix(self, level: str, rows: slice = slice(None)) -> np.ndarray:
        """A copy of a level's vectors, or of some, where all would not fit in memory."""
        return self.stored(level, rows)[:, : self.settings.dimension].copy()

    def stored(self, level: str, rows: slice = slice(None)) -> np.ndarray:
        if level in self.unit_slots:
            return self.units.read(f"{level}.table", rows)
        return ops.convert_to_numpy(self.table(level).embeddings)[rows]

    @property
    def unit_slots(self) -> dict[str, int]:
        """The rows of each unit table, if those hold only a shard. Otherwise empty."""
        names = {level: f"{level}_slots" for level in self.settings.unit_levels}
        return {level: self.sizes[name] for level, name in names.items() if name in self.sizes}

    @property
    def outline(self) -> Outline:
        return Outline(**self.assets.extra["outline"])

    @property
    def units_started(self) -> bool:
        return bool(self.settings.unit_levels and ops.convert_to_numpy(self.started))

    def _trained_level(self, level: str | None) -> str:
        levels = self.settings.unit_levels
        level = level or (levels[-1] if levels else "document")
        if level not in levels:
            raise InputError(
                f"This model has no {level!r} vectors; above words it has "
                f"{', '.join(levels) or 'none'}. The joint presets have all three levels."
            )
        if not self.units_started:
            raise InputError(
                f"The {level} vectors are not trained yet. Fit the model on its own corpus for "
                f"more than its {self.settings.warmup_epochs} warm-up epochs."
            )
        return level

    # Training

    def make_batches(
        self, corpus: Corpus, validation_split: float, *, training: bool
    ) -> tuple[JointBatches, JointBatches | None]:
        self._check_trainable()
        word_ids = self.vocabulary.corpus_ids(corpus, self.assets.text_settings.lowercase)
        if (word_ids < 0).all():
            raise InputError("The corpus has none of the model's words. Is it lower-cased alike?")
        first_rows = self.first_rows(corpus)
        if self.settings.unit_levels and not first_rows:
            warnings.warn(
                "The model's unit vectors belong to another corpus, so on this one only words are "
                f"{'trained' if training else 'scored'}, with no parent. Its upper losses are 0. "
                "To add its words and units, use model.extended(corpus).",
                stacklevel=3,
            )
        targets = self.make_targets()
        if self.assets.extra.get("extended"):  # Else words of the old text are only ever negatives.
            known = word_ids >= 0
            counts = np.bincount(word_ids[known], corpus.counts[known], len(self.vocabulary))
            targets.draw_noise_by(counts)
        nodes = {
            "word": corpus.counts @ np.where(word_ids < 0, 0, targets.keep[word_ids]),
            "sentence": corpus.num_sentences,
            "paragraph": corpus.num_paragraphs,
            "document": corpus.num_documents,
        }
        packer = Packer(
            self.settings,
            self.contexts(),
            targets,
            word_ids,
            slots=self.slots(nodes),
            noise_rows=self.sizes,
        )

        def batches(sentences: range, training: bool) -> JointBatches:
            warmup = self.settings.warmup_epochs if training and not self.units_started else 0
            return JointBatches(
                corpus,
                sentences,
                packer,
                word_blocks=self.sizes["word_blocks"],
                first_rows=first_rows,
                slots=self.unit_slots,
                units_from=warmup,
                training=training,
            )

        kept = sentences_kept(corpus, validation_split)
        held_out = range(kept, corpus.num_sentences)
        return batches(range(kept), training), batches(held_out, False) if held_out else None

    def rising_steps(self) -> int:
        return self.settings.rising_steps(self._step_tokens())

    def contexts(self) -> dict[str, Context]:
        return {level: self.get_layer(f"{level}_context") for level in self.settings.levels}

    def make_targets(self) -> Targets:
        return TARGETS[self.settings.output](self.vocabulary.counts, self.settings)

    def slots(self, nodes: Mapping[str, float]) -> dict[str, int]:
        """Room for the groups of siblings in a block, such that few blocks are cut short."""
        above = dict(zip(nodes, list(nodes)[1:], strict=False))
        slots = {}
        for level, parent in self.settings.levels.items():
            length = self.settings.length(level)
            typical = length * nodes[above[level]] / nodes[level]
            slots[level] = min(length, math.ceil(1.5 * typical) + 2) if parent else length
        return slots

    def own_callbacks(self, batches: Any, held_out: Any) -> list[Any]:
        corpus, starts = batches.corpus, []
        unseen = range(batches.sentences.stop, corpus.num_sentences)
        if batches.first_rows:
            starts = [StartUnits(corpus, range(0) if self.unit_slots else unseen)]
        return starts + self._paging(batches, held_out, unseen=bool(unseen))

    def scoring_callbacks(self, batches: Any) -> list[Any]:
        return self._paging(None, batches)

    def _paging(self, trained: Any, scored: Any, unseen: bool = False) -> list[Any]:
        if self.unit_slots and self.steps_per_execution != 1:
            raise InputError("Unit vectors in shards need steps_per_execution=1.")
        return [Paging(trained, scored, unseen=unseen)] if self.unit_slots else []

    def compile(self, optimizer: Any = None, **kwargs: Any) -> None:
        if self.compiled and optimizer is not self.optimizer:
            self.units.forget_optimizer()
        super().compile(optimizer, **kwargs)

    def start_units(self, corpus: Corpus, sentences: range) -> None:
        """Sets the vectors of these sentences, and of the units above, to tf-idf averages."""
        start_units(self, corpus, sentences, self.stored("word"))

    def first_rows(self, corpus: Corpus) -> dict[str, int] | None:
        """Where the corpus's units start in each table. None if the model has none for it."""
        return self.outline.first_rows(corpus) if self.settings.unit_levels else None

    # Saving

    def large_arrays(self) -> Any:
        return self.units if self.unit_slots else None

    def save(self, filepath: PathLike, overwrite: bool = True, **kwargs: Any) -> None:
        rows = sum(self.sizes[level] for level in self.settings.unit_levels)
        if (size := 4 * rows * self.settings.dimension) > LARGE_UNIT_BYTES:
            warnings.warn(
                f"The unit vectors add {size / 2**30:.1f} GiB to {filepath}. If you need only "
                "the words, use model.word_vectors().save_word2vec().",
                stacklevel=2,
            )
        super().save(filepath, overwrite, **kwargs)
