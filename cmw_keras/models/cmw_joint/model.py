"""`cmw_joint`: a character model finds the stems, and joint learning trains them with the words."""

import functools
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Self

import keras
import numpy as np
from keras import ops

from cmw_keras.corpus import Corpus
from cmw_keras.embeddings.composition import Description
from cmw_keras.embeddings.subwords import subword_names
from cmw_keras.files import PathLike
from cmw_keras.layers.contexts import PositionalContext
from cmw_keras.layers.piece_table import MAX_PIECES, PieceTable
from cmw_keras.layers.precision import full_precision
from cmw_keras.models.archive import Assets
from cmw_keras.models.cmw.alphabet import Alphabet
from cmw_keras.models.cmw.segmenter import Segmenter
from cmw_keras.models.cmw_joint import character_model, format_3, pieces
from cmw_keras.models.cmw_joint.settings import CMWJointSettings
from cmw_keras.models.cmw_joint.spelling import Spelling
from cmw_keras.models.cmw_joint.stages import run_stages
from cmw_keras.models.cmw_joint.weight_decay import WeightDecay
from cmw_keras.models.joint.graph import context_options, row_width
from cmw_keras.models.joint.model import JointModel
from cmw_keras.models.records import Sizes
from cmw_keras.morphology import Lexicon, MorphSegmenter
from cmw_keras.training.checkpoint import Checkpoint

LEAST_PIECE_ROWS = 1024  # A large vocabulary has fewer subwords than words; a tiny one may not.
USUAL_EPOCHS, USUAL_TOKENS = 12, 25e6  # A corpus 16 times as large gets half as many epochs.
LEAST_EPOCHS, MOST_EPOCHS = 3, 40


