"""From a reader's events to final sentences: tokenize, parse, normalize and chunk."""

from collections.abc import Callable, Iterable, Iterator

from cmw_keras.text import trees
from cmw_keras.text.events import Deferred, Event, Note, Sentence, Text
from cmw_keras.text.tokens import MAX_SENTENCE_TOKENS, MAX_WORD_CHARACTERS, checked_tokens

__all__ = ["Stage", "checked_tokens", "process"]

Stage = Callable[[Iterator[Event]], Iterator[Event]]
Cut = Callable[[Text], Iterable[list[str]]]


def process(
    events: Iterable[Event], cut: Cut, spell: Callable[[str], str], parse: Stage | None
) -> Iterator[Event]:
    """Yields the events with every `Text` replaced by sentences, none of them empty.

    Args:
        cut: Gives a text's sentences as tokens.
        spell: Gives a token's stored form, or "" to drop it.
        parse: Adds trees. It comes before `spell`, because it needs case and punctuation.
    """
    stream = _tokenized(events, cut)
    return _normalized(parse(stream) if parse else stream, spell)


def _tokenized(events: Iterable[Event], cut: Cut) -> Iterator[Event]:
    for event in events:
        if isinstance(event, Text):
            for tokens in cut(event):
                yield from _within_limits(Sentence(tokens))
        elif isinstance(event, Deferred):
            yield from _tokenized(event.make(), cut)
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
