"""Times `Corpus.build` on a folder of text.

Each build has a process of its own. Its time leaves out the imports. Its memory is the peak of
the proportional set sizes (on Linux; elsewhere resident sizes) of it and its workers together.
"""

import argparse
import json
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import psutil

from benchmarks import Table

BUILD = """
import json, sys, time
from cmw_keras.corpus import Corpus

start = time.perf_counter()
corpus = Corpus.build(**json.loads(sys.argv[1]))
print(json.dumps([corpus.num_tokens, time.perf_counter() - start]))
"""


def memory_of(process: psutil.Process) -> int:
    with suppress(psutil.Error):
        infos = [one.memory_full_info() for one in (process, *process.children(recursive=True))]
        return sum(getattr(info, "pss", info.rss) for info in infos)
    return 0


def build(options: dict[str, Any]) -> tuple[int, float, int]:
    """Returns the tokens, the seconds and the peak bytes."""
    command = [sys.executable, "-c", BUILD, json.dumps(options)]
    with psutil.Popen(command, stdout=subprocess.PIPE) as process:
        peak = 0
        while process.poll() is None:
            peak = max(peak, memory_of(process))
            time.sleep(0.5)
        if process.returncode:
            sys.exit("The build failed.")
        tokens, seconds = json.load(process.stdout)
    return tokens, seconds, peak


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", help="files in any format that Corpus.build detects")
    parser.add_argument("--repeats", type=int, default=3, help="the median time is reported")
    parser.add_argument("--options", type=json.loads, default={}, help="more arguments, as JSON")


def run(arguments: argparse.Namespace) -> Iterator[Table]:
    options = {"sources": arguments.folder, "lowercase": True, "punctuation": False}
    builds = [build(options | arguments.options) for _ in range(arguments.repeats)]
    tokens, times, peaks = zip(*builds, strict=True)
    millions, seconds = tokens[0] / 1e6, statistics.median(times)
    table = Table("speed", ["Million words", "Seconds", "Million words/s", "Peak memory, GB"])
    table.add(millions, seconds, millions / seconds, max(peaks) / 1e9)
    yield table
