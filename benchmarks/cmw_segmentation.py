"""Scores CMW's three splitters and Morfessor Baseline on the same word list.

    python benchmarks/cmw_segmentation.py model.keras corpus.h5 training.txt development.txt

The model is a trained CMW, such as the Wikipedia one that `cmw_paper.py` leaves. The corpus gives
the word list and needs no trees. The last two files are Morpho Challenge's, and only the
last is scored.
"""

import argparse
import random
import time
from collections.abc import Mapping
from itertools import accumulate
from pathlib import Path

import morfessor
from runs import print_header, print_row

import cmw_keras as ck
from cmw_keras.evaluation import Result, compare_results, read_benchmark, read_segmentations
from cmw_keras.morphology import Lexicon, pieces
from cmw_keras.morphology.gaps import LETTERS, written_cuts

Stems = dict[str, list[str]]
Gold = dict[str, list[list[str]]]

PEER = "Morfessor, tuned"


def run_morfessor(counts: Mapping[str, int], words: list[str], tuning: Gold | None) -> Stems:
    """Trains on word types, and gets our rule for hyphens and apostrophes.

    Given `tuning`, it chooses its corpus weight on those words, as its `--develset` does.
    """
    random.seed(0)
    morfessor.utils.show_progress_bar = False
    weight = morfessor.baseline.AnnotationCorpusWeight(tuning) if tuning else 1.0
    model = morfessor.BaselineModel(corpusweight=weight)
    model.load_data([(1, word) for word in counts])
    model.train_batch()
    stems = {}
    for word in words:
        cuts = written_cuts(word)
        for run in LETTERS.finditer(word):
            morphs = model.viterbi_segment(run[0].lower())[0]
            cuts |= {run.start() + end for end in accumulate(map(len, morphs[:-1]))}
        stems[word] = pieces(word, cuts)
    return stems


def print_scores(results: dict[str, Result], seconds: dict[str, float]) -> None:
    print_header(
        "Splitter", "Seconds", "Precision", "Recall", "F1", f"Less {PEER}", "F1, alphabetic words"
    )
    for name, result in results.items():
        gain = compare_results(result, results[PEER])
        print_row(
            name,
            f"{seconds[name]:.0f}",
            *(f"{100 * figure:.1f}" for figure in (result.precision, result.recall)),
            with_interval(result.score, result.interval, ""),
            "" if name == PEER else with_interval(gain.difference, gain.interval, "+"),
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
    training = read_segmentations(arguments.training)
    development = read_benchmark(arguments.development)
    words = [word for (word,) in development.items]
    counts = Lexicon.from_counts(corpus.words, corpus.counts).counts
    print(f"{len(counts):,} words in the list; {len(development):,} scored")

    stems, seconds = {}, {}
    for name in "entropy", "lexicon", "supervised":
        start = time.perf_counter()
        if name != "entropy":
            model.fit_splitter(corpus, training if name == "supervised" else None)
        stems[name] = dict(zip(words, model.segment(words, splitter=name), strict=True))
        seconds[name] = time.perf_counter() - start
    tuning = {word: morphs for word, morphs in training.items() if word.isalpha()}
    for name, gold in ("Morfessor Baseline", None), (PEER, tuning):
        start = time.perf_counter()
        stems[name] = run_morfessor(counts, words, gold)
        seconds[name] = time.perf_counter() - start
    print_scores({name: ck.evaluate(stems[name], development) for name in stems}, seconds)


if __name__ == "__main__":
    main()
