"""Scores a model's splitters and Morfessor Baseline on the same word list.

The model is a trained CMW, such as the Wikipedia one that `cmw_paper` leaves, or a `cmw_joint`
of that corpus. The corpus gives the word list and needs no trees. The last two files are Morpho
Challenge's, and only the last is scored. Of one file alone, every second word is scored.
"""

import argparse
import random
import tempfile
from collections.abc import Iterator, Mapping
from itertools import accumulate
from pathlib import Path

import morfessor

import cmw_keras as ck
from benchmarks import Table
from cmw_keras.evaluation import (
    Benchmark,
    Result,
    read_benchmark,
    read_segmentations,
)
from cmw_keras.morphology import Lexicon, pieces
from cmw_keras.morphology.gaps import LETTERS, written_cuts

Stems = dict[str, list[str]]
Gold = dict[str, list[list[str]]]

TURKISH_LETTERS = str.maketrans("ISCGOU", "ışçğöü")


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


def scores(name: str, results: dict[str, Result]) -> Table:
    table = Table(name, ["MorphSegmenter", "Precision", "Recall", "F1", "F1, alphabetic words"])
    for splitter, result in results.items():
        f1, low, high = (100 * one for one in (result.score, *result.interval))
        shares = 100 * result.precision, 100 * result.recall
        alphabetic = 100 * result.categories["alphabetic"].score
        table.add(splitter, *shares, f"{f1:.1f} ({low:.1f}, {high:.1f})", alphabetic)
    return table


def read_gold(paths: list[Path], letters: dict[int, int]) -> tuple[Gold, Benchmark]:
    """The words to tune on, and those to score."""
    lines = [path.read_text("utf-8").translate(letters).splitlines() for path in paths]
    halves = lines if len(lines) == 2 else [lines[0][::2], lines[0][1::2]]
    with tempfile.TemporaryDirectory() as folder:
        files = Path(folder, "training"), Path(folder, "development")
        for file, half in zip(files, halves, strict=True):
            file.write_text("\n".join(half), "utf-8")
        return read_segmentations(files[0]), read_benchmark(files[1])


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", type=Path)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("gold", type=Path, nargs="+")
    parser.add_argument("--turkish", action="store_true", help="I S C G O U mean ı ş ç ğ ö ü")
    parser.add_argument("--untuned", action="store_true", help="leave the tuned Morfessor out")


def run(arguments: argparse.Namespace) -> Iterator[Table]:
    model, corpus = ck.load_model(arguments.model), ck.Corpus.open(arguments.corpus)
    training, development = read_gold(arguments.gold, TURKISH_LETTERS if arguments.turkish else {})
    words = [word for (word,) in development.items]
    counts = Lexicon.from_counts(corpus.words, corpus.counts).counts
    print(f"{len(counts):,} words in the list; {len(development):,} scored")

    stems, is_cmw = {}, hasattr(model, "fit_splitter")
    for name in ["entropy", "lexicon"] + ["supervised"] * is_cmw:
        if is_cmw and name != "entropy":
            model.fit_splitter(corpus, training if name == "supervised" else None)
        stems[f"`{name}`"] = dict(zip(words, model.segment(words, splitter=name), strict=True))
    tuning = {word: morphs for word, morphs in training.items() if word.isalpha()}
    peers = [("Morfessor Baseline", None), ("Morfessor, its corpus weight tuned", tuning)]
    for name, gold in peers[: 1 if arguments.untuned else 2]:
        stems[name] = run_morfessor(counts, words, gold)
    results = {name: ck.evaluate(stems[name], development) for name in stems}
    yield scores("turkish" if arguments.turkish else "english", results)
