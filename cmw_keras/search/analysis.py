"""From text to the terms that keywords match. Saved indexes rely on every detail.

These are not the tokens of training. Those keep a text as it is, and these drop whatever a person
might type differently.
"""

import unicodedata
from collections import Counter
from functools import cache
from itertools import pairwise

import regex
import Stemmer

from cmw_keras.text import unicode

MAX_RUN_CHARACTERS = 10_000  # No more is read of what has no space.

# Left out of English queries. In other languages, BM25 gives common words little weight.
_STOP_WORDS = """
    a an the this that these those some any each such other
    i me my we our you your he him his she her it its they them their s
    what which who whom whose when where why how
    am is are was were be been being has have had having do does did
    can could will would shall should may might must
    and or but if then than so as because while not no there also very
    of in on at to for from by with about into over under between through during
"""

# The scripts that put no space between words, and Korean, which puts none before a particle.
_UNSPACED = r"[[\p{Han}\p{Hangul}\p{scx=Hira}\p{scx=Kana}\p{Line_Break=Complex_Context}]&&\p{L}]"
_PIECE = regex.compile(
    rf"""
      ( (?: {_UNSPACED} \p{{M}}* )+ )
    | ( (?: [[\p{{L}}\p{{N}}]--{_UNSPACED}] \p{{M}}* )+ (?: (?:\+\+|\#) (?!\w) )? )  # C++  C#
    | ( \p{{Extended_Pictographic}} )
    """,
    regex.VERBOSE | regex.V1,
)
_CHARACTER = regex.compile(r".\p{M}*")
_INNER_BOUNDARY = regex.compile(
    r"""
      (?<=\p{Ll})(?=\p{Lu}) | (?<=\p{Lu})(?=\p{Lu}\p{Ll}{2})  # getName  HTMLParser, but not URLs
    | (?<=\D)(?=\d) | (?<=\d)(?=\p{L}) | [+\#]+
    """,
    regex.VERBOSE,
)
_BROKEN_AT_LINE_END = regex.compile(r"[\-\u00ad\u2010][ \t]*+\r?\n[ \t]*+(?=\w)")
_ACCENT = regex.compile(r"[[\p{Mn}&&\p{Diacritic}]\u0653-\u0655]", regex.V1)  # and Arabic's hamza
# Unicode decomposes no stroke or ligature, as in ø, ł and œ, but its names give the plain letters.
_LATIN_NAME = regex.compile(
    r"LATIN SMALL (?:LETTER|LIGATURE) (?:DOTLESS )?([A-Z]{1,2})(?: WITH .*)?"
)
_IGNORED = regex.compile(r"[\p{Default_Ignorable_Code_Point}\N{ARABIC TATWEEL}]")
_RAISED_SIGN = regex.compile(r"[\p{So}&&\p{Decomposition_Type=Super}]", regex.V1)  # as in ACME™
# Keyboards differ in which of these they give, and Unicode's normal forms do not join them.
_SAME_KEY = str.maketrans(
    "\N{ARABIC LETTER KEHEH}\N{ARABIC LETTER FARSI YEH}\N{MODIFIER LETTER APOSTROPHE}",
    "\N{ARABIC LETTER KAF}\N{ARABIC LETTER YEH}'",
)
_DIGIT = regex.compile(r"\d")


def runs_of(text: str) -> list[str]:
    """What stands between spaces. A word that is hyphenated at a line's end is one run."""
    text = unicode.without_escapes(text)
    return (_BROKEN_AT_LINE_END.sub("-", text) if "\n" in text else text).split()


class Analyzer:
    """Gives words and their terms. Threads may not share one, because of its stemmer.

    Args:
        language: An ISO 639 code. None is English, and one that Snowball lacks has no stems.
    """

    def __init__(self, language: str | None) -> None:
        self.language = language or "en"
        self.stop_words = frozenset(_STOP_WORDS.split() if self.language == "en" else ())
        try:
            name = "no" if self.language in ("nb", "nn") else self.language
            self.stem = Stemmer.Stemmer(name, maxCacheSize=0).stemWord
        except KeyError:
            self.stem = str

    def words(self, run: str) -> list[str]:
        """A run's pieces, their parts, and all pieces joined, each once and without its case.

        Where a script has no spaces, its words are each character and each two neighbours.

        >>> Analyzer("en").words("XK47-b")
        ['xk47', 'xk', '47', 'b', 'xk47b']
        """
        plain = run.strip('.,;:!?()"')
        if plain.isascii() and plain.isalpha() and (plain.islower() or plain.istitle()):
            return [self._without_case(plain)]
        words, pieces, others = [], [], []
        for unspaced, piece, emoji in _PIECE.findall(_normalized(run[:MAX_RUN_CHARACTERS])):
            if piece:
                pieces.append(piece)
                words += [piece, *filter(None, _INNER_BOUNDARY.split(piece))]
            else:
                characters = _CHARACTER.findall(unspaced or emoji)
                others += [*characters, *map("".join, pairwise(characters))]
        if len(pieces) > 1:
            words.append("".join(pieces))
        return [*dict.fromkeys(map(self._without_case, words)), *others]

    def document_terms(self, run: str) -> list[str]:
        """Each word's stem. One with accents has all the terms by which a query may look for it."""
        terms: list[str] = []
        for word in self.words(run):
            stem = self.stem(word)
            if word.isascii() or (bare := without_accents(word)) == word:
                terms.append(stem)
            else:
                terms += {stem, without_accents(stem), self.stem(bare), as_written(word)}
        return terms

    def query_words(self, text: str) -> Counter[str]:
        """How often a query has each word. Stop words count only if it has nothing else.

        One that is typed as a name is no stop word, as in "IT department" or "Theresa May".
        """
        every, telling = list[str](), list[str]()
        has_case = not text.isupper()
        for place, run in enumerate(runs_of(text)):
            every += (words := self.words(run))
            if has_case and _is_name(run, starts_text=place == 0):
                telling += words
            else:
                telling += [word for word in words if word not in self.stop_words]
        return Counter(telling or every)

    def _without_case(self, word: str) -> str:
        return unicode.lower(word, self.language).casefold()


def _is_name(run: str, starts_text: bool) -> bool:
    is_acronym = run.isupper() and len(run) > 1
    return is_acronym or (not starts_text and run.istitle() and run != "I")


def as_written(word: str) -> str:
    """The term that tells a word from those with other accents, even if they share its stem."""
    return f"={word}"


def without_accents(word: str) -> str:
    return word if word.isascii() else "".join(map(_without_accent, word))


@cache
def _without_accent(character: str) -> str:
    if latin := _LATIN_NAME.fullmatch(unicodedata.name(character, "")):
        return latin[1].lower()
    return unicodedata.normalize("NFC", _ACCENT.sub("", unicodedata.normalize("NFD", character)))


def _normalized(run: str) -> str:
    """Unicode's compatibility form (NFKC) of what is visible, with the digits of ASCII."""
    if run.isascii():
        return run
    run = _IGNORED.sub("", _RAISED_SIGN.sub(" ", unicode.clean(run)))
    run = unicodedata.normalize("NFKC", run).translate(_SAME_KEY)
    return _DIGIT.sub(lambda digit: str(unicodedata.digit(digit[0], digit[0])), run)
