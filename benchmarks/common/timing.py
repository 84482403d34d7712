"""Timing ours and a peer in turns, and the table that compares them."""

import argparse
import gc
import json
import math
import os
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from statistics import median
from typing import Any

from benchmarks.common.cells import span
from benchmarks.table import Table

Times = dict[str, float]  # the seconds of each task in one run


def add_repeats_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--repeats", type=int, default=3, help="of each timing")


def processor_seconds(call: Callable[[], object]) -> float:
    gc.collect()  # Otherwise a collection that walks all of TensorFlow may fall into the timing.
    start = time.process_time()
    call()
    return time.process_time() - start


def run_script(script: str, *arguments: object, **variables: str) -> tuple[Any, float]:
    """Runs Python code in a new process. Returns the JSON that it prints last, and its seconds."""
    command = [sys.executable, "-c", script, *map(str, arguments)]
    start = time.perf_counter()
    printed = subprocess.check_output(command, env=os.environ | variables)
    seconds = time.perf_counter() - start
    return json.loads(printed.splitlines()[-1]), seconds


def in_turns(jobs: Mapping[str, Callable[[], Times]], repeats: int) -> dict[str, list[Times]]:
    """Each job's runs. The jobs take turns, so that a slow minute affects them alike."""
    rounds = [{name: job() for name, job in jobs.items()} for _ in range(repeats)]
    return {name: [times[name] for times in rounds] for name in jobs}


def speed_table(name: str, heading: str) -> Table:
    return Table(name, [heading, "Task", "Our time", "The peer's", "Our speed over the peer's"])


def add_speeds(table: Table, label: str, ours: Sequence[Times], theirs: Sequence[Times]) -> None:
    """Adds a row for each of the peer's tasks: the median times, and the range of their ratio."""
    for place, task in enumerate(theirs[0]):
        our_times, their_times = ([times[task] for times in runs] for runs in (ours, theirs))
        ratios = [peer / our for our, peer in zip(our_times, their_times, strict=True)]
        decimals = max(1, 1 - math.floor(math.log10(min(ratios))))  # at least two digits
        shown = span(ratios, f"{{:.{decimals}f}}")
        times = duration(median(our_times)), duration(median(their_times))
        table.add(None if place else label, task, *times, f"**{shown}**")


def duration(seconds: float) -> str:
    if seconds >= 1:
        return f"{seconds:.1f} s"
    if seconds >= 0.1:
        return f"{seconds:.2f} s"
    return f"{1e3 * seconds:.1f} ms" if seconds >= 1e-3 else f"{1e6 * seconds:.0f} µs"
