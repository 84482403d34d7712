"""From files and strings to documents, paragraphs, sentences, tokens and trees.

Tokenizing a query needs no reader, and opening a file no tokenizer, so each name is imported when
it is first used.
"""

from typing import TYPE_CHECKING

from cmw_keras._lazy import lazy_names

if TYPE_CHECKING:
    from cmw_keras.text.parsers import Parser, get_parser
    from cmw_keras.text.readers import FORMATS
    from cmw_keras.text.settings import TextSettings
    from cmw_keras.text.tokens import MAX_SENTENCE_TOKENS, MAX_WORD_CHARACTERS, Tokenizer

__all__ = [
    "FORMATS",
    "MAX_SENTENCE_TOKENS",
    "MAX_WORD_CHARACTERS",
    "Parser",
    "TextSettings",
    "Tokenizer",
    "get_parser",
]

__getattr__, __dir__ = lazy_names(
    __name__,
    {
        "FORMATS": "readers",
        "MAX_SENTENCE_TOKENS": "tokens",
        "MAX_WORD_CHARACTERS": "tokens",
        "Parser": "parsers",
        "TextSettings": "settings",
        "Tokenizer": "tokens",
        "get_parser": "parsers",
    },
)
