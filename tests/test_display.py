"""Tables and bars, in a terminal and in a notebook."""

import re

import pytest
from defusedxml import ElementTree
from hypothesis import given, settings
from hypothesis import strategies as st

import cmw_keras as ck
from cmw_keras import display
from cmw_keras.display import bars

HOSTILE = "<img src=x onerror=a()>[bold]$x$\x1b[2J"


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(st.text(st.characters(exclude_categories=["Cn"]), max_size=20))
def test_any_cell_stays_text(text):
    table = display.Table(["Name", ">Count"], [[text + HOSTILE, 1]])
    cells = list(ElementTree.fromstring(table._repr_html_()).iter("td"))
    assert [cell.text for cell in cells] == [display.escape(text + HOSTILE), "1"]
    assert "[bold]$x$\\x1b[2J" in str(table) and len(str(table).splitlines()) == 3


def test_corpora_results_and_comparisons_are_tables(topic_corpus, tmp_path):
    (path := tmp_path / "<b>.txt").write_text(": x<i>\np q r s\nq p s r\n")
    vectors = ck.WordVectors(list("pqrs"), [[1, 0], [1, 1], [-1, 0], [-1, 1]])
    for report in ck.evaluate(vectors, path), ck.compare(vectors, vectors, path):
        assert "&lt;b&gt;" in report._repr_html_() and "<i>" not in report._repr_html_()
        assert re.search(r"<b> .* 100\.0 .* 2/2\n +x<i>", str(report))
    assert re.search(r"documents +60\n", str(topic_corpus)) and ">60<" in topic_corpus._repr_html_()


@pytest.mark.parametrize("notebook", [False, True])
def test_a_bar_is_drawn_and_removed(notebook, monkeypatch, capsys):
    monkeypatch.setattr(bars, "SECONDS_BETWEEN_FRAMES", 0)
    monkeypatch.setattr("rich.console._is_jupyter", lambda: notebook)
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    monkeypatch.setenv("TERM", "xterm")
    frames = []

    class Handle:
        def update(self, bundle, **options):
            frames.append(bundle["text/html"])
            return self

    monkeypatch.setattr("IPython.display.display", Handle().update)
    with display.Bar() as bar:
        bar.update(0.25, "first")
        bar.update(0.5, HOSTILE)
    drawn = capsys.readouterr().err
    if notebook:
        assert 'value="0.5000"' in frames[1] and "&lt;img" in frames[1] and frames[2:] == [""]
    else:
        assert "first" in drawn and "[bold]$x$\\x1b[2J" in drawn and "\x1b[2J" not in drawn
