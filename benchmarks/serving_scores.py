"""What compact files cost in score, and how often a misspelling finds its word, beside FastText."""

import argparse
import tempfile
from collections.abc import Iterator
from pathlib import Path

import cmw_keras as ck
from benchmarks import Table
from benchmarks.probes import SETS, UNSEEN, Probes, recovered
from benchmarks.runs import difference
from cmw_keras.evaluation import Benchmark

COMPACT = [("float32", None), ("float16", None), ("int8", None), ("int8", 200), ("int8", 128)]


def score_compact_files(model_file: Path, probes: Probes) -> Table:
    model = ck.load_model(model_file, compile=False)
    table = Table("compact", ["Type", "Dimension", "MB", *SETS, *UNSEEN])
    with tempfile.TemporaryDirectory() as folder:
        for dtype, dimension in COMPACT:
            path = Path(folder, "compact.keras")
            model.save_for_inference(path, dtype=dtype, dimension=dimension)
            vectors = ck.TextEncoder.load(path).word_vectors()
            scores = (100 * result.score for result in probes.score(vectors).values())
            table.add(dtype, vectors.dimension, path.stat().st_size / 1e6, *scores)
    return table


def real_misspellings(path: Path, known: ck.WordVectors) -> Benchmark:
    """The pairs of single words of which only the right one is in the vocabulary."""
    pairs, right = list[tuple[str, ...]](), ""
    for line in path.read_text(encoding="utf-8").lower().split():
        if line.startswith("$"):
            right = line[1:]
        elif right in known and line not in known and "_" not in line:
            pairs.append((line, right))
    return Benchmark("Real", list(dict.fromkeys(pairs)))


def fasttext_vectors(path: str) -> dict[str, ck.WordVectors]:
    peer = ck.WordVectors.load_fasttext(path)
    mean = peer.matrix.mean(axis=0)
    centred = ck.WordVectors(peer.words, peer.matrix - mean, encoder=lambda own: peer[own] - mean)
    return {"FastText": peer, "FastText, centred": centred}


def score_unseen_words(model_file: Path, fasttext: str, data: Path, probes: Probes) -> Table:
    ours = ck.TextEncoder.load(model_file).word_vectors()
    real = real_misspellings(data / "misspellings/wikipedia.dat", ours)
    rows = {"`cmw_joint`": ours}
    results = {
        name: probes.score(vectors, UNSEEN) | {real.name: recovered(vectors, real)}
        for name, vectors in (rows | fasttext_vectors(fasttext)).items()
    }
    first = next(iter(results.values()))
    table = Table("misspellings", ["", *first])
    for name, own in results.items():
        table.add(name, *(100 * result.score for result in own.values()))
        if own is not first:
            table.add("`cmw_joint` less that", *(difference(first[key], own[key]) for key in own))
    table.add("Items", *(result.covered for result in first.values()))
    return table


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parts = ["compact", "misspellings"]
    parser.add_argument("model", type=Path, help="a cmw_joint model, from model.save")
    parser.add_argument("fasttext", help="FastText's .bin model of the same corpus")
    parser.add_argument("corpus", help="the corpus that both were trained on")
    parser.add_argument("data", type=Path, help="holds similarity/, analogy/ and misspellings/")
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)


def run(arguments: argparse.Namespace) -> Iterator[Table]:
    probes = Probes.read(arguments.data, ck.Corpus.open(arguments.corpus))
    if "compact" in arguments.parts:
        yield score_compact_files(arguments.model, probes)
    if "misspellings" in arguments.parts:
        yield score_unseen_words(arguments.model, arguments.fasttext, arguments.data, probes)
