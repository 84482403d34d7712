"""NLTK's Punkt sentence splitter, given English word lists in place of downloaded data."""

import re

from nltk.tokenize.punkt import PunktLanguageVars, PunktParameters, PunktSentenceTokenizer

_ABBREVIATIONS = """
    mr mrs ms messrs mme mlle dr prof rev fr sr jr st mt ft gen col maj capt lt sgt adm cmdr gov
    sen rep pres hon inc ltd co corp bros dept univ ave blvd rd etc vs cf viz al approx ca esp
    incl lit pp vol vols ch eds ph.d e.g i.e a.m p.m a.d b.c b.c.e c.e u.s u.s.a u.k u.n u.s.s.r
    d.c n.y l.a b.a m.a m.d b.s m.s b.sc m.sc jan feb apr aug sep sept oct nov dec
"""
_ABBREVIATIONS_BEFORE_NUMBERS = "no nos fig figs eq art sec op mar jun jul est fl"
# After an abbreviation, one of these with a capital starts a sentence.
_STARTERS = """
    the this these that those there he she it they we his her its their in on at for but however
    although after when while if as
"""
_POSSIBLE_STOP = re.compile(r"[.?!](?=\W)")
_STOP_IN_CONTEXT = re.compile(PunktLanguageVars().period_context_re().pattern, re.VERBOSE)
_STOP_BEFORE_WORD = re.compile(r"""\."? (?=["(]?[A-Za-z])""")


class _Language(PunktLanguageVars):
    def period_context_re(self) -> re.Pattern[str]:
        """Punkt's search for stops. Its own checks the time at each character, which is slow."""
        return _STOP_IN_CONTEXT


class Splitter:
    """Gives Punkt's sentences faster, by asking it only about the doubtful stops."""

    def __init__(self) -> None:
        parameters = PunktParameters()
        parameters.abbrev_types = set(_ABBREVIATIONS.split())
        parameters.sent_starters = set(_STARTERS.split())
        numbered = _ABBREVIATIONS_BEFORE_NUMBERS.split()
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
