"""Keywords find what a person means, and score it by BM25."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import cmw_keras as ck
from cmw_keras.search import passages
from cmw_keras.search.analysis import Analyzer
from cmw_keras.search.keywords import Keywords

URL = "https://example.com/" + "a" * 100
OTHERS = ["Nothing to see.", "The oil prices rose.", "孩子在学校"]


def found(encoder, documents, query):
    return [label for label, _ in encoder.index(documents).search([query], mode="keywords")[0]]


@pytest.mark.parametrize(
    ("query", "text", "language"),
    [
        ("Boundary Layers", "a boundary layer", None),
        ("acme", "Write to ann@acme.com.", None),
        ("kubernetes", "See https://kubernetes.io/docs/", None),
        ("nlp", "#nlp", None),
        ("xk4711", "XK-4711", None),
        ("XK-4711", "xk4711", None),
        ("4711", "XK4711", None),
        ("user", "getUserName()", None),
        ("parser", "HTMLParser", None),
        ("json", "parseJSONString", None),
        ("احمد", "أحمد", None),
        ("1000", "1,000", None),
        ("acme", "ACME™", None),
        ("竹子", "熊猫喜欢吃竹子。", None),
        ("猫", "熊猫喜欢吃竹子。", "zh"),
        ("iphone", "新しいiPhoneを買った", "ja"),
        ("コーヒー", "ｺｰﾋｰを飲む", "ja"),
        ("ข้าว", "ฉันกินข้าวทุกวัน", "th"),
        ("바다", "바다에서", "ko"),
        ("medico", "médico", None),
        ("medicos", "me\u0301dico", "es"),
        ("médico", "medico", None),
        ("generalites", "généralités", "fr"),
        ("lodz", "Łódź", None),
        ("coeur", "cœur", "fr"),
        ("FUSS", "Fuß", None),
        ("haus", "Häuser", "de"),
        ("bil", "bilene", "nb"),
        ("office", "oﬃce", None),
        ("office", "of\u00adfi\u200dce", None),
        ("7304", "７３０４", None),
        ("7304", "٧٣٠٤", None),
        ("avion", "l’avion", "fr"),
        ("ISTANBUL", "İstanbul'da", "tr"),
        ("isik", "IŞIK", "tr"),
        ("ΟΔΟΣ", "οδός", None),
        ("قلم", "قَلَم", None),
        ("\u0643تاب", "\u06a9تاب", None),
        ("\u06a9تاب", "\u0643تـــاب", "fa"),
        ("hospital", "the hos-\npital", None),
        ("hospital", "the hos\u00ad\r\n  pital", None),
        ("well", "well-\nknown", None),
        ("known", "well-\nknown", None),
        ("error", "\x1b[31merror\x1b[0m", None),
        ("😀", "fine😀", None),
        ("who", "The Who", None),
    ],
)
def test_no_way_of_writing_hides_a_match(encoder_in, query, text, language):
    index = encoder_in(language).index([*OTHERS, text])
    for mode in "hybrid", "keywords":
        assert index.search([query], 1, mode=mode)[0][0][0] == 3


@pytest.mark.parametrize(
    ("first", "second", "language"),
    [
        ("año", "ano", "es"),
        ("papá", "papa", "es"),
        ("schön", "schon", "de"),
        ("má", "mà", "vi"),
        ("कुम", "कम", "hi"),
        ("IT department", "Sales department", None),
        ("vitamin A", "vitamin D", None),
        ("Theresa May", "Theresa Green", None),
        ("C++", "C#", None),
        (URL + "/x", URL + "/y", None),
        ("XK-4711", "XK-4712", None),
    ],
)
def test_what_the_query_tells_apart_stays_apart(encoder_in, first, second, language):
    index = encoder_in(language).index([second, first])
    scores = dict(index.search([first], mode="keywords")[0])
    assert scores[1] > scores.get(0, 0)


def test_a_word_that_a_corpus_holds_in_halves_is_found(encoder):
    texts = ["the hos-\npital is well-\nknown", "a car", "a pet", "a car and a pet"]
    corpus = ck.Corpus.from_texts(texts, lowercase=True, punctuation=False, workers=1)
    results = [found(encoder, corpus, query) for query in ("hospital", "known", "carpet")]
    assert results == [["0"], ["0"], []]


@pytest.mark.parametrize("lowercase", [False, True])
def test_a_corpus_is_searched_by_all_that_its_tokens_keep(encoder, lowercase):
    """Where it has lost the capitals, a name in camel case has no parts."""
    sequence = "gattaca" * 30
    texts = ["Call getUserName().", f"The gene {sequence}.", f"See {URL}/x", "XK-4711"]
    corpus = ck.Corpus.from_texts(texts, lowercase=lowercase, punctuation=False, workers=1)
    queries = ["getUserName", sequence, f"{URL}/x", "xk4711", "user"]
    results = [found(encoder, corpus, query) for query in queries]
    assert results == [["0"], ["1"], ["2"], ["3"], [] if lowercase else ["0"]]


def test_only_neighbours_are_joined_and_only_where_the_word_is_likelier(encoder):
    assert found(encoder, ["A car is no place for a pet."], "carpet") == []
    counts = {"pressure": 90, "pres": 4, "sure": 50, "a": 99, "way": 30, "away": 5}
    text = passages.with_broken_words(["pres", "sure", "a", "way"], counts)
    assert text.split() == ["pres", "sure", "a", "way", "pressure"]


def test_scores_are_bm25_as_a_share_of_the_most():
    texts, query = ["oil oil wheat", "oil", "wing wing wing flow oil", ""], "the oil wing wing yak"
    documents, expected, most = [text.split() for text in texts], np.zeros(4), 0
    for word in query.split()[1:]:
        holders = sum(word in document for document in documents)
        idf = math.log(1 + (4 - holders + 0.5) / (holders + 0.5))
        most += idf
        for row, document in enumerate(documents):
            count = document.count(word)
            expected[row] += idf * count / (count + 0.9 * (0.6 + 0.4 * len(document) / 3))
    analyzer = Analyzer("en")
    scores = Keywords.of(texts, analyzer).scores(query, analyzer)
    np.testing.assert_allclose(scores, expected / most, rtol=1e-6)


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(st.text(st.characters(), max_size=30), st.sampled_from([None, "tr", "ar", "el", "zh"]))
def test_any_text_with_a_word_finds_itself(text, language):
    analyzer = Analyzer(language)
    keywords = Keywords.of(["", text], analyzer)
    empty, own = keywords.scores(text, analyzer)
    assert empty == 0 and 0 <= own <= 1 and (own > 0) == bool(keywords.lengths[1])
