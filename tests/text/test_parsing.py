import os
import random
import shutil
import signal
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing
from pathlib import Path

import pytest

from cmw_keras.corpus import Corpus, encoding
from cmw_keras.errors import InputError
from cmw_keras.text import parsing, pools, saved_parses
from cmw_keras.text.parsers import spacy_model

# With the batches below, sentence `n` is batch `n`, and its last word says so.
WORDS = ["a", "the", "cat", "eats", "fish", "slowly"]
SENTENCES = [[*random.Random(n).choices(WORDS, k=7), f"s{n}"] for n in range(40)]


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(parsing, "BATCH_TOKENS", 8)
    monkeypatch.setattr(encoding, "CHUNK_TOKENS", 1)


@pytest.fixture
def path(tmp_path):
    (tmp_path / "out").mkdir()
    return tmp_path / "out" / "c.h5"


def fingerprint(parser, path=None, sentences=SENTENCES, workers=1, **options):
    corpus = Corpus.from_sentences(sentences, path, parser=parser, workers=workers, **options)
    return corpus.fingerprint


def interrupt(parser, path, **options):
    """Presses Ctrl-C when 20 sentences are stored."""

    def progress(tokens, fraction):
        if tokens == 20 * 8:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fingerprint(parser, path, progress=progress, **options)


def answered(server):
    """The numbers of the sentences that were parsed since this was last asked."""
    numbers = sorted(int(text.rpartition(" s")[2]) for text in server.answered)
    server.answered.clear()
    return numbers


def watch_spacy(monkeypatch):
    """A list that gathers the sentences that spaCy parses in this process."""
    here, parse = [], spacy_model.parse

    def watched(pipeline, sentences):
        here.extend(sentences)
        return parse(pipeline, sentences)

    monkeypatch.setattr(spacy_model, "parse", watched)
    return here


def test_threads_overlap_and_keep_the_order(server):
    expected = fingerprint(server.parser)
    overtaken, waits = threading.Event(), []

    def hold_back(text):
        if text.endswith("s1"):
            waits.append(overtaken.wait(10))
        elif text.endswith("s6"):
            overtaken.set()

    server.on_request = hold_back
    assert fingerprint(server.parser, workers=3) == expected
    assert waits == [True]


