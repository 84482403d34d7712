"""NLTK's Punkt sentence splitter, given English word lists in place of downloaded data."""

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


class Punkt(PunktSentenceTokenizer):
    """Punkt with fixed parameters."""

    def __init__(self) -> None:
        parameters = PunktParameters()
        parameters.abbrev_types = set(_ABBREVIATIONS.split())
        parameters.sent_starters = set(_STARTERS.split())
        numbered = _ABBREVIATIONS_BEFORE_NUMBERS.split()
        parameters.collocations = {(word, "##number##") for word in numbered}
        super().__init__(parameters)
        self._doubtful = parameters.abbrev_types.union(numbered)

    def text_contains_sentbreak(self, text: str) -> bool:
        """Answers the commonest case, an ordinary word and a full stop, without Punkt's passes."""
        word, stop, following = text.partition(". ")
        if stop and following and len(word) > 1 and word.isalpha():
            return word.lower() not in self._doubtful or super().text_contains_sentbreak(text)
        return super().text_contains_sentbreak(text)
