"""From files and strings to documents, paragraphs, sentences, tokens and trees.

Tokenizing a query needs neither readers nor parsers, so they are imported when first used.
"""

from typing import TYPE_CHECKING

from cmw_keras._lazy import lazy_names
from cmw_keras.text.settings import TextSettings
from cmw_keras.text.tokens import MAX_SENTENCE_TOKENS, MAX_WORD_CHARACTERS, Tokenizer

if TYPE_CHECKING:
    from cmw_keras.text.parsers import Parser, get_parser
    from cmw_keras.text.readers import FORMATS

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
    __name__, {"FORMATS": "readers", "Parser": "parsers", "get_parser": "parsers"}
)