def test_look_ahead_is_bounded_and_progress_counts_only_what_is_parsed(server):
    read, calls = [], []

    class Watched(list):
        def __iter__(self):
            return (read.append(sentence) or sentence for sentence in SENTENCES)

    def progress(tokens, fraction):
        calls.append((tokens // 8, fraction, len(read)))

    fingerprint(server.parser, None, Watched(SENTENCES), workers=2, progress=progress)
    assert max(ahead - stored for stored, _, ahead in calls) in range(2, 9)
    assert all(stored - 1 <= round(fraction * 40) <= stored for stored, fraction, _ in calls)


def test_spacy_processes_equal_one_worker(spacy_folder, monkeypatch):
    parser = f"spacy:{spacy_folder}"
    expected = fingerprint(parser)
    here = watch_spacy(monkeypatch)
    assert fingerprint(parser, workers=2) == expected
    assert len(here) == 1
    fingerprint(parser, None, SENTENCES[:10], workers=2)  # too few to start a process for
    assert len(here) == 11


def test_worker_processes_do_without_keras_and_report_their_death():
    def modules():
        import cmw_keras.text.parsers  # noqa: F401

        return set(sys.modules)

    with pytest.raises(ChildProcessError, match="fewer `workers`"), pools.PROCESSES.open(1) as pool:
        assert not {"keras", "tensorflow"} & pool.submit(modules).result()
        pool.submit(os._exit, 1).result()


def test_a_killed_script_with_no_main_guard_resumes(spacy_folder, path, tmp_path, monkeypatch):
    parser = f"spacy:{spacy_folder}"
    (tmp_path / "script.py").write_text(f"""if True:
        import importlib.util, os, signal, sys
        print("started", flush=True)
        spec = importlib.util.find_spec("cmw_keras")  # spares the test Keras's import
        sys.modules["cmw_keras"] = importlib.util.module_from_spec(spec)
        from cmw_keras.corpus import Corpus, encoding
        from cmw_keras.text import parsing
        parsing.BATCH_TOKENS, encoding.CHUNK_TOKENS = 8, 1
        def die(tokens, fraction):
            if tokens == 20 * 8:
                os.kill(os.getpid(), signal.SIGKILL)
        Corpus.from_sentences({SENTENCES}, sys.argv[1], parser={parser!r}, workers=2, progress=die)
    """)
    monkeypatch.setenv("PYTHONPATH", str(Path(parsing.__file__).parents[2]))
    command = [sys.executable, tmp_path / "script.py", path]
    # The workers share the pipes, so this returns only if they end with their parent.
    done = subprocess.run(command, capture_output=True, text=True, timeout=120, check=False)
    assert (done.returncode, done.stdout) == (-signal.SIGKILL, "started\n"), done.stderr

    expected = fingerprint(parser)
    here = watch_spacy(monkeypatch)
    assert fingerprint(parser, path) == expected
    assert [sentence for sentence in SENTENCES[:20] if sentence in here] == SENTENCES[:1]
    assert not list(path.parent.glob("*.parses*"))


@pytest.mark.parametrize("workers", [1, 3])
def test_a_build_resumes_after_the_server_fails(server, path, workers):
    expected = fingerprint(server.parser)
    server.failing = {"s30"}
    with pytest.raises(InputError, match="timed out"):
        fingerprint(server.parser, path, workers=workers)
    assert list(path.parent.iterdir()) == [saved_parses.path_beside(path)]
    server.failing = set()
    answered(server)
    assert fingerprint(server.parser, path, workers=workers) == expected
    in_flight = workers * parsing.BATCHES_IN_FLIGHT_PER_WORKER if workers > 1 else 0
    assert [n for n in answered(server) if n < 30 - in_flight] == [0]
    assert list(path.parent.iterdir()) == [path]


def test_changed_text_is_parsed_again(server, path):
    interrupt(server.parser, path)
    edited = [*SENTENCES[:5], [*"abcdef", "longest", "s5"], *SENTENCES[6:]]
    answered(server)
    resumed = fingerprint(server.parser, path, edited, lowercase=True)
    assert answered(server) == [0, 5, *range(20, 40)]
    assert resumed == fingerprint(server.parser, None, edited, lowercase=True)


def test_another_model_at_the_same_address_parses_again(server, path):
    interrupt(server.parser, path)
    server.choose_root = min
    assert fingerprint(server.parser, path) == fingerprint(server.parser)


def test_a_spacy_model_changed_in_place_parses_again(spacy_folder, path, tmp_path, monkeypatch):
    folder = shutil.copytree(spacy_folder, tmp_path / "model")
    interrupt(f"spacy:{folder}", path)
    with (folder / "config.cfg").open("a") as config:
        config.write("\n")
    here = watch_spacy(monkeypatch)
    fingerprint(f"spacy:{folder}", path)
    assert here == SENTENCES


@pytest.mark.parametrize(("keys", "parsed"), [((None, None), 40), ("ab", 40), ("aa", 21)])
def test_a_function_runs_in_this_thread_and_resumes_by_its_key(path, keys, parsed):
    threads = []

    def parser(sentences):
        threads.extend(threading.current_thread() for _ in sentences)
        return [[-1] + [0] * 7 for _ in sentences]

    parser.resume_key = keys[0]
    interrupt(parser, path, workers=4)
    threads.clear()
    parser.resume_key = keys[1]
    fingerprint(parser, path, workers=4)
    assert threads == [threading.current_thread()] * parsed


def test_given_trees_are_kept_among_parsed_ones(server, tmp_path):
    row = "{}\t{}\t_\t_\t_\t_\t{}\t_\t_\t_\n"
    given = row.format(1, "a", 0) + row.format(2, "bb", 1) + "\n"
    bare = row.format(1, "a", "_") + row.format(2, "bb", "_") + "\n"
    (tmp_path / "a.conllu").write_text((given * 9 + bare) * 3)
    corpus = Corpus.build(tmp_path / "a.conllu", parser=server.parser, workers=2)
    assert corpus.read(range(30)).heads.tolist() == ([-1, 0] * 9 + [1, -1]) * 3


def test_saved_parses_that_cannot_be_used_say_why(server, path):
    interrupt(server.parser, path)
    saved = saved_parses.path_beside(path)
    with closing(saved_parses.SavedParses(saved)) as other_build:
        other_build.put(b"key", [[-1]])
        with pytest.raises(InputError, match="Another build"):
            fingerprint(server.parser, path)
    for change, message in [
        ("UPDATE parses SET trees = x'0102'", "damaged.*Delete"),
        ("PRAGMA user_version = 2", "version 2.*Delete"),
    ]:
        with closing(sqlite3.connect(saved, isolation_level=None)) as database:
            database.execute(change)
        with pytest.raises(InputError, match=message):
            fingerprint(server.parser, path)
    saved.write_text("Not a database. " * 20)
    with pytest.raises(InputError, match=r"damaged.*Delete"):
        fingerprint(server.parser, path)


def test_saved_parses_are_not_read_as_a_source(server, path):
    interrupt(server.parser, path)
    (path.parent / "a.txt").write_text("Words")
    assert Corpus.build(path.parent, path, parser=server.parser).labels == ["a.txt"]


@pytest.mark.parametrize("workers", [0, -1, 1.5, "2", True])
def test_bad_workers_are_refused(workers):
    with pytest.raises(InputError, match="`workers` must be"):
        Corpus.from_texts(["a"], workers=workers)


def test_workers_default_to_the_usable_cores(monkeypatch):
    monkeypatch.setattr("joblib.cpu_count", lambda: 5)
    assert pools.count_workers(None) == 5
