"""Scores CMW's three splitters and Morfessor Baseline on the same word list.

    python benchmarks/cmw_segmentation.py model.keras corpus.h5 training.txt development.txt

The model is a trained CMW, such as the Wikipedia one that `cmw_paper.py` leaves. The corpus gives
the word list and needs no trees. The last two files are Morpho Challenge's, and only the
supervised splitter sees the first of them.
"""

import argparse
import math
import random
import time
from collections.abc import Callable, Mapping
from itertools import accumulate
from pathlib import Path

import morfessor
from runs import print_header, print_row

import cmw_keras as ck
from cmw_keras.evaluation import Result, compare_results, read_benchmark
from cmw_keras.morphology import Lexicon, pieces
from cmw_keras.morphology.gaps import LETTERS, written_cuts

Stems = dict[str, list[str]]

# Morfessor's ways to count a word. It is given whichever does best on the training words.
DAMPENINGS: dict[str, Callable[[int], int]] = {
    "types": lambda _: 1,
    "log counts": lambda count: round(math.log2(count + 1)),
}


def run_morfessor(counts: Mapping[str, int], dampening: str, words: list[str]) -> Stems:
    """It cuts each run of letters, and gets our rule for hyphens and apostrophes."""
    random.seed(0)
    morfessor.utils.show_progress_bar = False
    model = morfessor.BaselineModel()
    model.load_data([(DAMPENINGS[dampening](count), word) for word, count in counts.items()])
    model.train_batch()
    stems = {}
    for word in words:
        cuts = written_cuts(word)
        for run in LETTERS.finditer(word):
            morphs = model.viterbi_segment(run[0].lower())[0]
            cuts |= {run.start() + end for end in accumulate(map(len, morphs[:-1]))}
        stems[word] = pieces(word, cuts)
    return stems


def print_scores(results: dict[str, Result], seconds: dict[str, float], peer: str) -> None:
    print_header(
        "Splitter", "Seconds", "Precision", "Recall", "F1", f"Less {peer}", "F1, alphabetic words"
    )
    for name, result in results.items():
        gain = compare_results(result, results[peer])
        print_row(
            name,
            f"{seconds[name]:.0f}",
            *(f"{100 * figure:.1f}" for figure in (result.precision, result.recall)),
            with_interval(result.score, result.interval, ""),
            "" if name == peer else with_interval(gain.difference, gain.interval, "+"),
            f"{100 * result.categories['alphabetic'].score:.1f}",
        )


def with_interval(value: float, interval: tuple[float, float], sign: str) -> str:
    middle, low, high = (f"{100 * one:{sign}.1f}" for one in (value, *interval))
    return f"{middle} ({low}, {high})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in "model", "corpus", "training", "development":
        parser.add_argument(name, type=Path)
    arguments = parser.parse_args()
    model, corpus = ck.load_model(arguments.model), ck.Corpus.open(arguments.corpus)
    training, development = map(read_benchmark, (arguments.training, arguments.development))
    words = [word for (word,) in training.items + development.items]
    counts = Lexicon.from_counts(corpus.words, corpus.counts).counts
    print(f"{len(counts):,} words in the list; {len(development):,} scored")

    stems, seconds = {}, {}
    for name in "entropy", "lexicon", "supervised":
        start = time.perf_counter()
        if name != "entropy":
            model.fit_splitter(corpus, arguments.training if name == "supervised" else None)
        stems[name] = dict(zip(words, model.segment(words, splitter=name), strict=True))
        seconds[name] = time.perf_counter() - start
    peers = [f"Morfessor, {dampening}" for dampening in DAMPENINGS]
    for name, dampening in zip(peers, DAMPENINGS, strict=True):
        start = time.perf_counter()
        stems[name] = run_morfessor(counts, dampening, words)
        seconds[name] = time.perf_counter() - start

    peer = max(peers, key=lambda name: ck.evaluate(stems[name], training).score)
    print_scores({name: ck.evaluate(stems[name], development) for name in stems}, seconds, peer)


if __name__ == "__main__":
    main()
