"""From files and strings to documents, paragraphs, sentences, tokens and trees."""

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
