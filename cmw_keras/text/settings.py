"""How a corpus's text was prepared, so that a model can treat new text in the same way."""

from dataclasses import dataclass, field
from typing import Any, Self

from cmw_keras.errors import InputError
from cmw_keras.text import pipeline, tokens
from cmw_keras.text.events import NewParagraph, Sentence
from cmw_keras.text.parsers import Parser
from cmw_keras.text.readers import plain

_SAVED = ("lowercase", "punctuation", "parser", "custom_tokenizer")


@dataclass(frozen=True)
class TextSettings:
    """The text options that a corpus was built with.

    Attributes:
        parser: A name for `get_parser`, `"custom"` for a function, or None.
        tokenizer: The user's function, in the process that built the corpus. It is code, so
            only `custom_tokenizer`, the fact that there was one, is saved.
    """

    lowercase: bool = False
    punctuation: bool = True
    parser: str | None = None
    custom_tokenizer: bool = False
    tokenizer: tokens.Tokenizer | None = field(default=None, compare=False, repr=False)

    @classmethod
    def from_options(
        cls,
        lowercase: bool,
        punctuation: bool,
        parser: str | Parser | None,
        tokenizer: tokens.Tokenizer | None,
    ) -> Self:
        """From the arguments of `Corpus.build`."""
        if tokenizer is not None and not callable(tokenizer):
            raise InputError(
                f"`tokenizer` must be a function such as str.split, not {tokenizer!r}."
            )
        name = "custom" if callable(parser) else parser
        return cls(bool(lowercase), bool(punctuation), name, tokenizer is not None, tokenizer)

    def to_dict(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _SAVED}

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> Self:
        return cls(**{name: saved[name] for name in _SAVED if name in saved})

    def normalize(self, word: str) -> str:
        """The spelling under which the corpus would hold `word`."""
        return tokens.normalize(word, self.lowercase)

    def split(self, text: str) -> list[list[list[str]]]:
        """Paragraphs of sentences of tokens, as `Corpus.from_texts` would store them.

        >>> TextSettings(lowercase=True).split("Hi there. Bye!")
        [[['hi', 'there', '.'], ['bye', '!']]]
        """
        if not isinstance(text, str):
            raise InputError(f"`text` must be a str, not {type(text).__name__}.")
        if self.custom_tokenizer and self.tokenizer is None:
            raise InputError(
                "The corpus was built with your own tokenizer, which files cannot hold. Give "
                "token lists in place of text."
            )
        paragraphs: list[list[list[str]]] = []
        for event in pipeline.process(
            plain.paragraphs(plain.pieces_of(text)),
            lowercase=self.lowercase,
            punctuation=self.punctuation,
            tokenizer=self.tokenizer,
        ):
            if isinstance(event, NewParagraph):
                paragraphs.append([])
            elif isinstance(event, Sentence):
                paragraphs[-1].append(event.tokens)
        return [paragraph for paragraph in paragraphs if paragraph]
