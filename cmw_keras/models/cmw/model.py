"""The CMW model: training through `CorpusModel`, and what a trained one can do."""

import dataclasses
import json
from collections.abc import Iterable, Sequence
from typing import Any, Self

import keras
import numpy as np

from cmw_keras import backend
from cmw_keras.corpus import Corpus, Vocabulary
from cmw_keras.corpus.given import GivenTexts, Texts
from cmw_keras.encoder.text_encoder import warn_of_zeros
from cmw_keras.errors import InputError, check_count, warn
from cmw_keras.files import PathLike
from cmw_keras.formats.weights_file import Header
from cmw_keras.models import exporting
from cmw_keras.models.assets import Assets, FamilyAssets, Sizes
from cmw_keras.models.backbone import Backbone
from cmw_keras.models.base import CorpusModel
from cmw_keras.models.checks import check_corpus
from cmw_keras.models.cmw import (
    export,
    generation,
    kernel,
    reading,
    running_text,
    stems,
    warm_start,
)
from cmw_keras.models.cmw.alphabet import PADDING, Alphabet
from cmw_keras.models.cmw.backbone import build_backbone
from cmw_keras.models.cmw.batches import TripleBatches
from cmw_keras.models.cmw.graph import Network
from cmw_keras.models.cmw.packs import Cuts
from cmw_keras.models.cmw.segmenter import Segmenter
from cmw_keras.models.cmw.settings import CMWSettings
from cmw_keras.models.cmw.taught_words import WordSampler, choose_words
from cmw_keras.models.cmw.triples import Triples
from cmw_keras.models.losses import PartLosses
from cmw_keras.morphology import Lexicon, MorphSegmenter
from cmw_keras.text import Parser, TextSettings
from cmw_keras.text.given import Text
from cmw_keras.training.checkpoint import Checkpoint
from cmw_keras.training.optimizers import LayerwiseAdam
from cmw_keras.training.replicas import Split
from cmw_keras.training.state import TrainingState
from cmw_keras.vectors import WordVectors
from cmw_keras.vectors.word_vectors import as_word_vectors

# Adam moves every number alike, but a change to the tree compounds over all of a sentence's nodes.
ADAM_FACTORS = {"tree/": 0.01, "neighbors/kernel": 0.1, "neighbors/bias": 0.3}
# Likewise a full peephole sums hundreds of unbounded cells, and at the whole rate jams its gate.
FULL_PEEPHOLE_FACTORS = {"peephole_kernel": 0.03}
# What the warm start has taught lies in fine differences between weights, which must move slowly.
TAUGHT_FACTORS = {f"{layer}/": 0.05 for layer in warm_start.TAUGHT_LAYERS}


