"""What compact files cost in score, and how often a misspelling finds its word, beside FastText."""

import argparse
import dataclasses
import tempfile
from pathlib import Path

import cmw_keras as ck
from benchmarks.probes import SETS, UNSEEN, Probes, recovered
from benchmarks.runs import difference, print_header, print_row
from cmw_keras.encoder.composition import Description
from cmw_keras.encoder.model_file import open_model
from cmw_keras.evaluation import Benchmark

COMPACT = [("float32", None), ("float16", None), ("int8", None), ("int8", 200), ("int8", 128)]


def score_compact_files(model_file: Path, probes: Probes) -> None:
    model = ck.load_model(model_file, compile=False)
    print_header("Type", "Dimension", "MB", *SETS, *UNSEEN)
    with tempfile.TemporaryDirectory() as folder:
        for dtype, dimension in COMPACT:
            path = Path(folder, "compact.keras")
            model.save_for_inference(path, dtype=dtype, dimension=dimension)
            vectors = ck.TextEncoder.load(path).word_vectors()
            scores = (f"{100 * result.score:.1f}" for result in probes.score(vectors).values())
            print_row(dtype, str(vectors.dimension), f"{path.stat().st_size / 1e6:.1f}", *scores)


def real_misspellings(path: Path, known: ck.WordVectors) -> Benchmark:
    """The pairs of single words of which only the right one is in the vocabulary."""
    pairs, right = list[tuple[str, ...]](), ""
    for line in path.read_text(encoding="utf-8").lower().split():
        if line.startswith("$"):
            right = line[1:]
        elif right in known and line not in known and "_" not in line:
            pairs.append((line, right))
    return Benchmark("Real", list(dict.fromkeys(pairs)))


def by_characters(model_file: Path) -> ck.WordVectors:
    """The same vectors, with unseen words as a model of format 2 embeds them."""
    with open_model(model_file) as file:
        model = Description.from_dicts(file.family, file.config, file.assets)
        model = dataclasses.replace(model, extra={**model.extra, "unseen_words": "characters"})
        return ck.TextEncoder.from_weights(model, file.weight).word_vectors()


def fasttext_vectors(path: str) -> dict[str, ck.WordVectors]:
    peer = ck.WordVectors.load_fasttext(path)
    mean = peer.matrix.mean(axis=0)
    centred = ck.WordVectors(peer.words, peer.matrix - mean, encoder=lambda own: peer[own] - mean)
    return {"FastText": peer, "FastText, centred": centred}


def score_unseen_words(model_file: Path, fasttext: str, data: Path, probes: Probes) -> None:
    ours = ck.TextEncoder.load(model_file).word_vectors()
    real = real_misspellings(data / "misspellings/wikipedia.dat", ours)
    rows = {"`cmw_joint`": ours, "As in format 2": by_characters(model_file)}
    results = {
        name: probes.score(vectors, UNSEEN) | {real.name: recovered(vectors, real)}
        for name, vectors in (rows | fasttext_vectors(fasttext)).items()
    }
    first = next(iter(results.values()))
    print_header("", *first)
    for name, own in results.items():
        print_row(name, *(f"{100 * result.score:.1f}" for result in own.values()))
        if own is not first:
            print_row("`cmw_joint` less that", *(difference(first[key], own[key]) for key in own))
    print_row("Items", *(f"{result.covered:,}" for result in first.values()))


def main() -> None:
    parts = ["compact", "unseen"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="a cmw_joint model, from model.save")
    parser.add_argument("fasttext", help="FastText's .bin model of the same corpus")
    parser.add_argument("corpus", help="the corpus that both were trained on")
    parser.add_argument("data", type=Path, help="holds similarity/, analogy/ and misspellings/")
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    arguments = parser.parse_args()
    probes = Probes.read(arguments.data, ck.Corpus.open(arguments.corpus))
    if "compact" in arguments.parts:
        score_compact_files(arguments.model, probes)
    if "unseen" in arguments.parts:
        score_unseen_words(arguments.model, arguments.fasttext, arguments.data, probes)


if __name__ == "__main__":
    main()
