"""The layout of the data folder, which data_scripts/README.md describes."""

import argparse
import json
from collections.abc import Iterable
from itertools import islice
from pathlib import Path
from typing import Any

from xopen import xopen

import cmw_keras as ck

WORD_SETS = {
    "WS-353": "similarity/EN-WS-353-ALL.txt",
    "RG": "similarity/EN-RG-65.txt",
    "MC": "similarity/EN-MC-30.txt",
    "SCWS": "similarity/scws-ratings.txt",
    "RW": "similarity/EN-RW-STANFORD.txt",
    "SimLex": "similarity/EN-SIMLEX-999.txt",
    "Google": "analogy/questions-words.txt",
    "MSR": "analogy/msr.csv",
}


def add_corpus_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "corpus", type=Path, help="from cmw-keras prepare --lowercase --no-punctuation"
    )


def add_data_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("data", type=Path, help="the folder of public data")


def word_sets(data: Path, names: Iterable[str]) -> dict[str, "ck.evaluation.Benchmark"]:
    return {name: ck.evaluation.read_benchmark(data / WORD_SETS[name]) for name in names}


def known_only(vectors: ck.WordVectors) -> ck.WordVectors:
    """Without vectors for unseen words, so that every model is asked the same items."""
    return ck.WordVectors(vectors.words, vectors.matrix)


def read_records(path: Path) -> list[dict[str, Any]]:
    with xopen(path, encoding="utf-8") as file:
        return [json.loads(line) for line in file]


def write_sentences(corpus: "ck.Corpus", path: Path, count: int | None = None) -> None:
    """Writes a sentence a line, which gensim reads as a `corpus_file`."""
    with path.open("w", encoding="utf-8") as file:
        file.writelines(" ".join(tokens) + "\n" for tokens in islice(corpus.sentences(), count))
