"""NLTK's Punkt sentence splitter, given English word lists in place of downloaded data."""

import re

from nltk.tokenize.punkt import PunktParameters, PunktSentenceTokenizer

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
_STOP = re.compile(r"[.?!]")
_STOP_BEFORE_CAPITAL = re.compile(r"\. (?=[A-Z])")


class Splitter:
    """Gives Punkt's sentences faster, by asking it only about the doubtful stops."""

    def __init__(self) -> None:
        parameters = PunktParameters()
        parameters.abbrev_types = set(_ABBREVIATIONS.split())
        parameters.sent_starters = set(_STARTERS.split())
        numbered = _ABBREVIATIONS_BEFORE_NUMBERS.split()
        parameters.collocations = {(word, "##number##") for word in numbered}
        self.punkt = PunktSentenceTokenizer(parameters)
        self._abbreviations = parameters.abbrev_types

    def __call__(self, text: str) -> list[str]:
        """Splits text whose words are parted by single spaces."""
        sentences, start = [], 0
        for match in _STOP_BEFORE_CAPITAL.finditer(text):
            stop = match.start()
            word = text[text.rfind(" ", 0, stop) + 1 : stop]
            if len(word) > 1 and word.isalnum() and word.lower() not in self._abbreviations:
                sentences += self._split_doubtful(text[start : stop + 1])
                start = match.end()
        return sentences + self._split_doubtful(text[start:])

    def _split_doubtful(self, text: str) -> list[str]:
        if _STOP.search(text, 0, len(text) - 1):
            return self.punkt.tokenize(text)
        return [text] if text else []
