"""Times a trained model's queries beside gensim's, in turns. It needs Linux.

Each figure is the median of the repeats, in processor time, which other jobs hardly disturb. Set
OPENBLAS_NUM_THREADS=1, so that no idle thread adds to it.
"""

import argparse
import json
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from gensim.models.fasttext import load_facebook_vectors
from xopen import xopen

import cmw_keras as ck
from benchmarks import Table

QUERIES = 200
OURS = "import cmw_keras as ck; ck.TextEncoder.load({path!r}).encode(['The kingg sat.'])"
THEIRS = (
    "from gensim.models import KeyedVectors\n"
    "KeyedVectors.load_word2vec_format({path!r}, binary=True)['the']"
)
HELP = "from cmw_keras.cli import main; import sys; sys.argv[1:] = ['--help']; main()"
PEAK = "\nprint(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"


def in_turns(jobs: Mapping[str, Callable[[], float]], repeats: int) -> dict[str, float]:
    rounds = [{name: job() for name, job in jobs.items()} for _ in range(repeats)]
    return {name: statistics.median(own[name] for own in rounds) for name in jobs}


def processor_time() -> float:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def seconds(call: Callable[..., Any], *arguments: Any) -> float:
    start = processor_time()
    call(*arguments)
    return processor_time() - start


def peak_megabytes(code: str) -> float:
    """Runs the code in a new process."""
    done = subprocess.run([sys.executable, "-c", code + PEAK], capture_output=True, check=True)
    return int(done.stdout.split()[-1]) * 1024 / 1e6


def time_start(model_file: Path, folder: Path, repeats: int) -> Table:
    model = ck.load_model(model_file, compile=False)
    model.word_vectors().save_word2vec(binary := folder / "vectors.bin", binary=True)
    files = {"gensim, word2vec binary": binary, "`save`": model_file}
    for dtype in None, "float32", "int8":
        name = f'`dtype="{dtype}"`' if dtype else "`save_for_inference`"
        model.save_for_inference(path := folder / f"{dtype}.keras", dtype=dtype)
        files[name] = path
    programs = {
        name: (THEIRS if path == binary else OURS).format(path=str(path))
        for name, path in files.items()
    }
    peaks = {name: peak_megabytes(code) for name, code in programs.items()}
    programs |= {"`cmw-keras --help`": HELP, "`import tensorflow`": "import tensorflow"}
    jobs = {name: partial(seconds, peak_megabytes, code) for name, code in programs.items()}
    columns = ["A new process", "Seconds", "File, MB", "Peak memory, MB"]
    table = Table("start", columns, formats={"Seconds": "{:.2f}"})
    for name, taken in in_turns(jobs, repeats).items():
        sizes = (files[name].stat().st_size / 1e6, peaks[name]) if name in files else ()
        table.add(name, taken, *sizes)
    return table


def time_encoding(model_file: Path, peer: Any, texts: list[str], repeats: int) -> Table:
    def first_call() -> float:
        return seconds(ck.TextEncoder.load(model_file).encode, texts)

    def averaged(mean: Callable[[list[str]], np.ndarray]) -> None:
        np.array([mean(text.split()) for text in texts])

    jobs: dict[str, Callable[[], float]] = {
        "`encode`, the first call": first_call,
        "FastText, `wv[tokens].mean`": partial(seconds, averaged, lambda own: peer[own].mean(0)),
        "FastText, `get_sentence_vector`": partial(seconds, averaged, peer.get_sentence_vector),
    }
    table = Table("encode", [f"{len(texts):,} texts", "Seconds"], formats={"Seconds": "{:.2f}"})
    for name, taken in in_turns(jobs, repeats).items():
        table.add(name, taken)
    return table


def time_neighbors(model_file: Path, repeats: int) -> Table:
    ours = ck.TextEncoder.load(model_file).word_vectors()
    theirs, words = ours.to_gensim(), ours.words[:: len(ours) // QUERIES][:QUERIES]

    def one_by_one(vectors: Any) -> float:
        vectors.most_similar(words[0])  # Both work out the norms once.
        return seconds(lambda: [vectors.most_similar(word) for word in words])

    jobs = {
        "`most_similar`": partial(one_by_one, ours),
        "gensim's `most_similar`": partial(one_by_one, theirs),
        "`most_similar_batch`": partial(seconds, ours.most_similar_batch, words),
    }
    table = Table("neighbours", [f"Among {len(ours):,} words", "Milliseconds a query"])
    for name, taken in in_turns(jobs, repeats).items():
        table.add(name, 1000 * taken / len(words))
    return table


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parts = ["start", "encode", "neighbours"]
    parser.add_argument("model", type=Path, help="a cmw_joint model, from model.save")
    parser.add_argument("fasttext", help="FastText's .bin model of the same corpus")
    parser.add_argument("data", type=Path, help="the folder that holds classification/")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)


def run(arguments: argparse.Namespace) -> Iterator[Table]:
    if "start" in arguments.parts:
        with tempfile.TemporaryDirectory() as folder:
            yield time_start(arguments.model, Path(folder), arguments.repeats)
    if "encode" in arguments.parts:
        with xopen(arguments.data / "classification/r8/train.jsonl.bz2", encoding="utf-8") as file:
            texts = [json.loads(line)["text"] for line in file]
        peer = load_facebook_vectors(arguments.fasttext)
        yield time_encoding(arguments.model, peer, texts, arguments.repeats)
    if "neighbours" in arguments.parts:
        yield time_neighbors(arguments.model, arguments.repeats)
