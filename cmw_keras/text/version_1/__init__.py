"""The first tokenizing rules. Corpora and models that were made with them keep them for good."""

import re
from collections.abc import Callable
from functools import cache

import regex

from cmw_keras.text.tokens import MAX_WORD_CHARACTERS
from cmw_keras.text.unicode import compose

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
_INVISIBLE = re.compile("[\u00ad\u2060\ufeff]")  # soft hyphen, word joiner, byte order mark
_OTHER_STOP = re.compile("[。！？।؟]+[」』”）]*")  # Punkt knows only . ? !


def clean(text: str) -> str:
    return text if text.isascii() else compose(_INVISIBLE.sub("", text))


def split_sentences(text: str) -> list[str]:
    text = " ".join(clean(text).split())
    parts = [text] if text.isascii() else _OTHER_STOP.sub("\\g<0>\n", text).split("\n")
    return [sentence for part in parts for sentence in _punkt()(part.strip())]


def tokenize(sentence: str) -> list[str]:
    tokens: list[str] = []
    for part in sentence.split():
        tokens += [part] if part.isalpha() else _TOKEN.findall(part, concurrent=False)
    return tokens


def normalize(word: str, lowercase: bool) -> str:
    word = compose(word.lower() if lowercase else word)
    return word if word == "’" else word[:MAX_WORD_CHARACTERS].replace("’", "'")


@cache
def _punkt() -> Callable[[str], list[str]]:
    from cmw_keras.text.version_1.punkt import PunktSplitter  # NLTK takes a second to import

    return PunktSplitter()
