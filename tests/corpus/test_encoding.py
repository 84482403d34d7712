"""The corpus is the same for any number of workers, and however its text falls into jobs."""

from xml.sax.saxutils import escape

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cmw_keras.corpus import Corpus, encoding
from cmw_keras.errors import InputError
from cmw_keras.text import pools


def facts(corpus):
    return corpus.summary() | {"path": None, "labels": corpus.labels}


@settings(max_examples=25, derandomize=True, deadline=None, database=None)
@given(st.lists(st.text("ab é.\n!", max_size=200), max_size=8), st.integers(1, 150))
def test_any_jobs_give_the_corpus_of_one_worker(texts, size):
    texts = [*texts, "One word at least."]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(encoding, "JOB_CHARACTERS", size)
        patch.setattr(pools, "PROCESSES", pools.THREADS)
        assert facts(Corpus.from_texts(texts, workers=2)) == facts(
            Corpus.from_texts(texts, workers=1)
        )


def test_processes_read_a_dump_and_a_fault_stops_them(tmp_path, monkeypatch):
    markup = escape(
        "'''Cats''' {{box|a=1}} chase [[mouse|mice]].<ref>No.</ref>\n\n== Then ==\nThey nap"
    )
    pages = (
        f"<page><title>P{n}</title><revision><text>{markup} {n} times.</text></revision></page>"
        for n in range(40)
    )
    (dump := tmp_path / "dump.xml").write_text(f"<mediawiki>{''.join(pages)}</mediawiki>")
    opened, real = [], pools.PROCESSES.open
    monkeypatch.setattr(pools, "PROCESSES", pools.Pool(lambda n: opened.append(n) or real(n), 1))
    monkeypatch.setattr(encoding, "JOB_CHARACTERS", 200)
    assert facts(Corpus.build(dump, workers=2)) == facts(Corpus.build(dump, workers=1))
    dump.write_text(dump.read_text()[:-30])
    with pytest.raises(InputError, match="truncated"):
        Corpus.build(dump, tmp_path / "c.h5", workers=2)
    assert opened == [2, 2] and list(tmp_path.iterdir()) == [dump]
