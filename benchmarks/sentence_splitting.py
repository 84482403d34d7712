"""Scores sentence splitting against the gold sentences of treebanks.

Each paragraph's sentences are joined by spaces; a file that marks none is one paragraph. The
splitter learns from that text alone. Only the ends inside paragraphs are scored.
"""

import argparse
from collections.abc import Callable, Iterator
from itertools import accumulate
from pathlib import Path

import numpy as np
from xopen import xopen

from benchmarks import Table
from cmw_keras import Corpus
from cmw_keras.text import version_1


def gold_paragraphs(path: str) -> list[list[str]]:
    paragraphs: list[list[str]] = [[]]
    with xopen(path, "rt", encoding="utf-8", threads=0) as lines:
        for line in lines:
            if line.startswith(("# newdoc", "# newpar")):
                paragraphs.append([])
            elif line.startswith("# text = "):
                paragraphs[-1].append(line.removeprefix("# text = ").strip())
    return [paragraph for paragraph in paragraphs if paragraph]


def ends(sentences: list[str]) -> set[int]:
    """Where all but the last end, counted in visible characters."""
    lengths = (len("".join(version_1.clean(sentence).split())) for sentence in sentences[:-1])
    return set(accumulate(lengths))


def outcomes(paragraphs: list[list[str]], split: Callable[[str], list[str]]) -> np.ndarray:
    """For each gold sentence: whether its end was found, was missed, and the false ends in it."""
    rows = []
    for paragraph in paragraphs:
        gold, found = sorted(ends(paragraph)), ends(split(" ".join(paragraph)))
        false = np.bincount(np.searchsorted(gold, list(found - set(gold))), minlength=len(gold) + 1)
        rows += [(end in found, end not in found, false[at]) for at, end in enumerate(gold)]
        rows.append((False, False, false[-1]))
    return np.array(rows, int)


def scores(rows: np.ndarray) -> list[float]:
    """Precision, recall and F1."""
    found, missed, false = rows.sum(axis=0)
    totals = found + false, found + missed, found + (missed + false) / 2
    return [100 * found / total for total in totals]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("treebanks", nargs="+", metavar="LANGUAGE:FILE.conllu")


def run(arguments: argparse.Namespace) -> Iterator[Table]:
    columns = ["Treebank", "Sentences", "Precision", "Recall", "F1", "F1 without `language`"]
    table = Table("scores", columns)
    for language, path in (treebank.split(":", 1) for treebank in arguments.treebanks):
        paragraphs = gold_paragraphs(path)
        texts = [" ".join(paragraph) for paragraph in paragraphs]
        corpora = (Corpus.from_texts(texts, language=given) for given in (language, None))
        named, unnamed = (
            outcomes(paragraphs, corpus.text_settings.sentence_splitter) for corpus in corpora
        )
        name = Path(path).name.partition(".")[0]
        table.add(f"`{name}`", len(named), *scores(named), scores(unnamed)[-1])
    yield table
