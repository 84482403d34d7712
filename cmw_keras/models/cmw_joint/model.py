"""`cmw_joint`: a character model finds the stems, and joint learning trains them with the words."""

import dataclasses
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Self

import keras
import numpy as np

from cmw_keras import backend
from cmw_keras.corpus import Corpus
from cmw_keras.display import note
from cmw_keras.embeddings.export import Export
from cmw_keras.errors import InputError
from cmw_keras.files import PathLike
from cmw_keras.formats.weights_file import Header
from cmw_keras.layers.piece_table import MAX_PIECES
from cmw_keras.layers.precision import full_precision
from cmw_keras.models import checks
from cmw_keras.models.assets import Assets, Sizes
from cmw_keras.models.cmw.alphabet import Alphabet
from cmw_keras.models.cmw.segmenter import Segmenter
from cmw_keras.models.cmw.stems import Characters
from cmw_keras.models.cmw_joint import batches, export, graph, stages
from cmw_keras.models.cmw_joint.settings import CMWJointSettings
from cmw_keras.models.cmw_joint.subwords import subword_rows
from cmw_keras.models.joint import export as joint_export
from cmw_keras.models.joint.model import JointModel
from cmw_keras.morphology import Lexicon, MorphSegmenter
from cmw_keras.training.checkpoint import Checkpoint
from cmw_keras.training.state import TrainingState

LEAST_PIECE_ROWS = 1024  # A large vocabulary has fewer subwords than words; a tiny one may not.
USUAL_EPOCHS, USUAL_TOKENS = 12, 25e6  # A corpus 16 times as large gets half as many epochs.
LEAST_EPOCHS, MOST_EPOCHS = 3, 40


