"""Scores sentence splitting against the gold sentences of treebanks, under both versions of rules.

Usage: python -m benchmarks sentence_splitting LANGUAGE:FILE.conllu[.gz] ...

Each paragraph's sentences are joined by spaces; a file that marks none is one paragraph. The
splitter learns from that text alone. Only the ends inside paragraphs are scored.
"""

import argparse
import json
from collections.abc import Callable
from itertools import accumulate

import numpy as np
from xopen import xopen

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


def scores(rows: np.ndarray) -> dict[str, float]:
    found, missed, false = rows.sum(axis=0)
    return {
        "precision": 100 * found / (found + false),
        "recall": 100 * found / (found + missed),
        "f1": 200 * found / (2 * found + missed + false),
    }


def compare(language: str, path: str) -> dict[str, object]:
    paragraphs = gold_paragraphs(path)
    texts = [" ".join(paragraph) for paragraph in paragraphs]
    before = outcomes(paragraphs, version_1.split_sentences)
    samples = np.random.default_rng(0).integers(len(before), size=(1000, len(before)))
    results: dict[str, object] = {"sentences": len(before), "rules 1": scores(before)}
    for given in (None, language):
        splitter = Corpus.from_texts(texts, language=given).text_settings.sentence_splitter
        after = outcomes(paragraphs, splitter)
        gains = [scores(after[rows])["f1"] - scores(before[rows])["f1"] for rows in samples]
        interval = np.percentile(gains, [2.5, 97.5]).tolist()
        results[f"rules 2, language={given}"] = scores(after) | {"f1_gain_95": interval}
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("treebanks", nargs="+", metavar="LANGUAGE:FILE")
    treebanks = [treebank.split(":", 1) for treebank in parser.parse_args().treebanks]
    print(json.dumps({path: compare(language, path) for language, path in treebanks}, indent=2))


if __name__ == "__main__":
    main()