@keras.saving.register_keras_serializable(package="cmw_keras")
class CMWJoint(JointModel):
    """Joint learning in which a word's vector is the mean of its own row and its subwords' rows.

    Example:
        model = ck.create_model("cmw_joint", corpus)
        model.fit(corpus, epochs=model.recommended_epochs)
        model.word_vectors()["unseenish"]   # [300]
        model.segment(["unhelpful"])        # [["un", "help", "ful"]]
    """

    settings_class = CMWJointSettings
    searches_by_inference = False

    @full_precision()
    def __init__(
        self, settings: CMWJointSettings, sizes: Mapping[str, int], *, name: str | None = None
    ) -> None:
        super().__init__(settings, sizes, name=name)
        # It has a stage of its own, so it is beside the graph that the other steps run.
        self.speller = character_model.build_character_model(settings, sizes["characters"])
        self.speller.trainable = False
        # Negative until it is trained. A weight, so that `load_weights` restores it too.
        untrained = keras.initializers.Constant(-1)
        self.character_loss = self.add_weight((), untrained, trainable=False, name="character_loss")
        self.spelling: Spelling | None = None

    @staticmethod
    def own_layers(settings: CMWJointSettings, sizes: Mapping[str, int]) -> list[keras.Layer]:
        rows = 1 if sizes.get("inference_only") else sizes["pieces"]
        layers = [
            PieceTable(
                sizes["word"],
                row_width(settings),
                pieces=rows,
                max_subwords=settings.max_subwords,
                name="word_table",
            )
        ]
        if settings.positions:
            options = context_options("word", settings)
            layers.append(
                PositionalContext(settings.window, positions=settings.positions, **options)
            )
        return layers

    @classmethod
    def untrained(
        cls, corpus: Corpus, settings: Any, assets: Assets, sizes: Sizes, name: str | None
    ) -> Self:
        words, extra = assets.vocabulary.words, assets.extra
        if extra.alphabet is None:
            extra.alphabet, extra.unseen_words = (
                character_model.common_characters(words),
                "spelling",
            )
        # An extended model keeps its splitter's version, so that new words share the old stems.
        splitter = (
            MorphSegmenter.from_dict(extra.splitter)
            if extra.splitter
            else MorphSegmenter(Lexicon({}))
        )
        known = splitter.lexicon.counts
        lexicon = Lexicon.from_counts([*known, *corpus.words], [*known.values(), *corpus.counts])
        extra.splitter = MorphSegmenter(lexicon, version=splitter.version).to_dict()
        sizes = sizes | {
            "pieces": min(max(len(words), LEAST_PIECE_ROWS), MAX_PIECES),
            "characters": len(Alphabet(extra.alphabet)),
        }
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

    @functools.wraps(JointModel.fit)
    def fit(self, x: Corpus, **options: Any) -> keras.callbacks.History:
        run = format_3.saved_run(self.settings, Checkpoint.among(options.get("callbacks")))
        if run and self.compiled:
            return format_3.resume(self, run, x, options)
        return super().fit(x, **options)

    def own_callbacks(self, batches: Any, held_out: Any) -> list[Any]:
        # On other text, the words that it lacks would only shrink.
        own_text = batches.buffers.first_rows or not self.settings.unit_levels
        decays = self.settings.weight_decay and own_text and not self.assets.extra.extended
        return super().own_callbacks(batches, held_out) + [WeightDecay()] * bool(decays)

    def before_fit(self, corpus: Corpus, verbose: int | str, checkpoint: Checkpoint | None) -> None:
        """Learns spelling and finds the stems. The result of `fit` describes them in `stages`."""
        run_stages(self, corpus, verbose, checkpoint)

    @property
    def can_spell(self) -> bool:
        return bool(ops.convert_to_numpy(self.character_loss) >= 0)

    @property
    def pieces(self) -> list[str]:
        """The name of each subword that has a row."""
        return self.assets.extra.pieces or []

    @property
    def split_words(self) -> int:
        """How many words have been given their subwords. The rest came after the last `fit`."""
        return self.assets.extra.split_words

    def assign_stems(self, found: Iterable[Sequence[str]]) -> None:
        """Gives subwords to the words after the first `split_words`, from each one's stems."""
        table = self.table("word")
        members = np.array(ops.convert_to_numpy(table.members))
        shared, members[self.split_words :] = self._subword_rows(found, self.settings)
        table.members.assign(members)
        self.assets.extra.pieces, self.assets.extra.split_words = shared, len(members)
        self.scale_gradients()

    def _subword_rows(
        self, stems: Iterable[Sequence[str]], settings: CMWJointSettings
    ) -> tuple[list[str], np.ndarray]:
        """The names of all rows, and the rows of each word that has none yet."""
        words, options = self.vocabulary.words[self.split_words :], settings.to_dict()
        names = [subword_names(*own, options) for own in zip(words, stems, strict=True)]
        shared = pieces.shared_pieces(names, self.pieces, self.sizes.pieces)
        return shared, pieces.member_rows(names, pieces.rows_of(shared), settings.max_subwords)

    # Vectors

    def _description(self) -> Description:
        self._name_pieces()
        return super()._description()

    def load_weights(self, filepath: PathLike, skip_mismatch: bool = False, **kwargs: Any) -> None:
        super().load_weights(filepath, skip_mismatch, **kwargs)
        self._name_pieces()

    def _name_pieces(self) -> None:
        """Restored weights come without assets."""
        if self.split_words or not self.can_spell:
            return
        stems = list(self.read().stems(self.vocabulary.words))
        restored = ops.convert_to_numpy(self.table("word").members)
        former = format_3.with_defaults(self.settings, format_3.VECTORS)
        for settings in self.settings, former:
            if np.array_equal(self._subword_rows(stems, settings)[1], restored):
                self.settings = settings
                break
        self.assign_stems(stems)

    def for_inference(self) -> Self:
        matrix = self.word_vectors().matrix
        small = super().for_inference()
        small.set_word_vectors(matrix)
        return small

    def load_assets(self, folder: PathLike) -> None:
        super().load_assets(folder)
        self.spelling = None

    # Spelling

    def read(self) -> Spelling:
        if self.spelling is None:
            self.spelling = Spelling(self.speller, self.assets)
        return self.spelling

    def segment(self, words: Iterable[str], *, splitter: str | None = None) -> list[list[str]]:
        """Each word's stems.

        Args:
            words: A list of words, seen or unseen.
            splitter: "lexicon", the default, or "entropy" for the paper's rule.
        """
        return self._segmenter().segment(words, splitter)

    def entropies(self, words: Iterable[str]) -> list[np.ndarray]:
        """For each word, the next-character entropy in nats after each of its characters.

        Args:
            words: A list of words, seen or unseen.
        """
        return self._segmenter().entropies(words)

    def _segmenter(self) -> Segmenter:
        own = self.read()
        return Segmenter(own.reader, own.alphabet, own.splitter, self.assets.text_settings)
