"""Gives extreme files to `prepare` and `train`, and reports their peak memory."""

import argparse
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks import Table
from benchmarks.scaling import peak_of

CAP = 4e9  # bytes; a process that passes it is killed


def words(count: int) -> list[str]:
    return [f"w{number}" for number in np.random.default_rng(0).integers(10_000, size=count)]


def entity_bomb() -> str:
    entities = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(9))
    page = "<page><title>T</title><ns>0</ns><revision><text>&e9;</text></revision></page>"
    return f'<!DOCTYPE mediawiki [<!ENTITY e0 "ha">{entities}]>\n<mediawiki>{page}</mediawiki>'


def chains() -> str:
    rows = (f"{n + 1}\t{word}\t_\t_\t_\t_\t{n}\t_\t_\t_\n" for n, word in enumerate(words(5_000)))
    return ("".join(rows) + "\n") * 3


def peak_gigabytes(*command: str) -> float | str:
    """Of one `cmw-keras` command, or else how it failed."""
    shell = [sys.executable, "-c", "import sys, cmw_keras.cli as c; sys.exit(c.main())"]
    peak, status, _ = peak_of([*shell, *command], CAP)
    if status:
        return "Refused" if status == 1 else f"Exit status {status}"
    return peak / 1e9


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--megabytes", type=int, default=100, help="of the longest line")


def run(arguments: argparse.Namespace) -> Iterator[Table]:
    joint = ["skipgram_joint", "--set", "output=negative_sampling"]
    line = (" ".join(words(170_000)) + " ") * arguments.megabytes  # a megabyte each
    cases = {
        f"{arguments.megabytes} MB on one line": ("txt", line, joint),
        "A sentence of 100,000 tokens": ("txt", " ".join(words(100_000)) + ".", joint),
        "Chain trees 5,000 deep": ("conllu", chains(), ["cmw_small", "--set", "min_count=1"]),
        "XML entities that expand a billion times": ("xml", entity_bomb(), joint),
    }
    formats = dict.fromkeys(["`prepare`", "`train`"], "{:.1f} GB")
    table = Table("memory", ["File", *formats], formats=formats)
    with tempfile.TemporaryDirectory() as folder:
        corpus, model = f"{folder}/corpus.h5", f"{folder}/model.keras"
        for name, (suffix, text, preset) in cases.items():
            (source := Path(folder, f"text.{suffix}")).write_text(text)
            peaks = [peak_gigabytes("prepare", str(source), "-o", corpus)]
            if isinstance(peaks[0], float):
                brief = "--epochs", "1", "--set", "dimension=16"
                peaks.append(peak_gigabytes("train", *preset, corpus, "-o", model, *brief))
            table.add(name, *peaks)
    yield table
