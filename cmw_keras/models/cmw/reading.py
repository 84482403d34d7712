"""Runs words and sentences through a trained network, in chunks of fixed shapes."""

import operator
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import keras
import numpy as np
from scipy import special

from cmw_keras.embeddings.characters import CharacterModel, is_readable
from cmw_keras.errors import InputError
from cmw_keras.layers.part import run
from cmw_keras.models.cmw.alphabet import Alphabet
from cmw_keras.models.cmw.packs import Cuts, pack_sentences, pack_words, stack
from cmw_keras.text import (
    MAX_SENTENCE_TOKENS,
    MAX_WORD_CHARACTERS,
    Parser,
    TextSettings,
    get_parser,
    trees,
)
from cmw_keras.text.events import Sentence
from cmw_keras.text.given import Text, as_column, as_text, each_text
from cmw_keras.text.tokens import Written
from cmw_keras.text.unicode import clean

WIDTH = MAX_WORD_CHARACTERS + 2
WORDS_A_CHUNK = 1024
SENTENCES_A_CHUNK = 64

Output = tuple[np.ndarray, np.ndarray] | None  # a taught model's kernel and bias


def checked_words(
    words: Iterable[str], text_settings: TextSettings, *, whole: bool = False
) -> list[str]:
    """The words as a corpus would hold them. Long ones are shortened.

    Words to be cut up (`whole`) are refused if long, and lose any whitespace at their ends.
    """
    listed = _listed(as_column(words, "words"), "words")
    for word in listed:
        if not isinstance(word, str) or not word.strip():
            raise InputError(f"A word must be a str that is not blank. Received: {word!r:.60}.")
        if whole and len(word) > MAX_WORD_CHARACTERS:
            raise InputError(
                f"A word may have at most {MAX_WORD_CHARACTERS} characters, and the one that "
                f"starts {word[:20]!r} has {len(word):,}. Split or shorten it."
            )
    return [text_settings.normalize(word.strip() if whole else word) for word in listed]


def word_vectors(reader: keras.Model, alphabet: Alphabet, words: Sequence[str]) -> np.ndarray:
    """The forward state at each word's last character, and the backward state at its first."""
    vectors = np.empty((len(words), 2 * reader.output["forward"].shape[-1]), np.float32)
    for vector, word in zip(vectors, read(reader, alphabet, words), strict=True):
        vector[:] = np.concatenate([word["forward"][-1], word["backward"][0]])
    return vectors


def unseen_vectors(
    characters: CharacterModel, output: Output, text_settings: TextSettings, words: list[str]
) -> np.ndarray:
    """`word_vectors` in NumPy, which unlike TensorFlow works in a forked process."""
    return projected(characters.word_vectors(checked_words(words, text_settings)), output)


def projected(states: np.ndarray, output: Output) -> np.ndarray:
    """Words' vectors from their states. The zeros of a word that cannot be read stay zeros."""
    if output is None:
        return states
    return (states @ output[0] + output[1]) * states.any(axis=1, keepdims=True)


def entropies(reader: keras.Model, alphabet: Alphabet, words: Sequence[str]) -> list[np.ndarray]:
    return [
        special.entr(special.softmax(word["logits"], axis=-1)).sum(axis=-1)
        for word in read(reader, alphabet, words)
    ]


def parsed_sentences(
    sentences: Iterable[Text],
    heads: Iterable[Sequence[int]] | None,
    parser: str | Parser | None,
    text_settings: TextSettings,
) -> list[Sentence]:
    """Each sentence's words, and its tree: the one given, or else a parser's."""
    given = list(map(as_text, each_text(sentences, "sentences")))
    if heads is not None and (parser is not None or any(isinstance(s, str) for s in given)):
        raise InputError("`heads` goes with token lists, not with raw text or a `parser`.")
    # A parser sees the text as written, as it did when the corpus was built.
    tokens = [_as_written(one, text_settings) for one in given]
    if heads is not None:
        parses = _checked_trees(tokens, _listed(heads, "heads"))
    elif (parser := parser or text_settings.parser) is None or parser == "custom":
        raise InputError(
            "The model's corpus names no parser that can be run again. Give token lists and "
            "`heads`, or a `parser` such as 'spacy' or 'chain'."
        )
    else:
        parses = _parsed(tokens, get_parser(parser))
    return list(map(text_settings.spell, map(Sentence, tokens, parses)))


