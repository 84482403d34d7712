"""Wang et al.'s Tables 1 and 2, with intervals over the test items and the seeds.

The defaults are the paper's method. A later call with the same cache adds only the missing runs.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import cmw_keras as ck
from benchmarks import Table
from benchmarks.common.cache import add_cache_argument, cached_file
from benchmarks.common.cells import difference
from benchmarks.common.data import add_corpus_argument, add_data_argument, word_sets
from cmw_keras.evaluation import Result, mean_result

SETS = ["WS-353", "RG", "MC", "SCWS", "RW", "Google"]
PUBLISHED = {
    "skipgram_plain": (68.7, 78.1, 71.5, 58.1, 37.2, 69.1),
    "skipgram_paragraph_vector": (69.2, 77.8, 72.9, 58.0, 39.6, 69.0),
    "skipgram_joint": (71.2, 78.6, 73.8, 57.9, 41.7, 71.4),
    "cbow_plain": (61.7, 77.8, 64.5, 57.2, 33.8, 65.7),
    "cbow_paragraph_vector": (62.4, 79.1, 65.8, 56.9, 34.2, 66.2),
    "cbow_joint": (64.2, 79.2, 66.4, 57.2, 37.1, 67.8),
    "concat_plain": (70.1, 76.0, 72.3, 54.6, 35.2, 70.2),
    "concat_paragraph_vector": (70.0, 77.1, 72.5, 57.2, 37.9, 70.6),
    "concat_joint": (71.7, 77.5, 74.8, 57.0, 39.4, 71.8),
    "glove": (68.6, 77.5, 77.2, 52.7, 39.2, 71.6),
}
# In the paper, the first of each pair is ahead on most sets.
CLAIMS = [
    ("skipgram_joint", "skipgram_plain"),
    ("cbow_joint", "cbow_plain"),
    ("concat_joint", "concat_plain"),
    ("skipgram_joint", "skipgram_paragraph_vector"),
    ("cbow_joint", "cbow_paragraph_vector"),
    ("concat_joint", "concat_paragraph_vector"),
    ("skipgram_plain", "cbow_plain"),
    ("concat_plain", "skipgram_plain"),
    ("skipgram_joint", "glove"),
]
EPOCHS, GLOVE_EPOCHS = 5, 25


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_corpus_argument(parser)
    add_data_argument(parser)
    add_cache_argument(parser)
    parser.add_argument(
        "--presets",
        nargs="+",
        default=list(PUBLISHED),
        metavar="NAME",
        help="presets or the starts of their names, such as skipgram",
    )
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--dimension", type=int, default=300)
    parser.add_argument("--output", default="hierarchical_softmax")


def run(arguments: argparse.Namespace) -> Iterator[Table]:
    corpus, sets = ck.Corpus.open(arguments.corpus), word_sets(arguments.data, SETS)
    results: dict[str, list[Result]] = {}
    for preset in PUBLISHED:
        if preset.startswith(tuple(arguments.presets)):
            runs = [trained(preset, corpus, seed, arguments) for seed in range(arguments.seeds)]
            results[preset] = [
                mean_result([ck.evaluate(vectors, items) for vectors in runs])
                for items in sets.values()
            ]

    scores = Table(f"{arguments.corpus.stem}-scores", ["Ours (the paper's)", *SETS])
    for preset, row in results.items():
        pairs = zip(row, PUBLISHED[preset], strict=True)
        scores.add(f"`{preset}`", *(f"{100 * ours.score:.1f} ({paper})" for ours, paper in pairs))
    yield scores

    claims = Table(f"{arguments.corpus.stem}-claims", ["Model", "Minus", *SETS])
    for first, second in CLAIMS:
        if first in results and second in results:
            cells = map(difference, results[first], results[second])
            claims.add(f"`{first}`", f"`{second}`", *cells)
    yield claims


def trained(
    preset: str, corpus: ck.Corpus, seed: int, arguments: argparse.Namespace
) -> ck.WordVectors:
    settings: dict[str, Any] = {"dimension": arguments.dimension, "seed": seed}
    if preset != "glove":
        settings["output"] = arguments.output

    def train(path: Path) -> None:
        model = ck.create_model(preset, corpus, **settings)
        model.compile(threads=1)  # The weights then do not depend on the machine's cores.
        model.fit(corpus, epochs=GLOVE_EPOCHS if preset == "glove" else EPOCHS, verbose=0)
        model.word_vectors().save_word2vec(path, binary=True)

    folder = arguments.cache / "joint_learning" / f"{corpus.num_tokens}-tokens"
    name = "-".join(map(str, [preset, *settings.values()]))
    return ck.WordVectors.load_word2vec(cached_file(folder / f"{name}.bin", train), binary=True)
