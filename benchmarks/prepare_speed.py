"""Times `Corpus.build` on a folder of text, alone or in turns with another checkout of the code.

Usage: python -m benchmarks prepare_speed FOLDER [--baseline CHECKOUT] [--repeats 3]

Each build has a process of its own. Its time leaves out the imports. Its memory is the peak of
the proportional set sizes (on Linux; elsewhere resident sizes) of it and its workers together.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

BUILD = """
import json, sys, time
from cmw_keras.corpus import Corpus

start = time.perf_counter()
corpus = Corpus.build(**json.loads(sys.argv[1]))
built = time.perf_counter()
for span in corpus.spans(1 << 18):
    corpus.read(span)
read = time.perf_counter()
print(json.dumps({"tokens": corpus.num_tokens, "seconds": built - start, "read": read - built}))
"""


def memory_of(process: psutil.Process) -> int:
    with suppress(psutil.Error):
        infos = [one.memory_full_info() for one in (process, *process.children(recursive=True))]
        return sum(getattr(info, "pss", info.rss) for info in infos)
    return 0


def build(checkout: Path, options: dict[str, Any]) -> dict[str, float]:
    command = [sys.executable, "-P", "-c", BUILD, json.dumps(options)]
    environment = os.environ | {"PYTHONPATH": str(checkout)}
    with psutil.Popen(command, env=environment, stdout=subprocess.PIPE) as process:
        peak = 0
        while process.poll() is None:
            peak = max(peak, memory_of(process))
            time.sleep(0.5)
        if process.returncode:
            sys.exit(f"The build with {checkout} failed.")
        result = json.load(process.stdout)
    return {
        "tokens": result["tokens"],
        "seconds": round(result["seconds"], 2),
        "words_per_second": round(result["tokens"] / result["seconds"]),
        "peak_megabytes": round(peak / 1e6),
        "read_tokens_per_second": round(result["tokens"] / result["read"]),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", help="files in any format that Corpus.build detects")
    parser.add_argument("--output", help="keep the corpus here")
    parser.add_argument("--baseline", type=Path, help="a checkout of the code to compare with")
    parser.add_argument("--repeats", type=int, default=1)
    parser.add_argument("--options", type=json.loads, default={}, help="more arguments, as JSON")
    arguments = parser.parse_args()
    options = {"sources": arguments.folder, "path": arguments.output}
    options |= {"lowercase": True, "punctuation": False} | arguments.options

    checkouts = {"baseline": arguments.baseline, "current": Path(__file__).resolve().parents[1]}
    runs: dict[str, list[dict[str, float]]] = {name: [] for name in checkouts if checkouts[name]}
    for _ in range(arguments.repeats):
        for name in runs:
            runs[name].append(build(checkouts[name], options))
    results: dict[str, Any] = dict(runs)
    if arguments.baseline:
        old, new = (statistics.median(run["seconds"] for run in own) for own in runs.values())
        results["times_as_fast"] = round(old / new, 2)
    print(json.dumps(results, indent=2))


if __name__ == "__main__":
    main()