def readable(sentence: Sentence, alphabet: Alphabet) -> Sentence:
    """Without the words of which no character is known."""
    words = sentence.tokens
    kept = [place for place, word in enumerate(words) if is_readable(word, alphabet.characters)]
    return Sentence([words[place] for place in kept], trees.prune(sentence.heads or [], kept))


def sentence_vectors(
    reader: keras.Model, alphabet: Alphabet, sentences: list[Sentence], cuts: Cuts | None
) -> np.ndarray:
    """The mean of the roots of each sentence's parts, weighted by their lengths."""
    parts = [
        (row, words[span], trees.window(heads or [], span.start, span.stop))
        for row, (words, heads) in enumerate(sentences)
        for span in _spans(words)
    ]
    vectors = np.zeros((len(sentences), reader.output.shape[-1]), np.float32)
    for first in range(0, len(parts), SENTENCES_A_CHUNK):
        owners, tokens, parses = zip(*parts[first : first + SENTENCES_A_CHUNK], strict=True)
        pack = pack_sentences(tokens, parses, alphabet, WIDTH, cuts)
        rows = _rounded(max(len(pack["characters"]), len(pack["heads"]) / 32))
        sizes = {"characters": rows, "cuts": rows, "spellings": 32 * rows, "heads": 32 * rows}
        roots = run(reader, stack([pack], {**sizes, "roots": SENTENCES_A_CHUNK}))[0]
        for owner, words, root in zip(owners, tokens, roots, strict=False):
            vectors[owner] += len(words) / len(sentences[owner].tokens) * root
    return vectors


def read(
    reader: keras.Model, alphabet: Alphabet, words: Sequence[str]
) -> Iterator[dict[str, np.ndarray]]:
    """For each word, the reader's outputs at its characters."""
    for first in range(0, len(words), WORDS_A_CHUNK):
        chunk = words[first : first + WORDS_A_CHUNK]
        characters, starts = pack_words(chunk, alphabet, WIDTH)
        batch = stack([{"characters": characters}], {"characters": _rounded(len(characters))})
        outputs = run(reader, batch)
        flat = {name: array.reshape(-1, *array.shape[2:]) for name, array in outputs.items()}
        for word, start in zip(chunk, starts, strict=True):
            yield {name: array[start : start + len(word)] for name, array in flat.items()}


def _rounded(rows: float) -> int:
    """A power of two, so that few shapes are compiled."""
    return 2 ** max(2, int(np.ceil(np.log2(rows))))


def _listed(items: Any, name: str) -> list[Any]:
    if isinstance(items, str) or not isinstance(items, Iterable):
        raise InputError(f"`{name}` must be a list. Received: {items!r:.60}.")
    return list(items)


def _as_written(sentence: str | list[str], text_settings: TextSettings) -> list[str]:
    if isinstance(sentence, str):
        text = clean(" ".join(sentence.split()))
        sentence = Written(text_settings.tokenize(text), text)
    checked_words(sentence, text_settings)
    return sentence


def _spans(tokens: Sequence[str]) -> list[slice]:
    firsts = range(0, len(tokens), MAX_SENTENCE_TOKENS)
    return [slice(first, first + MAX_SENTENCE_TOKENS) for first in firsts]


def _parsed(sentences: list[list[str]], parser: Parser) -> list[list[int]]:
    """The parser gets a long sentence in parts."""
    spans = [(row, span) for row, tokens in enumerate(sentences) for span in _spans(tokens)]
    # A slice would lose the spacing of a `Written`.
    parts = [
        sentences[row] if len(sentences[row]) <= MAX_SENTENCE_TOKENS else sentences[row][span]
        for row, span in spans
    ]
    forests: list[list[int]] = [[] for _ in sentences]
    for (row, span), heads in zip(spans, parser(parts), strict=True):
        forests[row] += [head + span.start if head >= 0 else -1 for head in heads]
    return list(map(trees.join_roots, forests))


def _checked_trees(sentences: list[list[str]], given: list[Any]) -> list[list[int]]:
    try:
        parses = [[operator.index(head) for head in heads] for heads in given]
    except TypeError as error:
        raise InputError("`heads` must hold a list of integers for each sentence.") from error
    if list(map(len, parses)) != list(map(len, sentences)):
        raise InputError("`heads` must have one list a sentence, with one head a token.")
    for number, heads in enumerate(parses):
        if fault := trees.find_fault(heads):
            raise InputError(
                f"The heads of sentence {number} are no tree: at token {fault[0]}, {fault[1]}. "
                "Heads count from 0, and the root's is -1."
            )
    return [trees.join_roots(heads) for heads in parses]
