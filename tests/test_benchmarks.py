"""The benchmarks' entry point, and that the manual shows the saved figures."""

import sys
import types
from pathlib import Path

import numpy as np
import pytest

from benchmarks import Table, published
from benchmarks import __main__ as entry


@pytest.mark.parametrize("page", published.pages(), ids=lambda page: "/".join(page.parts[-2:]))
def test_a_pages_tables_are_the_saved_ones(page):
    text = page.read_text(encoding="utf-8")
    assert text.count("\n<!-- table: ") == len(published.PLACE.findall(text))
    assert text == published.filled(text), "Run: python -m benchmarks tables"


def test_every_result_has_its_benchmark():
    assert {path.stem for path in published.RESULTS.glob("*.json")} <= set(entry.summaries())


@pytest.fixture
def toy(tmp_path, monkeypatch):
    """A benchmark that makes a table for each of its names, and saves into a temporary folder."""

    def add_arguments(parser):
        parser.add_argument("data", type=Path)
        parser.add_argument("names", nargs="+")
        parser.add_argument("--seconds", type=float, default=1.234)

    def run(arguments):
        for name in arguments.names:
            table = Table(name, ["Row", "Items", "Time", "Score"], formats={"Time": "{:.2f} s"})
            table.add("whole", np.int64(1200), arguments.seconds, np.float32(50))
            table.add("short")
            yield table

    module = types.SimpleNamespace(add_arguments=add_arguments, run=run, __doc__="A toy.")
    monkeypatch.setitem(sys.modules, "benchmarks.toy", module)
    monkeypatch.setattr(entry, "summaries", lambda: {"toy": "A toy."})
    monkeypatch.setattr(published, "RESULTS", tmp_path)


def test_a_rerun_replaces_only_the_tables_that_it_makes(toy):
    entry.main(["toy", "/home/ann/data", "first", "second"])
    entry.main(["toy", "/home/ann/data", "second", "--seconds", "5"])
    entry.main(["toy", "/home/ann/data", "first", "third", "--seconds", "9", "--no-save"])
    (first, old), (second, new) = published.load("toy").values()
    assert (first.rows[0][2], second.rows[0][2]) == (1.234, 5)
    assert old["arguments"] == {"data": "data", "names": ["first", "second"], "seconds": 1.234}
    assert new["command"] == "python -m benchmarks toy data second --seconds 5"
    assert new["versions"]["numpy"] == np.__version__


def test_a_marked_place_gets_its_table_and_the_rest_of_the_page_stays(toy):
    entry.main(["toy", "data", "first"])
    page = published.filled("Before\n\n<!-- table: toy/first -->\nstale\n<!-- end -->\n\nAfter")
    assert "| whole | 1,200 | 1.23 s | 50.0 |\n| short |  |  |  |\n" in page
    assert page.startswith("Before") and page.endswith("After") and "stale" not in page
    with pytest.raises(ValueError, match="no table 'other'"):
        published.filled("<!-- table: toy/other -->\n<!-- end -->")
    with pytest.raises(ValueError, match="has no <!-- end -->"):
        published.filled("<!-- table: toy/first -->\nProse\n" + page)
