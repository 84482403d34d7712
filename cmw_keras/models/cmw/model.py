"""The CMW model: training through `CorpusModel`, and what a trained one can do."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Self

import keras
import numpy as np

from cmw_keras.corpus import Corpus, Vocabulary
from cmw_keras.errors import InputError
from cmw_keras.models.archive import Assets
from cmw_keras.models.base import CorpusModel
from cmw_keras.models.cmw import generation, reading
from cmw_keras.models.cmw.alphabet import Alphabet
from cmw_keras.models.cmw.batches import TripleBatches
from cmw_keras.models.cmw.network import Network
from cmw_keras.models.cmw.settings import CMWSettings
from cmw_keras.models.cmw.triples import Triples
from cmw_keras.text import Parser
from cmw_keras.training.optimizers import LayerwiseAdam
from cmw_keras.vectors import WordVectors

# Adam moves every number alike, but a change to the tree compounds over all of a sentence's nodes.
ADAM_FACTORS = {"tree/": 0.03, "neighbors/kernel": 0.3}


@keras.saving.register_keras_serializable(package="cmw_keras")
class CMW(CorpusModel):
    """Reads characters into stems, and stems into sentences that predict their neighbours.

    >>> model = create_model("cmw_small", corpus)
    >>> model.fit(corpus, epochs=3, validation_split=0.2)
    >>> model.word_vectors()["unseenish"].shape
    (256,)
    """

    settings_class = CMWSettings

    def __init__(
        self, settings: CMWSettings, sizes: Mapping[str, int], *, name: str | None = None
    ) -> None:
        network = Network(settings, sizes["characters"], sizes["words"])
        super().__init__(
            inputs=network.inputs,
            outputs=network.outputs,
            settings=settings,
            sizes=sizes,
            part_weights={
                "neighbor": 1.0,
                "character": settings.character_weight,
                "text": settings.text_weight,
            },
            name=name,
        )
        self.network = network

    @classmethod
    def from_corpus(cls, corpus: Corpus, settings: CMWSettings, *, name: str | None = None) -> Self:
        vocabulary = Vocabulary.from_corpus(
            corpus, min_count=settings.min_count, max_size=settings.max_words
        )
        alphabet = Alphabet.from_counts(corpus.words, corpus.counts, settings.max_characters)
        model = cls(settings, {"characters": len(alphabet), "words": len(vocabulary)}, name=name)
        model.assets = Assets(vocabulary, corpus.text_settings, {"alphabet": alphabet.characters})
        # Start at the unigram distribution, so that the tree has only the rest to learn.
        model.network.softmax.bias.assign(np.log(vocabulary.counts / vocabulary.counts.sum()))
        return model

    @property
    def alphabet(self) -> Alphabet:
        return Alphabet(self.assets.extra["alphabet"])

    def make_optimizer(self, **options: Any) -> keras.optimizers.Optimizer:
        if self.settings.accumulation_steps > 1:
            options["gradient_accumulation_steps"] = self.settings.accumulation_steps
        if self.settings.optimizer == "adam":
            rate = self.settings.learning_rate or self.settings.default_rate()
            # With the usual tiny epsilon, the rows of rare words move at full speed on noise.
            return LayerwiseAdam(
                rate,
                factors=ADAM_FACTORS,
                epsilon=3e-5,
                global_clipnorm=self.settings.clipnorm,
                **options,
            )
        return super().make_optimizer(clipnorm=self.settings.clipnorm, **options)

    def make_batches(
        self, corpus: Corpus, validation_split: float, *, training: bool
    ) -> tuple[TripleBatches, TripleBatches | None]:
        def side(validation: bool) -> TripleBatches:
            triples = Triples(corpus, validation_split, validation, self.settings.seed)
            return TripleBatches(
                triples, self.settings, self.vocabulary, self.alphabet, self.assets.text_settings
            )

        return side(False), side(True) if validation_split else None

    def word_vectors(self) -> WordVectors:
        """The vocabulary's vectors, which also embed unseen words. Later training leaves them."""
        reader = keras.models.clone_model(self.network.word_reader)
        reader.set_weights(self.network.word_reader.get_weights())
        alphabet, text_settings = self.alphabet, self.assets.text_settings

        def embed(words: list[str]) -> np.ndarray:
            words = reading.checked_words(words, text_settings)
            return reading.word_vectors(reader, alphabet, words)

        return WordVectors(
            self.vocabulary.words,
            embed(self.vocabulary.words),
            encoder=embed,
            normalize=text_settings.normalize,
        )

    def segment(self, words: Iterable[str]) -> list[list[str]]:
        """Each word's stems. Words are first normalised as the corpus was."""
        words = reading.checked_words(words, self.assets.text_settings, whole=True)
        return reading.segment(self.network.word_reader, self.alphabet, words)

    def entropies(self, words: Iterable[str]) -> list[np.ndarray]:
        """For each word, the next-character entropy in nats after each of its characters."""
        words = reading.checked_words(words, self.assets.text_settings, whole=True)
        return reading.entropies(self.network.word_reader, self.alphabet, words)

    def embed_sentences(
        self,
        sentences: Iterable[str | Sequence[str]],
        heads: Iterable[Sequence[int]] | None = None,
        *,
        parser: str | Parser | None = None,
    ) -> np.ndarray:
        """The root of each sentence's tree, `[sentences, dimension]`.

        Args:
            sentences: Each is raw text, taken as one sentence, or a list of tokens.
            heads: Trees for token lists: each token's head, counting from 0; -1 at the root.
            parser: Parses where there are no `heads`. By default, the corpus's own parser.
        """
        parsed = reading.parsed_sentences(sentences, heads, parser, self.assets.text_settings)
        return reading.sentence_vectors(self.network.sentence_reader, self.alphabet, *parsed)

    def generate(
        self,
        prompt: str | Iterable[str] = "",
        length: int = 450,
        temperature: float = 1.0,
        seed: int | None = 0,
    ) -> Any:
        """The prompt and `length` more characters; for a list of prompts, a list.

        The model has read tokens joined by spaces, and writes them so. A `temperature` of 0 always
        takes the likeliest character. A `seed` of None gives new text on each call.
        """
        single = isinstance(prompt, str) or not isinstance(prompt, Iterable)
        prompts: list[Any] = [prompt] if single else list(prompt)
        if not all(isinstance(one, str) for one in prompts):
            raise InputError(f"`prompt` must be a str or a list of them. Received: {prompt!r:.60}.")
        normalize = self.assets.text_settings.normalize
        read = [" ".join(map(normalize, re.split(r"\s+", one))) for one in prompts]
        endings = generation.generate(
            self.network.text_reader, self.alphabet, read, length, temperature, seed
        )
        texts = [one + ending for one, ending in zip(prompts, endings, strict=True)]
        return texts[0] if single else texts
