"""The time and memory of the command line, and training in several processes on one machine.

Run it on an idle machine. The part `processes` needs the jax extra, and a core for each process.
"""

import argparse
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path

import psutil

import cmw_keras as ck
from benchmarks import Table
from benchmarks.common.cells import difference, span
from benchmarks.common.data import add_corpus_argument, add_data_argument, word_sets
from benchmarks.common.timing import Times, add_repeats_argument, in_turns, run_script

SETS = ["WS-353", "SCWS", "RW", "MSR"]
COMMAND_LINE = "import sys; from cmw_keras.cli import main; sys.exit(main())"
ONE_OF_SEVERAL = """
import sys, time
import jax

path, address, count, rank, out = sys.argv[1:]
jax.distributed.initialize(address, int(count), int(rank), coordinator_bind_address=address)
import keras
import cmw_keras as ck

corpus = ck.Corpus.open(path)
with keras.distribution.DataParallel().scope():
    model = ck.create_model("word2vec_skipgram", corpus)
    model.compile(fused=True, threads=1)
    start = time.perf_counter()
    model.fit(corpus, verbose=0)
    print(time.perf_counter() - start)
    model.save(out)
"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parts = ["commands", "processes"]
    add_corpus_argument(parser)
    add_data_argument(parser)
    add_repeats_argument(parser)
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    parser.add_argument("--processes", type=int, default=2)


def run(arguments: argparse.Namespace) -> Iterator[Table]:
    with tempfile.TemporaryDirectory() as scratch:
        if "commands" in arguments.parts:
            yield commands(arguments.data / "wikipedia", arguments.repeats, Path(scratch))
        if "processes" in arguments.parts:
            yield processes(arguments, Path(scratch))


def commands(text: Path, repeats: int, folder: Path) -> Table:
    corpus, model = folder / "corpus.h5", folder / "model.keras"
    lines: dict[str, tuple[list[object], Path]] = {
        "prepare": (["prepare", text, "--lowercase", "--no-punctuation"], corpus),
        "train cmw_joint --epochs 1": (["train", "cmw_joint", corpus, "--epochs", 1], model),
    }
    table = Table("commands", ["`cmw-keras`", "Seconds", "Peak memory, GB", "File, MB"])
    for label, (words, output) in lines.items():
        runs = []
        for _ in range(repeats):
            output.unlink(missing_ok=True)
            runs.append(seconds_and_gigabytes([*words, "-o", output]))
        seconds, gigabytes = zip(*runs, strict=True)
        megabytes = round(output.stat().st_size / 1e6)
        table.add(f"`{label}`", span(seconds, "{:.0f}"), span(gigabytes), megabytes)
    return table


def seconds_and_gigabytes(words: list[object]) -> tuple[float, float]:
    """Of one command. Its memory is the peak sum of the resident sizes of it and its workers."""
    command = [sys.executable, "-c", COMMAND_LINE, *map(str, words)]
    start, peak = time.perf_counter(), 0
    process = psutil.Popen(command, stdout=subprocess.DEVNULL)
    while process.poll() is None:
        with suppress(psutil.NoSuchProcess):
            family = [process, *process.children(recursive=True)]
            peak = max(peak, sum(member.memory_info().rss for member in family))
        time.sleep(0.1)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return time.perf_counter() - start, peak / 1e9


def processes(arguments: argparse.Namespace, folder: Path) -> Table:
    counts = 1, arguments.processes
    files = [folder / f"{count}.keras" for count in counts]
    sentences = list(islice(ck.Corpus.open(arguments.corpus).sentences(), 5000))
    ck.Corpus.from_sentences(sentences, sample := folder / "sample.h5")
    train_together(sample, counts[1], files[1])  # so that the kernel and the merge are compiled
    jobs = {
        str(count): partial(train_together, arguments.corpus, count, path)
        for count, path in zip(counts, files, strict=True)
    }
    alone, together = (
        [t["fit"] for t in runs] for runs in in_turns(jobs, arguments.repeats).values()
    )
    speed_ups = (one / several for one, several in zip(alone, together, strict=True))

    sets = word_sets(arguments.data, SETS).values()
    vectors = (ck.TextEncoder.load(path).word_vectors() for path in files)
    of_one, of_several = ([ck.evaluate(each, items) for items in sets] for each in vectors)
    table = Table("processes", ["Processes", "Seconds", "Speed-up", *SETS])
    table.add(1, span(alone), None, *(100 * result.score for result in of_one))
    speed_up = f"**{span(speed_ups, '{:.2f}')}**"
    table.add(counts[1], span(together), speed_up, *map(difference, of_several, of_one))
    return table


def train_together(corpus: Path, count: int, model: Path) -> Times:
    """Runs the processes over the loopback interface. The time is that of the slowest."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"

    def train(rank: int) -> float:
        variables = {"KERAS_BACKEND": "jax", "JAX_PLATFORMS": "cpu", "OPENBLAS_NUM_THREADS": "1"}
        return run_script(ONE_OF_SEVERAL, corpus, address, count, rank, model, **variables)[0]

    with ThreadPoolExecutor(count) as pool:
        return {"fit": max(pool.map(train, range(count)))}
