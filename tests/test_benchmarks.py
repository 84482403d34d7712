"""The benchmarks' entry point and shared parts, and that the manual shows the saved figures."""

import sys
import types
from pathlib import Path

import numpy as np
import pytest

import cmw_keras as ck
from benchmarks import Table, provenance, published, words
from benchmarks import __main__ as entry
from benchmarks.common.cache import cached_file
from benchmarks.common.timing import add_speeds, in_turns, speed_table
from cmw_keras.evaluation import Benchmark


@pytest.mark.parametrize("page", published.pages(), ids=lambda page: "/".join(page.parts[-2:]))
def test_a_pages_tables_are_the_saved_ones(page):
    text = page.read_text(encoding="utf-8")
    assert text.count("\n<!-- table: ") == len(published.PLACE.findall(text))
    assert text == published.filled(text), "Run: python -m benchmarks tables"


def test_every_result_has_its_benchmark():
    assert {path.stem for path in published.RESULTS.glob("*.json")} <= set(entry.summaries())


def test_a_benchmark_is_a_module_or_a_package_that_has_run(tmp_path, monkeypatch):
    files = {
        "module.py": '"""First.\n\nMore."""\ndef run(arguments): ...',
        "package/__init__.py": '"""Second."""\nfrom benchmarks.package.parts import run',
        "package/parts.py": "def run(arguments): ...",
        "helper.py": '"""No benchmark."""',
    }
    (tmp_path / "package").mkdir()
    for name, code in files.items():
        (tmp_path / name).write_text(code)
    monkeypatch.setattr(entry, "__file__", tmp_path / "__main__.py")
    assert entry.summaries() == {"module": "First.", "package": "Second."}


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


def test_a_caption_names_the_gpu_if_there_was_one():
    machine = {"cpu": "Xeon", "cores": 16, "gpu": None}
    run = {"command": "python -m benchmarks toy", "backend": "jax", "machine": machine}
    assert provenance.caption(run).endswith("on 16 cores of Xeon.")
    machine["gpu"] = "NVIDIA H100"
    assert provenance.caption(run).endswith("on an NVIDIA H100 under jax, with 16 cores of Xeon.")


def test_a_marked_place_gets_its_table_and_the_rest_of_the_page_stays(toy):
    entry.main(["toy", "data", "first"])
    page = published.filled("Before\n\n<!-- table: toy/first -->\nstale\n<!-- end -->\n\nAfter")
    assert "| whole | 1,200 | 1.23 s | 50.0 |\n| short |  |  |  |\n" in page
    assert "<sub>`python -m benchmarks toy data first`, on " in page
    assert page.startswith("Before") and page.endswith("After") and "stale" not in page
    with pytest.raises(ValueError, match="no table 'other'"):
        published.filled("<!-- table: toy/other -->\n<!-- end -->")
    with pytest.raises(ValueError, match="has no <!-- end -->"):
        published.filled("<!-- table: toy/first -->\nProse\n" + page)


def test_a_ratio_is_of_times_from_the_same_turn():
    ours, theirs, order = iter([1.0, 4.0, 2.0]), iter([3.0, 8.0, 5.0]), []

    def job(name, seconds):
        order.append(name)
        return {"Train": (taken := next(seconds)), "Query": 2e-3 if name == "ours" else taken / 1e5}

    jobs = {"ours": lambda: job("ours", ours), "peer": lambda: job("peer", theirs)}
    add_speeds(table := speed_table("speed", "Data"), "Toy", *in_turns(jobs, 3).values())
    assert order == ["ours", "peer"] * 3
    assert table.rows == [
        ["Toy", "Train", "2.0 s", "5.0 s", "**2.0 to 3.0**"],
        [None, "Query", "2.0 ms", "50 µs", "**0.015 to 0.040**"],
    ]


def test_the_cache_keeps_only_whole_files(tmp_path):
    def fail(path):
        path.write_text("half")
        raise KeyboardInterrupt

    path = tmp_path / "new" / "vectors.txt"
    with pytest.raises(KeyboardInterrupt):
        cached_file(path, fail)
    assert cached_file(path, lambda new: new.write_text("whole")).read_text() == "whole"
    assert cached_file(path, fail).read_text() == "whole"


def test_a_model_that_lacks_a_word_is_scored_on_that_pair_too():
    vectors = ck.WordVectors(["cat", "dog", "car"], [[1, 0], [1, 0.1], [1, 2]])
    pairs = Benchmark("pairs", [("Cat", "dog"), ("cat", "car"), ("cat", "cats")], np.r_[2.0, 1, 3])
    results = words.WordSets({"known": pairs}, {"all": pairs}).score(vectors)
    assert (results["known"].covered, results["known"].score) == (2, pytest.approx(1))
    assert (results["all"].covered, results["all"].score) == (3, pytest.approx(-0.5))
