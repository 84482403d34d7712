"""What a token is."""

import re
import unicodedata
from collections.abc import Callable
from functools import partial

import regex

MAX_WORD_CHARACTERS = 100
MAX_SENTENCE_TOKENS = 1000

Tokenizer = Callable[[str], list[str]]

_TOKEN = regex.compile(
    r"""
      (?:\p{L}\.){2,}+                              # U.S.  e.g.
    | [\p{L}\p{N}] [\p{L}\p{N}\p{M}\u200c\u200d]*+  # a word, with its marks and joiners,
      (?: (?: ['’_] | (?<=\d)[.,](?=\d) )           # which goes on in city's, a_b and 1,000.5
          [\p{L}\p{N}] [\p{L}\p{N}\p{M}\u200c\u200d]*+ )*+
    | \p{Regional_Indicator}{2}                     # a flag
    | [^\s\p{Cc}\p{Cf}] (?: [\p{M}\p{Emoji_Modifier}] | \u200d\p{So} )*+  # a sign or an emoji
    """,
    regex.VERBOSE,
)
_signs_and_words = partial(_TOKEN.findall, concurrent=False)  # keeping the GIL is faster
# The same rule for ASCII alone, which the standard library matches several times faster.
_ASCII_TOKEN = re.compile(
    r"(?:[A-Za-z]\.){2,}+|[A-Za-z0-9]++(?:(?:['_]|(?<=\d)[.,](?=\d))[A-Za-z0-9]++)*+|[!-~]"
)
_PUNCTUATION = regex.compile(r"[\p{P}\p{Sm}\p{Sc}\p{Sk}]+")


def tokenize(sentence: str) -> list[str]:
    """Cuts a sentence into words, numbers and single signs."""
    if sentence.isascii():
        return _ASCII_TOKEN.findall(sentence)
    tokens = []
    for run in sentence.split():
        if run.isalpha():  # most are, and the pattern is slow
            tokens.append(run)
        else:
            tokens += _signs_and_words(run)
    return tokens


def is_punctuation(token: str) -> bool:
    """True of punctuation, maths and currency signs, but not of emoji."""
    return _PUNCTUATION.fullmatch(token) is not None


def normalize(word: str, lowercase: bool) -> str:
    """Gives the one spelling under which a corpus stores `word`."""
    word = unicodedata.normalize("NFC", word.lower() if lowercase else word)
    return word if word == "’" else word[:MAX_WORD_CHARACTERS].replace("’", "'")
