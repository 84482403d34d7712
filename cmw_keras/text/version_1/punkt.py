"""NLTK's Punkt sentence splitter, given English word lists in place of downloaded data."""

import re

from nltk.tokenize.punkt import PunktLanguageVars, PunktParameters, PunktSentenceTokenizer

from cmw_keras.text import english

_POSSIBLE_STOP = re.compile(r"[.?!](?=\W)")
_STOP_IN_CONTEXT = re.compile(PunktLanguageVars().period_context_re().pattern, re.VERBOSE)
_STOP_BEFORE_WORD = re.compile(r"""\."? (?=["(]?[A-Za-z])""")


class _Language(PunktLanguageVars):
    def period_context_re(self) -> re.Pattern[str]:
        """Punkt's pattern for stops, without its slow check of the time at each character."""
        return _STOP_IN_CONTEXT


class PunktSplitter:
    """Gives Punkt's sentences faster, by asking it only about the doubtful stops."""

    def __init__(self) -> None:
        parameters = PunktParameters()
        parameters.abbrev_types = set(english.ABBREVIATIONS.split())
        parameters.sent_starters = set(english.STARTERS.split())
        numbered = english.BEFORE_NUMBERS.split()
        parameters.collocations = {(word, "##number##") for word in numbered}
        self.punkt = PunktSentenceTokenizer(parameters, lang_vars=_Language())
        self._abbreviations = parameters.abbrev_types

    def __call__(self, text: str) -> list[str]:
        """Splits text whose words are parted by single spaces."""
        sentences, start = [], 0
        for match in _STOP_BEFORE_WORD.finditer(text):
            stop = match.start()
            if self._ends_sentence(text[text.rfind(" ", 0, stop) + 1 : stop], text[match.end()]):
                sentences += self._split_doubtful(text[start : match.end() - 1], stop - start)
                start = match.end()
        return sentences + self._split_doubtful(text[start:], len(text) - start)

    def _ends_sentence(self, word: str, following: str) -> bool:
        """True where Punkt is sure to cut after `word` and a stop."""
        if word.isalpha():
            return len(word) > 1 and word.lower() not in self._abbreviations
        closed = word.endswith((")", '"')) and word.strip('()"').isalnum()
        return closed or (len(word) > 1 and word.isalnum() and following.isupper())

    def _split_doubtful(self, text: str, end: int) -> list[str]:
        if _POSSIBLE_STOP.search(text, 0, end + 1):
            return self.punkt.tokenize(text)
        return [text] if text else []
