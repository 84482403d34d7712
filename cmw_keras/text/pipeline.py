"""From a reader's events to final sentences: tokenize, parse, normalize and chunk."""

import sys
from collections.abc import Callable, Iterable, Iterator

from cmw_keras.errors import InputError
from cmw_keras.text import trees
from cmw_keras.text.events import Deferred, Event, Note, Sentence, Text
from cmw_keras.text.sentences import split_sentences
from cmw_keras.text.tokens import (
    MAX_SENTENCE_TOKENS,
    MAX_WORD_CHARACTERS,
    Tokenizer,
    is_punctuation,
    normalize,
    tokenize,
)

_CACHED_SPELLINGS = 1 << 20


def process(
    events: Iterable[Event],
    *,
    lowercase: bool,
    punctuation: bool,
    tokenizer: Tokenizer | None = None,
    parse: Callable[[Iterator[Event]], Iterator[Event]] | None = None,
) -> Iterator[Event]:
    """Yields the events with every `Text` replaced by sentences, none of them empty.

    Parsing comes before normalizing, because it needs case and punctuation.
    """
    spell = _Spellings(lowercase, punctuation).__getitem__
    stream = _tokenized(events, tokenizer)
    return _normalized(parse(stream) if parse else stream, spell)


def checked_tokens(tokens: object, what: str) -> list[str]:
    """A user's tokens as a list without blank ones. Refuses a string, lest it become letters."""
    if isinstance(tokens, str | bytes) or not isinstance(tokens, Iterable):
        raise InputError(
            f"{what} must be a list of tokens, such as ['a', 'b'], not {tokens!r:.60}. Split it "
            "first, or give raw text to Corpus.from_texts."
        )
    listed = list(tokens)
    for token in listed:
        if not isinstance(token, str):
            raise InputError(f"{what} holds {token!r:.60} ({type(token).__name__}), not a str.")
    return [str(token) for token in listed if token.strip()]


class _Spellings(dict[str, str]):
    """The stored form of each token, or "" if it is dropped. A bounded cache."""

    def __init__(self, lowercase: bool, punctuation: bool) -> None:
        self._lowercase, self._punctuation = lowercase, punctuation

    def __missing__(self, token: str) -> str:
        if len(self) >= _CACHED_SPELLINGS:
            self.clear()
        kept = self._punctuation or token.isalnum() or not is_punctuation(token)
        word = sys.intern(normalize(token, self._lowercase)) if kept else ""
        if len(token) <= MAX_WORD_CHARACTERS:
            self[token] = word
        return word


def _tokenized(events: Iterable[Event], tokenizer: Tokenizer | None) -> Iterator[Event]:
    for event in events:
        if isinstance(event, Text):
            for text in split_sentences(event.pieces, one_sentence=event.one_sentence):
                if tokenizer is None:
                    yield from _within_limits(Sentence(tokenize(text)))
                else:
                    tokens = checked_tokens(tokenizer(text), "The tokenizer's result")
                    yield from _within_limits(Sentence(tokens))
        elif isinstance(event, Deferred):
            yield from _tokenized(event.make(), tokenizer)
        elif isinstance(event, Sentence):
            yield from _within_limits(event)
        else:
            yield event


def _within_limits(sentence: Sentence) -> Iterator[Event]:
    tokens, heads = sentence
    if not tokens:
        return
    if max(map(len, tokens)) > MAX_WORD_CHARACTERS:
        yield from (
            Note("repaired", "long words shortened")
            for token in tokens
            if len(token) > MAX_WORD_CHARACTERS
        )
    if len(tokens) <= MAX_SENTENCE_TOKENS:
        yield sentence
        return
    yield Note("repaired", "long sentences chunked")
    for start in range(0, len(tokens), MAX_SENTENCE_TOKENS):
        stop = start + MAX_SENTENCE_TOKENS
        yield Sentence(tokens[start:stop], heads and trees.window(heads, start, stop))


def _normalized(events: Iterator[Event], spell: Callable[[str], str]) -> Iterator[Event]:
    for event in events:
        if not isinstance(event, Sentence):
            yield event
            continue
        spelled, heads = list(map(spell, event.tokens)), event.heads
        if words := list(filter(None, spelled)):
            if heads and len(words) < len(spelled):
                heads = trees.prune(heads, [index for index, word in enumerate(spelled) if word])
            yield Sentence(words, heads)
        else:
            yield Note("skipped", "sentences of punctuation only")