@keras.saving.register_keras_serializable(package="cmw_keras")
class CMW(CorpusModel):
    """Reads characters into stems, and stems into sentences that predict their neighbours.

    >>> model = create_model("cmw_small", corpus)
    >>> model.fit(corpus, epochs=3, validation_split=0.2)
    >>> model.word_vectors()["unseenish"].shape
    (256,)
    """

    settings_class = CMWSettings

    def __init__(self, settings: CMWSettings, sizes: Sizes, *, name: str | None = None) -> None:
        network = Network(settings, sizes)
        weights = {
            "neighbor": 1.0,
            "character": settings.character_weight,
            "text": settings.text_weight,
        }
        if network.teacher:
            weights["teacher"] = settings.teacher_weight
        graph = network.inputs, network.outputs
        super().__init__(graph, settings, sizes, PartLosses(weights), name=name)
        self.network = network
        self._splitter: MorphSegmenter | None = None

    @classmethod
    def from_corpus(
        cls, corpus: Corpus, settings: CMWSettings, *, name: str | None = None, teacher: Any = None
    ) -> Self:
        vocabulary = Vocabulary.from_corpus(
            corpus, min_count=settings.min_count, max_size=settings.max_words
        )
        if backend.has_accelerator():
            settings = settings.for_accelerators(backend.replicas())
        alphabet = Alphabet.from_counts(corpus.words, corpus.counts, settings.max_characters)
        sizes = Sizes(characters=len(alphabet), words=len(vocabulary))
        extra = FamilyAssets(alphabet=alphabet.characters)
        if teacher is not None:
            extra.taught_words, targets = choose_words(
                teacher, vocabulary, alphabet, corpus.text_settings, settings
            )
            sizes = dataclasses.replace(
                sizes, taught_words=len(targets), taught_dimension=targets.shape[1]
            )
            extra.given_vectors = exporting.digest([as_word_vectors(teacher).matrix])
        model = cls(settings, sizes, name=name)
        model.assets = Assets(vocabulary, corpus.text_settings, extra)
        if model.network.teacher:
            model.network.teacher.vectors.assign(targets)
        # Start at the unigram distribution, so that the tree has only the rest to learn.
        model.network.softmax.bias.assign(np.log(vocabulary.counts / vocabulary.counts.sum()))
        return model

    @classmethod
    def read_texts(cls, texts: Any, name: str, settings: TextSettings | None = None) -> Corpus:
        """Keeps case and punctuation, which CMW writes. Token lists are consecutive sentences."""
        given, settings = GivenTexts(texts, name), settings or TextSettings()
        if settings.parser in (None, "custom"):
            warn(
                "CMW needs trees, so each word of these texts hangs from the next. For the paper's "
                "dependency trees, pass Corpus.from_texts(texts, parser='spacy')."
            )
            settings = dataclasses.replace(settings, parser="chain")
        if not given.are_tokens:
            return given.corpus(settings)
        options = {
            name: getattr(settings, name)
            for name in ("parser", "lowercase", "punctuation", "language")
        }
        return Corpus.from_sentences((tokens or [] for tokens in given), **options)

    def read(self, texts: Texts, name: str) -> Corpus:
        """A corpus stays as it is, to keep its trees. Each word is normalized as it is read."""
        if isinstance(texts, Corpus):
            return texts
        return self.read_texts(texts, name, self.assets.text_settings)

    def check_coverage(self, corpus: Corpus) -> None:
        """CMW reads any word."""

    def run_identity(self) -> dict[str, Any]:
        counts = json.dumps(self._splitter and self._splitter.lexicon.counts).encode()
        lexicon = exporting.digest([np.frombuffer(counts, np.uint8)])
        return super().run_identity() | {"splitter": self.splitter, "splitter's lexicon": lexicon}

    @property
    def alphabet(self) -> Alphabet:
        return Alphabet(self.assets.extra.alphabet)

    def word_sampler(self) -> WordSampler | None:
        """The words that a teacher gave vectors for, or None if the model had no teacher."""
        words = self.assets.extra.taught_words
        return WordSampler(words, self.alphabet) if words else None

    def split_of(self, name: str) -> Split:
        padding = dict.fromkeys(["characters", "text", "taught"], PADDING)
        padding |= {"cuts": 0, "samples": 0}
        return Split(0, padding.get(name, -1))

    def make_optimizer(self, **options: Any) -> keras.optimizers.Optimizer:
        if self.settings.accumulation_steps > 1:
            options["gradient_accumulation_steps"] = self.settings.accumulation_steps
        if self.settings.optimizer == "adam":
            rate = self.settings.learning_rate or self.settings.default_rate()
            factors = ADAM_FACTORS | (TAUGHT_FACTORS if self.network.teacher else {})
            factors |= FULL_PEEPHOLE_FACTORS if self.settings.peepholes == "full" else {}
            # With the usual tiny epsilon, the rows of rare words move at full speed on noise.
            return LayerwiseAdam(
                rate,
                factors=factors,
                epsilon=3e-5,
                global_clipnorm=self.settings.clipnorm,
                **options,
            )
        return super().make_optimizer(clipnorm=self.settings.clipnorm, **options)

    def make_batches(
        self, corpus: Corpus, validation_split: float, *, training: bool
    ) -> tuple[TripleBatches, TripleBatches | None]:
        cuts = self._corpus_cuts(corpus, training)
        if training and self.settings.packs % (replicas := backend.replicas(self)):
            warn(
                f"A batch has {self.settings.packs} packs for {replicas} devices, so some idle. "
                f"Pass packs={replicas}, or a multiple, to create_model."
            )

        def side(validation: bool) -> TripleBatches:
            triples = Triples(corpus, validation_split, validation, self.settings.seed)
            return TripleBatches(
                triples,
                self.settings,
                self.vocabulary,
                self.alphabet,
                self.assets.text_settings,
                cuts,
                self.word_sampler(),
            )

        return side(False), side(True) if validation_split else None

    def before_fit(
        self, corpus: Corpus, held_out: float, verbose: int | str, checkpoint: Checkpoint | None
    ) -> None:
        """The warm start, if there is a teacher. The result of `fit` describes it in `stages`."""
        if self.network.teacher:
            Triples(corpus)  # A corpus that cannot be trained on is refused before the long stage.
            sampler = self.word_sampler()
            assert sampler
            warm_start.teach(self, self.network, sampler, verbose, checkpoint)

    def why_no_kernel(self) -> str | None:
        return kernel.why_not(self, self.network)

    def kernel_trainer(
        self, batches: TripleBatches, state: TrainingState
    ) -> kernel.CMWKernelTrainer:
        return kernel.CMWKernelTrainer(self, self.network, batches, single_steps=bool(state.limit))

    def after_fit(self, batches: Any, state: TrainingState) -> None:
        optimizer = backend.inner_optimizer(self)
        if optimizer.gradient_accumulation_steps and not int(optimizer.iterations):
            warn(
                f"The model is still untrained: its first step needs "
                f"{self.settings.batch_size:,} triples, and an epoch has at most "
                f"{len(batches.triples):,}. Use a smaller `batch_size`, or train for longer."
            )

    def queried_digest(self) -> str:
        return exporting.digest(map(backend.view, self.weights))

    def word_vectors(self) -> WordVectors:
        """The vocabulary's vectors, which also embed unseen words. Later training leaves them."""
        self.warn_if_untrained()
        return export.word_vectors(self.network, self.assets)

    @property
    def splitter(self) -> str:
        """What cuts words: "entropy", which is the paper's rule, "lexicon" or "supervised"."""
        return self._splitter.name if self._splitter else "entropy"

    def fit_splitter(
        self,
        corpus: Corpus,
        segmentations: stems.Segmentations | None = None,
        *,
        encoding: str = "utf-8",
    ) -> None:
        """Replaces the paper's rule for cuts, in `segment`, `embed_sentences` and later training.

        Args:
            corpus: Gives the lexicon. It needs no trees, and may be larger than the training text.
            segmentations: A Morpho Challenge file, its `Benchmark`, or each word's
                morphs, to train a boundary head on. Without them the splitter is unsupervised.
            encoding: That of the file.
        """
        check_corpus("fit_splitter", corpus)
        lexicon, head = Lexicon.from_counts(corpus.words, corpus.counts), None
        if segmentations is not None:
            gold = stems.checked_segmentations(segmentations, self.assets.text_settings, encoding)
            head = stems.fit_head(self.network.word_reader, self.alphabet, lexicon, gold)
        self._splitter = MorphSegmenter(lexicon, head)
        self.assets.extra.splitter = self._splitter.to_dict()

    def load_assets(self, folder: PathLike) -> None:
        super().load_assets(folder)
        self._take_splitter(self.assets.extra.splitter)

    def take_weights(
        self, path: PathLike, header: Header, skip_mismatch: bool, **kwargs: Any
    ) -> None:
        """Takes the splitter too, if the file says which it was."""
        super().take_weights(path, header, skip_mismatch, **kwargs)
        if header.settings and not skip_mismatch:
            self._take_splitter(header.extra.get("splitter"))

    def _take_splitter(self, saved: dict[str, Any] | None) -> None:
        self.assets.extra.splitter = saved
        self._splitter = MorphSegmenter.from_dict(saved) if saved else None

    def for_inference(self, documents: bool) -> Self:
        small = self.rebuilt(self.settings, self.sizes, self.assets.copy(self.vocabulary))
        if documents:
            small._take_splitter(self.assets.extra.splitter)
        else:
            small._take_splitter(self._segmenter().for_shipping(self.vocabulary.words))
        return small

    def segment(self, words: Iterable[str], *, splitter: str | None = None) -> list[list[str]]:
        """Each word's stems, by `self.splitter` or the one named.

        Words are first normalised as the corpus was.

        Args:
            words: A list of words, seen or unseen.
            splitter: "entropy", or once fitted "lexicon" or "supervised".
        """
        return self._segmenter().segment(words, splitter)

    def entropies(self, words: Iterable[str]) -> list[np.ndarray]:
        """For each word, the next-character entropy in nats after each of its characters.

        Args:
            words: A list of words, seen or unseen.
        """
        return self._segmenter().entropies(words)

    def _segmenter(self) -> Segmenter:
        reader, text_settings = self.network.word_reader, self.assets.text_settings
        return Segmenter(reader, self.alphabet, self._splitter, text_settings)

    def embed_sentences(
        self,
        sentences: Iterable[Text],
        heads: Iterable[Sequence[int]] | None = None,
        *,
        parser: str | Parser | None = None,
    ) -> np.ndarray:
        """The root of each sentence's tree, `[sentences, dimension]`.

        Words of unknown characters are left out, and an empty sentence gets zeros and a warning.
        One of over 1,000 tokens is cut as in a corpus, and gets the mean of its parts.

        Args:
            sentences: Each is raw text, taken as one sentence, or a list of tokens.
            heads: Trees for token lists: each token's head, counting from 0; -1 at the root.
            parser: Parses where there are no `heads`. By default, the corpus's own parser.
        """
        self.warn_if_untrained()
        alphabet = self.alphabet
        parsed = reading.parsed_sentences(sentences, heads, parser, self.assets.text_settings)
        parsed = [reading.readable(one, alphabet) for one in parsed]
        cuts = self._given_cuts(word for one in parsed for word in one.tokens)
        vectors = reading.sentence_vectors(self.network.sentence_reader, alphabet, parsed, cuts)
        warn_of_zeros(vectors)
        return vectors

    def to_backbone(self) -> Backbone:
        """Returns Figure 9 as a trainable Keras model, with a copy of this model's weights.

        Its `"pooled_output"` is what `embed_sentences` gives. Its `"sequence_output"` has each
        token's word vector, before any teacher's projection.
        """
        self.warn_if_untrained()
        return build_backbone(
            self.network, self.alphabet, self.assets.text_settings, self._splitter
        )

    def generate(
        self,
        prompt: str | Iterable[str] = "",
        length: int = 450,
        temperature: float = 1.0,
        seed: int | None = 0,
    ) -> Any:
        """The prompt and `length` more characters; for a list of prompts, a list.

        The model has read tokens joined by spaces, and writes them so.

        Args:
            prompt: A string, or a list of them.
            length: The characters to add to each prompt.
            temperature: Lower is more cautious, and 0 always takes the likeliest character.
            seed: None gives new text on each call.
        """
        single = isinstance(prompt, str) or not isinstance(prompt, Iterable)
        prompts: list[Any] = [prompt] if single else list(prompt)
        if not all(isinstance(one, str) for one in prompts):
            raise InputError(f"`prompt` must be a str or a list of them. Received: {prompt!r:.60}.")
        read = [generation.as_read(one, self.assets.text_settings) for one in prompts]
        endings = generation.generate(
            self.network.text_reader, self.alphabet, read, length, temperature, seed
        )
        texts = [one + ending for one, ending in zip(prompts, endings, strict=True)]
        return texts[0] if single else texts

    def generate_from(
        self,
        corpus: Corpus,
        samples: int = running_text.SAMPLES,
        length: int = 450,
        temperature: float = 1.0,
        seed: int | None = 0,
    ) -> running_text.Samples:
        """The paper's experiment: goes on from the corpus's own text, and counts the new words.

        Args:
            corpus: Gives the prompts, and the words that are not new.
            samples: How many prompts to draw.
            length: The characters to add to each prompt.
            temperature: Lower is more cautious, and 0 always takes the likeliest character.
            seed: None gives new text on each call.
        """
        check_corpus("generate_from", corpus)
        check_count("samples", samples, 1)
        check_count("seed", seed, optional=True)
        words = self._normalized_words(corpus)
        prompts = running_text.draw_prompts(corpus, words, samples, seed)
        endings = generation.generate(
            self.network.text_reader, self.alphabet, prompts, length, temperature, seed
        )
        return running_text.count_words(prompts, endings, words)

    def bits_per_character(self, corpus: Corpus) -> float:
        """The cross entropy of all the corpus's tokens, each with a space after it.

        The corpus needs no trees. The state starts from zero every 512 characters.

        Args:
            corpus: The text to score.
        """
        check_corpus("bits_per_character", corpus)
        return running_text.bits_per_character(
            self.network.text_scorer, self.alphabet, corpus, self._normalized_words(corpus)
        )

    def _normalized_words(self, corpus: Corpus) -> list[str]:
        return list(map(self.assets.text_settings.normalize, corpus.words))

    def _corpus_cuts(self, corpus: Corpus, training: bool) -> Cuts | None:
        """They depend on the weights, so a resumed run takes those that it began with."""
        words, kept = self._normalized_words(corpus), self.during_fit
        if training and kept.cuts:
            return dict(zip(words, map(set, kept.cuts), strict=True))
        cuts = self._given_cuts(words)
        if training and cuts:
            kept.cuts = [sorted(map(int, cuts[word])) for word in words]
        return cuts

    def _given_cuts(self, words: Iterable[str]) -> Cuts | None:
        """The fitted splitter's cuts. The entropy rule needs none: it runs inside the graph."""
        if self._splitter is None:
            return None
        words = list(dict.fromkeys(words))
        return dict(zip(words, self._segmenter().cuts(words), strict=True))
