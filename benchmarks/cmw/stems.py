"""Scores a model's splitters and Morfessor Baseline, which all learn from the same word list."""

import argparse
import random
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import cmw_keras as ck
from benchmarks import Table
from benchmarks.common.cells import with_interval
from benchmarks.common.data import add_data_argument
from cmw_keras.evaluation import read_benchmark, read_segmentations

MORFESSOR_WORDS = 100_000  # as many as our lexicon keeps
LETTERS = re.compile(r"[^\W\d_]+")
LETTERS_OR_MARK = re.compile(rf"'?{LETTERS.pattern}|.")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", type=Path, help="from `train`")
    parser.add_argument("corpus", type=Path, help="gives the word list, and needs no trees")
    add_data_argument(parser)


def run(arguments: argparse.Namespace) -> Iterator[Table]:
    model, corpus = ck.load_model(arguments.model), ck.Corpus.open(arguments.corpus)
    tuning = read_segmentations(arguments.data / "morphology/training.eng.txt")
    gold = read_benchmark(arguments.data / "morphology/dev.eng.txt")
    words = [word for (word,) in gold.items]

    model.fit_splitter(corpus, tuning)
    stems = {
        f"`{name}`": model.segment(words, splitter=name)
        for name in ("entropy", "lexicon", "supervised")
    }
    stems["Morfessor Baseline"] = morfessor_stems(corpus, words, tuning)

    table = Table("stems", ["Splitter", "Precision", "Recall", "F1", "F1, alphabetic words"])
    for name, morphs in stems.items():
        result = ck.evaluate(dict(zip(words, morphs, strict=True)), gold)
        shares = 100 * result.precision, 100 * result.recall
        alphabetic = 100 * result.categories["alphabetic"].score
        table.add(name, *shares, with_interval(result, decimals=1), alphabetic)
    yield table


def morfessor_stems(
    corpus: ck.Corpus, words: list[str], tuning: dict[str, list[list[str]]]
) -> list[list[str]]:
    """It trains on word types, and chooses its corpus weight on `tuning`, as `--develset` does.

    Like our splitters, it is told to cut around hyphens and before apostrophes.
    """
    import morfessor

    random.seed(0)
    morfessor.utils.show_progress_bar = False
    alphabetic = {word: morphs for word, morphs in tuning.items() if word.isalpha()}
    model = morfessor.BaselineModel(
        corpusweight=morfessor.baseline.AnnotationCorpusWeight(alphabetic)
    )
    counts = Counter[str]()
    for word, count in zip(corpus.words, corpus.counts.tolist(), strict=True):
        for letters in LETTERS.findall(word):
            counts[letters] += count
    model.load_data([(1, word) for word, _ in counts.most_common(MORFESSOR_WORDS)])
    model.train_batch()
    return [
        [
            morph
            for part in LETTERS_OR_MARK.findall(word)
            for morph in (model.viterbi_segment(part)[0] if part.isalpha() else [part])
        ]
        for word in words
    ]
