"""Trains a saved `cmw_joint` on new text, and scores the words that it knew before and after."""

import argparse
from pathlib import Path

import cmw_keras as ck
from benchmarks.probes import SETS, Probes
from benchmarks.runs import print_header, print_row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="a cmw_joint from model.save")
    parser.add_argument("data", type=Path, help="the folder that holds similarity/ and analogy/")
    parser.add_argument("sources", nargs="+", type=Path, help="each a file or folder of new text")
    parser.add_argument("--epochs", type=int, default=5)
    arguments = parser.parse_args()
    model = ck.load_model(arguments.model)
    old = model.word_vectors()
    print_header("Then trained on", "Tokens", "New words", "Loss", *SETS)
    for number, source in enumerate(arguments.sources):
        corpus = ck.Corpus.build(source, lowercase=True, punctuation=False)
        probes = Probes.read(arguments.data, corpus)

        def scores(vectors: ck.WordVectors, probes: Probes = probes) -> list[str]:
            results = probes.score(ck.WordVectors(old.words, vectors.matrix[: len(old)]))
            return [f"{100 * result.score:.1f}" for result in results.values()]

        if not number:
            print_row("Nothing", "", "", "", *scores(old))
        larger = model.extended(corpus)
        losses = larger.fit(corpus, epochs=arguments.epochs, verbose=0).history["loss"]
        print_row(
            source.name,
            f"{corpus.num_tokens:,}",
            f"{len(larger.vocabulary) - len(old):,}",
            f"{losses[0]:.2f} to {losses[-1]:.2f}",
            *scores(larger.word_vectors()),
        )


if __name__ == "__main__":
    main()