@keras.saving.register_keras_serializable(package="cmw_keras")
class CMWJoint(JointModel):
    """Joint learning in which a word's vector is the mean of its own row and its subwords' rows.

    Example:
        model = ck.create_model("cmw_joint", corpus)
        model.fit(corpus)
        model.word_vectors()["unseenish"]   # [300]
        model.segment(["unhelpful"])        # [["un", "help", "ful"]]
    """

    settings_class = CMWJointSettings
    searches_by_encoder = True

    @full_precision()
    def __init__(
        self, settings: CMWJointSettings, sizes: Sizes, *, name: str | None = None
    ) -> None:
        super().__init__(settings, sizes, name=name)
        # It has a stage of its own, so it is beside the graph that the other steps run.
        self.speller = graph.build_character_model(settings, sizes.characters)
        self.speller.trainable = False
        # Negative until it is trained. A weight, so that `load_weights` restores it too.
        untrained = keras.initializers.Constant(-1)
        self.character_loss = self.add_weight((), untrained, trainable=False, name="character_loss")
        self._segmenter: Segmenter | None = None

    special_layers = staticmethod(graph.word_layers)

    @classmethod
    def untrained(
        cls, corpus: Corpus, settings: Any, assets: Assets, sizes: Sizes, name: str | None
    ) -> Self:
        words, extra = assets.vocabulary.words, assets.extra
        extra.alphabet = extra.alphabet or batches.common_characters(words)
        # An extended model keeps its splitter's version, so that new words share the old stems.
        splitter = (
            MorphSegmenter.from_dict(extra.splitter)
            if extra.splitter
            else MorphSegmenter(Lexicon({}))
        )
        known = splitter.lexicon.counts
        lexicon = Lexicon.from_counts([*known, *corpus.words], [*known.values(), *corpus.counts])
        extra.splitter = MorphSegmenter(lexicon, version=splitter.version).to_dict()
        pieces = min(max(len(words), LEAST_PIECE_ROWS), MAX_PIECES)
        sizes = dataclasses.replace(sizes, pieces=pieces, characters=len(Alphabet(extra.alphabet)))
        return super().untrained(corpus, settings, assets, sizes, name)

    # Training

    def make_optimizer(self, **options: Any) -> keras.optimizers.Optimizer:
        if self.settings.optimizer == "adagrad":
            options["rowwise"] = True
        return super().make_optimizer(**options)

    @property
    def recommended_epochs(self) -> int:
        """From 40 for a tiny corpus, through 12 for 25 million tokens, to 3 for billions."""
        epochs = USUAL_EPOCHS * (USUAL_TOKENS / self.vocabulary.counts.sum()) ** 0.25
        return int(np.clip(round(epochs), LEAST_EPOCHS, MOST_EPOCHS))

    def family_callbacks(
        self, trainer: Any, scored: Any, state: TrainingState | None
    ) -> list[keras.callbacks.Callback]:
        callbacks = super().family_callbacks(trainer, scored, state)
        strength = self.settings.weight_decay
        corpus = trainer and trainer.batches.buffers.corpus
        # On other text, the words that it lacks would only shrink.
        if state and strength and checks.is_first_corpus(corpus, self.assets):
            words, outputs = self.table("word"), self.word_tables()["word.targets"]
            callbacks.append(stages.WeightDecay(words, outputs, strength, state, trainer))
        return callbacks

    def before_fit(
        self, corpus: Corpus, held_out: float, verbose: int | str, checkpoint: Checkpoint | None
    ) -> None:
        """Learns spelling and finds the stems. The result of `fit` describes them in `stages`."""
        facts = self.during_fit.stages = self.during_fit.stages or {}

        def run(name: str, stage: Callable[[], dict[str, Any]]) -> None:
            start = time.monotonic()
            facts[name] = stage() | {"seconds": time.monotonic() - start}
            if checkpoint:
                checkpoint.save()

        beside = checkpoint.for_stage(stages.SPELLING) if checkpoint else None
        if backend.view(self.character_loss) < 0:
            run(stages.SPELLING, lambda: self._train_character_model(corpus, verbose, beside))
        if beside and backend.is_writer():
            beside.path.unlink(missing_ok=True)
        if self._words_without_subwords():
            run("stems", lambda: self._find_stems(verbose))

    def _train_character_model(
        self, corpus: Corpus, verbose: int | str, checkpoint: Checkpoint | None
    ) -> dict[str, Any]:
        self.speller.trainable = True
        try:
            with backend.scope_of(self):
                stage = stages.SpellingStage(
                    self.speller, self.settings, self.assets, self.execution
                )
            epochs, callbacks = self.settings.spelling_epochs, [checkpoint] if checkpoint else []
            history = stage.fit(corpus, epochs=epochs, verbose=verbose, callbacks=callbacks)
        finally:
            self.speller.trainable = False
        losses = history.history["character_loss"]
        self.character_loss.assign(losses[-1])
        return {"character_loss": losses}

    def _find_stems(self, verbose: int | str) -> dict[str, Any]:
        words = self._words_without_subwords()
        self.assign_stems(stages.stems_with_progress(self.stems_of(words), len(words), verbose))
        facts = {"words": len(words), "pieces": len(self.assets.extra.pieces)}
        if verbose:
            note("Stems - {words:,} words - {pieces:,} shared subwords".format(**facts))
        return facts

    # Subwords

    def assign_stems(self, stems: Iterable[Sequence[str]]) -> None:
        """Gives subwords to the words that have none yet, from each one's stems."""
        extra, table = self.assets.extra, self.table("word")
        members = np.array(backend.view(table.members))
        extra.pieces, members[extra.split_words :] = self._subword_rows(stems)
        extra.split_words = len(members)
        table.members.assign(members)
        self.scale_gradients()

    def _words_without_subwords(self) -> list[str]:
        return self.vocabulary.words[self.assets.extra.split_words :]

    def _subword_rows(self, stems: Iterable[Sequence[str]]) -> tuple[list[str], np.ndarray]:
        words, known = self._words_without_subwords(), self.assets.extra.pieces
        return subword_rows(words, stems, known, self.sizes.pieces, self.settings)

    def _name_subwords(self, named: np.ndarray | None = None) -> None:
        """Finds the names of subword rows that came without any, and checks that they fit.

        Args:
            named: The word table's `members` when the model's names were last right.
        """
        extra, members = self.assets.extra, backend.view(self.table("word").members)
        if named is not None and (named != members)[: extra.split_words].any():
            extra.pieces, extra.split_words = [], 0
        if not (members[extra.split_words :] >= 0).any():
            return
        names, expected = self._subword_rows(self.stems_of(self._words_without_subwords()))
        if not np.array_equal(expected, members[extra.split_words :]):
            raise InputError(
                "These weights give the words other subwords than this model would. They come "
                "from other `stems` or `edges`, an earlier release or an extended model. Open that "
                "model's .keras file with ck.load_model, and load the weights into it."
            )
        extra.pieces, extra.split_words = names, len(members)

    def set_weights(self, weights: Sequence[np.ndarray]) -> None:
        named = np.array(backend.view(self.table("word").members))
        super().set_weights(weights)
        self._name_subwords(named)

    def take_weights(
        self, path: PathLike, header: Header, skip_mismatch: bool, **kwargs: Any
    ) -> None:
        """Takes the names of the subwords too, or finds them if the file lacks them."""
        extra, names = self.assets.extra, header.extra
        named = np.array(backend.view(self.table("word").members))
        super().take_weights(path, header, skip_mismatch, **kwargs)
        if skip_mismatch and header.digest != self.weights_header().digest:
            return
        if names.get("split_words"):
            extra.pieces, extra.split_words = names.get("pieces", []), names["split_words"]
            extra.splitter, self._segmenter = names["splitter"], None
        else:
            self._name_subwords(named)

    # Queries

    def draft_export(self) -> Export:
        words, settings = self.table("word"), self.settings
        if self.sizes.inference_only:
            trained = export.trained_words(self.assets)
            return joint_export.draft(self.name, self.assets, words, settings.dimension, trained)
        self._name_subwords()
        return export.draft(
            self.name, self.assets, settings, words, self.word_tables()["word.targets"]
        )

    def for_inference(self, documents: bool) -> Self:
        small = super().for_inference(documents)
        if not documents:
            small.assets.extra.splitter = self._stem_segmenter().for_shipping(self.vocabulary.words)
        return small

    def load_assets(self, folder: PathLike) -> None:
        super().load_assets(folder)
        self._segmenter = None

    def stems_of(self, words: Sequence[str]) -> Iterator[list[str]]:
        """Each word's roots and affixes, as its subwords are named."""
        segmenter = self._stem_segmenter()
        assert segmenter.splitter
        return segmenter.splitter.stems_of(words, Characters(segmenter.reader, segmenter.alphabet))

    def _stem_segmenter(self) -> Segmenter:
        """With only the outputs that its splitter reads. Forwards alone takes half the time."""
        segmenter = self.segmenter()
        if segmenter.splitter and segmenter.splitter.version > 1:
            return dataclasses.replace(segmenter, reader=graph.part_of(self.speller, "logits"))
        return segmenter

    def segment(self, words: Iterable[str], *, splitter: str | None = None) -> list[list[str]]:
        """Each word's stems.

        Args:
            words: A list of words, seen or unseen.
            splitter: "lexicon", the default, or "entropy" for the paper's rule.
        """
        return self.segmenter().segment(words, splitter)

    def entropies(self, words: Iterable[str]) -> list[np.ndarray]:
        """For each word, the next-character entropy in nats after each of its characters.

        Args:
            words: A list of words, seen or unseen.
        """
        return self.segmenter().entropies(words)

    def segmenter(self) -> Segmenter:
        if self._segmenter is None:
            extra = self.assets.extra
            outputs = "forward", "backward", "logits", "backward_logits", "cuts"
            assert extra.splitter
            self._segmenter = Segmenter(
                graph.part_of(self.speller, *outputs),
                Alphabet(extra.alphabet),
                MorphSegmenter.from_dict(extra.splitter),
                self.assets.text_settings,
            )
        return self._segmenter
