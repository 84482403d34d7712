"""Times `prepare` and one epoch of `skipgram_joint` on a tenth of a text, on it, and on copies.

Each runs in its own process, whose memory is sampled along with that of its workers. All models
have the whole text's vocabulary. Run it on an idle machine.
"""

import argparse
import json
import math
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import Any
from unittest import mock

import keras
import numpy as np
import psutil

import cmw_keras as ck
from benchmarks.runs import print_header, print_row
from cmw_keras.corpus import Vocabulary
from cmw_keras.text.source import find_files


def prepare(listing: str, path: str) -> dict[str, Any]:
    files = json.loads(Path(listing).read_text())
    corpus = ck.Corpus.build(files, path, lowercase=True, punctuation=False)
    return {"tokens": corpus.num_tokens, "megabytes": corpus.path.stat().st_size / 1e6}


def train(path: str, whole: str) -> dict[str, Any]:
    corpus, all_text = ck.Corpus.open(path), ck.Corpus.open(whole)
    words = Vocabulary.from_corpus(all_text)
    counts = np.ceil(words.counts * corpus.num_tokens / all_text.num_tokens)
    with mock.patch.object(Vocabulary, "from_corpus", return_value=Vocabulary(words, counts)):
        model = ck.create_model("skipgram_joint", corpus, output="negative_sampling")
    ends: list[float] = []
    clock = keras.callbacks.LambdaCallback(
        on_train_batch_end=lambda batch, logs: ends.append(time.perf_counter())
    )
    model.fit(corpus, callbacks=[clock], verbose=0)
    # The first batch waits for compilation.
    steady = (time.perf_counter() - ends[0]) * len(ends) / (len(ends) - 1)
    rows = sum(model.sizes[level] for level in model.settings.unit_levels)
    return {"steady": steady, "megabytes": 4 * rows * model.table("word").dimension / 1e6}


def peak_of(command: list[str], cap: float = math.inf) -> tuple[int, int, bytes]:
    """A command's peak memory with its workers', its exit status, and its short output."""
    child, peak = psutil.Popen(command, stdout=subprocess.PIPE), 0
    while child.poll() is None:
        with suppress(psutil.NoSuchProcess):
            peak = max(peak, sum(one.memory_info().rss for one in [child, *child.children(True)]))
            if peak > cap:
                child.kill()
        time.sleep(0.1)
    return peak, child.returncode, child.stdout.read()


def measured(*call: Any) -> dict[str, Any]:
    """Runs `prepare` or `train` in a new process."""
    peak, _, printed = peak_of(
        [sys.executable, "-m", "benchmarks.scaling", "--call", json.dumps(call)]
    )
    return json.loads(printed) | {"peak": peak / 1e9}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", help="ten or more files of text")
    parser.add_argument("--copies", type=int, default=10)
    parser.add_argument("--call", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.call:
        name, *values = json.loads(arguments.call)
        start = time.perf_counter()
        facts = (prepare if name == "prepare" else train)(*values)
        print(json.dumps(facts | {"seconds": time.perf_counter() - start}))
        return
    files = list(map(str, find_files(arguments.folder)))
    sizes = {
        "All": files,
        "A tenth": files[::10],
        f"{arguments.copies} copies": files * arguments.copies,
    }
    print_header("Text", "Tokens", "Task", "µs a token", "Without start-up", "Peak, GB", "Disk, MB")
    with tempfile.TemporaryDirectory() as folder:
        for name, own in sizes.items():
            path = str(Path(folder, f"{name}.h5"))
            (listing := Path(folder, "files.json")).write_text(json.dumps(own))
            tokens = 0
            for call in ("prepare", str(listing), path), ("train", path, f"{folder}/All.h5"):
                facts = measured(*call)
                tokens = facts.get("tokens", tokens)
                print_row(
                    *(name, f"{tokens:,}", call[0], f"{1e6 * facts['seconds'] / tokens:.2f}"),
                    f"{1e6 * facts['steady'] / tokens:.2f}" if "steady" in facts else "",
                    *(f"{facts['peak']:.2f}", f"{facts['megabytes']:,.0f}"),
                )


if __name__ == "__main__":
    main()
