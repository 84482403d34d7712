"""Web pages, MediaWiki dumps and WikiExtractor's output."""

import json

import pytest

from tests.corpus.readers.samples import dump, outline, page


@pytest.mark.parametrize(
    ("html", "expected"),
    [
        ("<title>T</title><style>p {}</style><h1>A</h1>b<!-- no --><b>o</b>ld", "T // A // bold"),
        ("<p hidden>no<p>a<span style='display: none'><div>no</div></span><br>b", "a b"),
        ("<table><tr><td>a<td>b<tr><th>c</table><ul><li>d<li>e", "a b // c // d // e"),
        ("<meta charset=cp1251><body hidden>é &lt; <noscript>no</noscript></html> f", "é < // f"),
        ("<p>a<script>" + "x('<p>no</p>');\n" * 9000 + "</script> b", "a b"),
    ],
    ids=range(5),
)
def test_a_web_page_gives_its_visible_text(build, html, expected):
    assert outline(build(html, "page.HTM")) == expected
    assert outline(build(f'<?xml version="1.0"?>\n<!-- saved -->\n<html>{html}')) == expected


def test_a_page_without_prose_is_counted(build):
    corpus = build(dump(page("List", "== A ==\n* one\n* two"), page("Owl", "Owls hunt.")))
    assert (corpus.labels, corpus.summary()["skipped"]) == (["Owl"], {"empty documents": 1})


@pytest.mark.parametrize("title_line", ["A\n\n", ""])
def test_wikiextractor_json(build, title_line):
    record = {"id": "1", "url": "wiki?curid=1", "title": "A", "text": f"{title_line}One.\nTwo."}
    assert outline(build(json.dumps(record))) == "One . // Two ."


def test_a_dump_keeps_only_the_prose_of_articles(build):
    markup = (
        "{{Infobox|a={{b}}}}\n[[File:x.jpg|thumb|A [[caption]]]][[Bild:y.png|Foto]]\n"
        "'''Owls''' <!-- no -->hunt [[mouse|mice]]<ref>''Cited</ref> and [[vole]]s<ref name=a/> "
        "&amp; [http://example.org more].\n==Heading==\n{| class=x\n|cell\n|}\n* item\n"
        "They <i>sleep</i><math>x</math>.\n__NOTOC__\n[[Category:Birds]][[Kategorie:X]][[de:Eule]]"
    )
    corpus = build(
        dump(
            page("Owl", markup),
            page("Owls", "#REDIRECT [[Owl]]", extra='<ns>0</ns><redirect title="Owl"/>'),
            page("Talk:Owl", "Chat", extra="<ns>1</ns>"),
        )
    )
    assert outline(corpus) == "Owls hunt mice and voles & more . // They sleep ."
    assert corpus.summary()["skipped"] == {"redirects": 1, "pages that are not articles": 1}


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("So formula_1 and codice_22's. __NOTOC__", "So and s"),
        ("A '''bold'''er <!-- a note --> one", "A bolder one"),
        ("Section::::Early life.", "Early life"),
        ("BULLET::::- An item", "An item"),
        ("It <ins>is</ins> <B>b</B>old<BR>text &lt;div class=x&gt;here", "It is bold text here"),
        ("[[Oman]]i and [[Mossi people|Mossi]] {{cn|date=x}}[[File:a.png|b]]", "Omani and Mossi"),
        ('Law.<ref name="a/b"/ Then <math>x+y</math>', "Law Then"),
        ("10<sup>6</sup> a&amp;nbsp;b", "10 6 a b"),
        ("if a <b and c> d in vector<int>", "if a b and c d in vector int"),
    ],
)
def test_wikiextractors_markup_is_never_a_word(build, line, words):
    record = {"id": "1", "url": "wiki?curid=1", "title": "AT&amp;T", "text": f"AT&amp;T\n{line}"}
    as_xml = f'<doc id="1" url="u" title="AT&amp;T">\n{record["text"]}\n</doc>'
    for content in as_xml, json.dumps(record):
        corpus = build(content, punctuation=False)
        assert (outline(corpus).replace(" /", ""), corpus.labels) == (words, ["AT&T"])


def test_a_dump_keeps_numbers_apart_and_reads_the_main_slot(build):
    markup = "10<sup>6</sup>, 101<sub>2</sub>, H<sub>2</sub>O, 19<sup>th</sup><p>a</p><span>b"
    slot = "<content><role>mediainfo</role><text>{}</text></content></revision>"
    corpus = build(dump(page("A", markup).replace("</revision>", slot)), punctuation=False)
    assert outline(corpus) == "10 6 101 2 H2O 19th a b"
