"""How a corpus's text was prepared, so that a model can treat new text in the same way."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import KW_ONLY, dataclass, field, fields
from functools import cached_property
from itertools import chain
from typing import Any, Self

from cmw_keras.errors import InputError
from cmw_keras.text import pipeline, tokens, unicode, version_1
from cmw_keras.text.events import Event, NewParagraph, Sentence, Text
from cmw_keras.text.memo import Memo
from cmw_keras.text.sentences import split_sentences

RULES_VERSION = 2
_SAVED = ("lowercase", "punctuation", "parser", "custom_tokenizer", "rules_version", "language")


@dataclass(frozen=True)
class TextSettings:
    """The text options that a corpus was built with. Threads may share them, and they pickle.

    Attributes:
        parser: A name for `get_parser`, `"custom"` for a function, or None.
        tokenizer: The user's function, in the process that built the corpus. It is code, so
            only `custom_tokenizer`, the fact that there was one, is saved.
        rules_version: Which built-in rules cut and spell the tokens.
        language: An ISO 639 code such as `"tr"`, or None.
    """

    lowercase: bool = False
    punctuation: bool = True
    parser: str | None = None
    custom_tokenizer: bool = False
    tokenizer: tokens.Tokenizer | None = field(default=None, compare=False, repr=False)
    _: KW_ONLY
    rules_version: int = RULES_VERSION
    language: str | None = None

    @classmethod
    def from_options(
        cls,
        lowercase: bool,
        punctuation: bool,
        parser: str | Callable[..., Any] | None,
        tokenizer: tokens.Tokenizer | None,
        language: str | None = None,
    ) -> Self:
        """From the arguments of `Corpus.build`."""
        if tokenizer is not None and not callable(tokenizer):
            raise InputError(
                f"`tokenizer` must be a function such as str.split, not {tokenizer!r}."
            )
        name = "custom" if callable(parser) else parser
        custom = tokenizer is not None
        return cls(bool(lowercase), bool(punctuation), name, custom, tokenizer, language=language)

    def to_dict(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _SAVED}

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> Self:
        saved = {"rules_version": 1} | saved
        if saved["rules_version"] > RULES_VERSION:
            raise InputError(
                f"The text was tokenized by rules of version {saved['rules_version']}, and this "
                f"cmw_keras knows them up to {RULES_VERSION}. Upgrade cmw_keras."
            )
        return cls(**{name: saved[name] for name in _SAVED if name in saved})

    def summary(self) -> dict[str, Any]:
        """The settings to show to a user."""
        return self.to_dict()

    def tokens(self, text: str | Iterable[str]) -> list[str]:
        """The words that the corpus would hold for a text, or for a list of tokens, of any length.

        >>> TextSettings(lowercase=True, punctuation=False, language="tr").tokens("IŞIK, C++!")
        ['ışık', 'c++']
        """
        if not isinstance(text, str):
            given = tokens.checked_tokens(text, "A text that is not a str")
            return list(filter(None, map(self._spellings.__getitem__, given)))
        if self.custom_tokenizer:  # which is used to one sentence at a time
            return [word for paragraph in self.split(text) for part in paragraph for word in part]
        return list(chain.from_iterable(map(self._words_of_run.__getitem__, text.split())))

    def tokenize(self, sentence: str) -> list[str]:
        """A sentence's tokens as they are written, with their case and punctuation."""
        if self.tokenizer is not None:
            return tokens.checked_tokens(self.tokenizer(sentence), "The tokenizer's result")
        if self.rules_version == 1:
            return version_1.tokenize(version_1.clean(sentence))
        return tokens.tokenize(unicode.clean(sentence))

    def normalize(self, word: str) -> str:
        """The spelling under which the corpus would hold `word`."""
        if self.rules_version == 1:
            return version_1.normalize(word, self.lowercase)
        return tokens.normalize(word, self.lowercase, self.language)

    def split(self, text: str) -> list[list[list[str]]]:
        """Paragraphs of sentences of tokens, as `Corpus.from_texts` would store them.

        >>> TextSettings(lowercase=True).split("Hi there. Bye!")
        [[['hi', 'there', '.'], ['bye', '!']]]
        """
        from cmw_keras.text.readers import plain

        if not isinstance(text, str):
            raise InputError(f"`text` must be a str, not {type(text).__name__}.")
        if self.custom_tokenizer and self.tokenizer is None:
            raise InputError(
                "The corpus was built with your own tokenizer, which files cannot hold. Give "
                "token lists in place of text."
            )
        paragraphs: list[list[list[str]]] = []
        for event in self.process(plain.paragraphs(plain.pieces_of(text))):
            if isinstance(event, NewParagraph):
                paragraphs.append([])
            elif isinstance(event, Sentence):
                paragraphs[-1].append(event.tokens)
        return [paragraph for paragraph in paragraphs if paragraph]

    def process(
        self, events: Iterable[Event], parse: pipeline.Stage | None = None
    ) -> Iterator[Event]:
        """A reader's events, with every text replaced by the sentences to store."""
        return pipeline.process(events, self._sentences, self._spellings.__getitem__, parse)

    def __getstate__(self) -> dict[str, Any]:
        """Leaves the caches out."""
        return {each.name: getattr(self, each.name) for each in fields(self)}

    def _sentences(self, text: Text) -> Iterator[list[str]]:
        return map(self.tokenize, split_sentences(text.pieces, one_sentence=text.one_sentence))

    @cached_property
    def _spellings(self) -> Memo[str]:
        """The stored form of each token, or "" if it is dropped."""

        def spell(token: str) -> str:
            kept = self.punctuation or not tokens.is_punctuation(token)
            return word if kept and (word := self.normalize(token)).strip() else ""

        return Memo(spell)

    @cached_property
    def _words_of_run(self) -> Memo[list[str]]:
        """The stored words of each run of characters between spaces."""
        spell = self._spellings.__getitem__
        return Memo(lambda run: list(filter(None, map(spell, self.tokenize(run)))))
