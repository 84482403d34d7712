"""English words that sentence splitting starts from. Rules of version 1 use them too: add none."""

ABBREVIATIONS = """
    mr mrs ms messrs mme mlle dr prof rev fr sr jr st mt ft gen col maj capt lt sgt adm cmdr gov
    sen rep pres hon inc ltd co corp bros dept univ ave blvd rd etc vs cf viz al approx ca esp
    incl lit pp vol vols ch eds ph.d e.g i.e a.m p.m a.d b.c b.c.e c.e u.s u.s.a u.k u.n u.s.s.r
    d.c n.y l.a b.a m.a m.d b.s m.s b.sc m.sc jan feb apr aug sep sept oct nov dec
"""
BEFORE_NUMBERS = "no nos fig figs eq art sec op mar jun jul est fl"
# After an abbreviation, one of these with a capital starts a sentence.
STARTERS = """
    the this these that those there he she it they we his her its their in on at for but however
    although after when while if as
"""
