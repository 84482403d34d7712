"""Measures the forward character model on a corpus: bits per character, and the words it writes."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import keras
import numpy as np

from cmw_keras.corpus import Corpus
from cmw_keras.layers.part import run
from cmw_keras.models.cmw.alphabet import PADDING, Alphabet

SAMPLES = 100
PROMPT_CHARACTERS = 40
WINDOW = 512
WINDOWS_A_CHUNK = 64
SPAN_TOKENS = 1 << 17


@dataclass(frozen=True, repr=False)
class Samples:
    """What `generate_from` returns.

    Attributes:
        prompts: The corpus's text that each sample goes on from.
        endings: The text generated after each prompt.
        words: The generated tokens that hold a letter, but for any that an ending cuts short.
        new_words: Those of `words` that are not in the corpus, with repeats.
    """

    prompts: list[str]
    endings: list[str]
    words: list[str]
    new_words: list[str]

    @property
    def texts(self) -> list[str]:
        return [prompt + ending for prompt, ending in zip(self.prompts, self.endings, strict=True)]

    @property
    def new_share(self) -> float:
        """The share of generated words that are not in the corpus; NaN if there are no words."""
        return len(self.new_words) / len(self.words) if self.words else math.nan

    @property
    def distinct_words(self) -> int:
        return len(set(self.words))

    def __repr__(self) -> str:
        return (
            f"<Samples: {len(self.prompts):,} texts, {len(self.words):,} words, "
            f"{self.distinct_words:,} distinct, {len(self.new_words):,} not in the corpus>"
        )


def count_words(prompts: list[str], endings: list[str], corpus_words: list[str]) -> Samples:
    tokens = (token for ending in endings for token in ending.split(" ")[:-1])
    words, known = [token for token in tokens if any(map(str.isalpha, token))], set(corpus_words)
    return Samples(prompts, endings, words, [word for word in words if word not in known])


def draw_prompts(corpus: Corpus, words: list[str], count: int, seed: int | None) -> list[str]:
    """Each runs from the start of a random sentence to the first space after character 40."""
    prompts = []
    for first in np.random.default_rng(seed).integers(corpus.num_sentences, size=count).tolist():
        span = range(first, min(first + PROMPT_CHARACTERS, corpus.num_sentences))
        text = "".join(words[token] + " " for token in corpus.read(span).tokens[:PROMPT_CHARACTERS])
        prompts.append(text[: text.find(" ", PROMPT_CHARACTERS) + 1] or text)
    return prompts


def bits_per_character(
    scorer: keras.Model, alphabet: Alphabet, corpus: Corpus, words: list[str]
) -> float:
    nats = characters = 0.0
    for windows in _windows(alphabet, corpus, words):
        total, count = run(scorer, {"text": windows[None]})
        nats, characters = nats + total.item(), characters + count.item()
    return nats / characters / math.log(2)


def _windows(alphabet: Alphabet, corpus: Corpus, words: list[str]) -> Iterator[np.ndarray]:
    """`[WINDOWS_A_CHUNK, WINDOW + 1]`. Windows overlap by one, so each id is predicted once."""
    for span in corpus.spans(SPAN_TOKENS):
        ids = alphabet.encode(
            "".join(" " + words[token] for token in corpus.read(span).tokens) + " "
        )
        ids = np.pad(ids, (0, (1 - len(ids)) % (WINDOWS_A_CHUNK * WINDOW)), constant_values=PADDING)
        windows = np.lib.stride_tricks.sliding_window_view(ids, WINDOW + 1)[::WINDOW]
        yield from windows.reshape(-1, WINDOWS_A_CHUNK, WINDOW + 1)
