"""Project Gutenberg's books."""

import pytest

from tests.corpus.readers.samples import outline


@pytest.mark.parametrize("ending", ["X ***", "X", "X *** Y", "\nX ***"])
@pytest.mark.parametrize("space", [" ", "\u00a0"])
def test_gutenberg_markers_take_no_text_with_them(build, ending, space):
    book = f"Licence\n*** START OF THIS PROJECT GUTENBERG {ending}\nOne\ntwo\n"
    book += "End of Project Gutenberg's X\nLicence"
    assert outline(build(book.replace(" ", space))) == "One two"


def test_gutenberg_italics_titles_and_inner_licences(build):
    start, end = (f"*** {edge} OF THE PROJECT GUTENBERG EBOOK X ***\n" for edge in ("START", "END"))
    corpus = build(
        f"Title: Days\n       and Nights\n\nBy: A\n  B\n{start}_Go._ She _un_does\nit.\n\n"
        "<<THIS ELECTRONIC VERSION OF THE WORKS IS\nFOR PERSONAL USE ONLY.>>\nAct two\n"
        f"{end}Licence\n{start}Untitled\n{end}"
    )
    assert outline(corpus) == "Go . / She undoes it . // Act two /// Untitled"
    assert corpus.labels == ["Days and Nights", "input"]
