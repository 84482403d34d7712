"""How a corpus's text was prepared, so that a model can treat new text in the same way."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from dataclasses import KW_ONLY, dataclass, field, fields, replace
from functools import cached_property
from itertools import chain
from typing import Any, Self

from cmw_keras.errors import InputError
from cmw_keras.text import languages, pipeline, tokens, trees, unicode, version_1
from cmw_keras.text.events import Event, NewParagraph, Sentence, Text
from cmw_keras.text.memo import Memo
from cmw_keras.text.phrases import JOINER, Phrases
from cmw_keras.text.sentences import SentenceSplitter, space_stops

# 3 drops terminal escapes, keeps Hebrew acronyms whole, and ends no sentence inside `EE. UU.`
RULES_VERSION = 3
_OPTIONS = ("lowercase", "punctuation", "parser", "custom_tokenizer", "rules_version", "language")
_BLANK_LINE = re.compile(r"(?>\r\n|[\r\n])[^\S\r\n]*+[\r\n]")


@dataclass(frozen=True)
class TextSettings:
    """The text options that a corpus was built with. Threads may share them, and they pickle.

    Attributes:
        lowercase: Whether tokens are lower-cased.
        punctuation: Whether it is kept.
        parser: A name for `get_parser`, `"custom"` for a function, or None.
        tokenizer: The user's function, in the process that built the corpus. It is code, so
            only `custom_tokenizer`, the fact that there was one, is saved.
        rules_version: Which built-in rules cut and normalize the tokens.
        language: An ISO 639 code such as `"tr"`, or None.
        splitter: What was learned about sentence ends, or None for what the language gives.
        phrases: The pairs of words that are joined.
    """

    lowercase: bool = False
    punctuation: bool = True
    parser: str | None = None
    custom_tokenizer: bool = False
    tokenizer: tokens.Tokenizer | None = field(default=None, compare=False, repr=False)
    _: KW_ONLY
    rules_version: int = RULES_VERSION
    language: str | None = None
    splitter: SentenceSplitter | None = field(default=None, repr=False)
    phrases: Phrases = field(default=Phrases(), repr=False)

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
        code = languages.language_code(language)
        return cls(bool(lowercase), bool(punctuation), name, custom, tokenizer, language=code)

    def to_dict(self) -> dict[str, Any]:
        splitter = self.splitter and self.splitter.to_dict()
        return self.summary() | {"splitter": splitter, "phrases": self.phrases.to_list()}

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> Self:
        if saved["rules_version"] > RULES_VERSION:
            raise InputError(
                f"The text was tokenized by rules of version {saved['rules_version']}, and this "
                f"cmw_keras knows them up to {RULES_VERSION}. Upgrade cmw_keras."
            )
        return cls(
            **{name: saved[name] for name in _OPTIONS},
            splitter=SentenceSplitter.from_dict(saved["splitter"]) if saved["splitter"] else None,
            phrases=Phrases.from_list(saved["phrases"]),
        )

    def summary(self) -> dict[str, Any]:
        """The settings to show to a user: the options, and the number of phrases."""
        return {name: getattr(self, name) for name in _OPTIONS} | {"phrases": len(self.phrases)}

    def tokens(self, text: str | Iterable[str]) -> list[str]:
        """The words that the corpus would hold for a text.

        Args:
            text: A string of any length, or a list of tokens.

        >>> TextSettings(lowercase=True, punctuation=False, language="tr").tokens("IŞIK, C++!")
        ['ışık', 'c++']
        """
        if not isinstance(text, str):
            given = tokens.checked_tokens(text, "A text that is not a str")
            return self.spell(Sentence(given)).tokens
        if self.custom_tokenizer:  # which is used to one sentence at a time
            return [word for paragraph in self.split(text) for part in paragraph for word in part]
        if not self.phrases:
            return list(filter(None, self._words_and_blanks(text)))
        paragraphs = [list(self._words_and_blanks(part)) for part in _BLANK_LINE.split(text)]
        for words in paragraphs:
            self.phrases.join(words)
        return list(filter(None, chain.from_iterable(paragraphs)))

    def has_words(self, text: str) -> bool:
        """Whether the corpus would keep any of the text. It stops reading at the first word."""
        if self.custom_tokenizer:
            return any(isinstance(event, Sentence) for event in self.process([Text([text])]))
        return any(map(self.tokens, text.split()))

    def whitespace_tokens(self, text: str) -> list[str]:
        """The text cut at its spaces, which no token of the built-in rules spans."""
        return (text if self.rules_version == 1 else space_stops(self._visible(text))).split()

    def words_of_whitespace_token(self, token: str) -> Iterable[str]:
        """Its `tokens`, if there are no phrases and no custom tokenizer."""
        if token.isalnum() and (
            token.isascii() or (self.rules_version > 1 and unicodedata.is_normalized("NFC", token))
        ):
            return (self.stored_word(token),)
        return filter(None, self._whitespace_token_words[token])

    def tokenize(self, sentence: str) -> list[str]:
        """A sentence's tokens as they are written, with their case and punctuation."""
        self._check_tokenizer()
        rules = version_1 if self.rules_version == 1 else unicode
        sentence = rules.clean(self._visible(sentence))
        if self.tokenizer is not None:
            found = tokens.checked_tokens(self.tokenizer(sentence), "The tokenizer's result")
        elif self.rules_version == 1:
            found = version_1.tokenize(sentence)
        else:
            found = tokens.tokenize(sentence, hebrew_marks=self.rules_version > 2)
        return tokens.Written(found, sentence) if self.parser else found

    def normalize(self, word: str) -> str:
        """The spelling under which the corpus would hold a word.

        Args:
            word: One word, or the two of a phrase with a space between them.
        """
        if self.rules_version == 1:
            return version_1.normalize(word, self.lowercase)
        word = tokens.normalize(word, self.lowercase, self.language)
        if self.rules_version > 2:
            word = tokens.with_typed_marks(word)
        is_phrase = " " in word and tuple(word.split(" ")) in self.phrases.pairs
        return word.replace(" ", JOINER) if is_phrase else word

    def stored_word(self, token: str) -> str:
        """`normalize`, or "" for a token that the corpus would drop."""
        word = token.lower() if self.lowercase else token
        is_plain = word.isalnum() and (word.isascii() or unicodedata.is_normalized("NFC", word))
        if is_plain and self.language not in unicode.DOTLESS_I:
            return word[: tokens.MAX_WORD_CHARACTERS]
        if not self.punctuation and tokens.is_punctuation(token):
            return ""
        if self.rules_version > 1 and not (token.isprintable() or unicode.clean(token)):
            return ""
        word = self.normalize(token)
        return "" if word.isspace() else word

    def spell(self, sentence: Sentence) -> Sentence:
        """The stored words of written tokens, and what is left of their tree."""
        words, heads = list(map(self._stored_words.__getitem__, sentence.tokens)), sentence.heads
        if self.phrases:
            self.phrases.join(words, heads)
        kept = list(filter(None, words))
        if heads and len(kept) < len(words):
            heads = trees.prune(heads, [place for place, word in enumerate(words) if word])
        return Sentence(kept, heads)

    def split(self, text: str) -> list[list[list[str]]]:
        """Paragraphs of sentences of tokens, as `Corpus.from_texts` would store them.

        Args:
            text: One document, in which blank lines part the paragraphs.

        >>> TextSettings(lowercase=True).split("Hi there. Bye!")
        [[['hi', 'there', '.'], ['bye', '!']]]
        """
        from cmw_keras.text.readers import plain  # which loads every reader, and is slow

        if not isinstance(text, str):
            raise InputError(f"`text` must be a str, not {type(text).__name__}.")
        self._check_tokenizer()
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
        """A reader's events, with every text replaced by the sentences to store.

        `parse` adds trees. It comes before normalizing, because it needs case and punctuation.
        """
        split = version_1.split_sentences if self.rules_version == 1 else self.sentence_splitter
        stream = pipeline.in_blocks(pipeline.expanded(events), self.sentence_splitter)
        stream = pipeline.tokenized(stream, lambda text: split(self._visible(text)), self.tokenize)
        return pipeline.normalized(parse(stream) if parse else stream, self.spell)

    @cached_property
    def sentence_splitter(self) -> SentenceSplitter:
        if self.splitter:
            return self.splitter
        plurals = self.rules_version > 2 and self.language in languages.DOUBLING_INITIALS
        return replace(languages.known_splitter(self.language), plurals=plurals)

    def __getstate__(self) -> dict[str, Any]:
        """Leaves the caches out."""
        return {each.name: getattr(self, each.name) for each in fields(self)}

    def _check_tokenizer(self) -> None:
        if self.custom_tokenizer and self.tokenizer is None:
            raise InputError(
                "The corpus was built with your own tokenizer, which files cannot hold. Give "
                "token lists in place of text."
            )

    def _visible(self, text: str) -> str:
        return unicode.without_escapes(text) if self.rules_version > 2 else text

    def _words_and_blanks(self, text: str) -> Iterator[str]:
        """A blank stands for a token that is dropped, across which no phrase is joined."""
        return chain.from_iterable(
            map(self._whitespace_token_words.__getitem__, self.whitespace_tokens(text))
        )

    @cached_property
    def _stored_words(self) -> Memo[str]:
        return Memo(self.stored_word)

    @cached_property
    def _whitespace_token_words(self) -> Memo[tuple[str, ...]]:
        """The `stored_word` of each token in a whitespace token."""

        def words(token: str) -> tuple[str, ...]:
            if token.isascii() and token.isalnum():
                return (self.stored_word(token),)
            plain = token.isascii() and self.rules_version > 1 and not self.custom_tokenizer
            found = tokens.split_whitespace_token(token) if plain else self.tokenize(token)
            return tuple(map(self._stored_words.__getitem__, found))

        return Memo(words)
