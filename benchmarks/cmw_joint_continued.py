"""Trains a saved `cmw_joint` on new text, and scores the words that it knew before and after."""

import argparse
from collections.abc import Iterator
from pathlib import Path

import cmw_keras as ck
from benchmarks import Table
from benchmarks.probes import SETS, Probes


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", help="a cmw_joint from model.save")
    parser.add_argument("data", type=Path, help="the folder that holds similarity/ and analogy/")
    parser.add_argument("sources", nargs="+", type=Path, help="each a file or folder of new text")
    parser.add_argument("--epochs", type=int, default=5)


def run(arguments: argparse.Namespace) -> Iterator[Table]:
    model = ck.load_model(arguments.model)
    words = model.vocabulary.words
    corpora = {
        source.name: ck.Corpus.build(source, lowercase=True, punctuation=False)
        for source in arguments.sources
    }
    probes = Probes.read(arguments.data, next(iter(corpora.values())))

    def scores(vectors: ck.WordVectors) -> list[float]:
        results = probes.score(ck.WordVectors(words, vectors.matrix[: len(words)]), SETS)
        return [100 * result.score for result in results.values()]

    table = Table("scores", ["Then trained on", "Tokens", "New words", "Loss", *SETS])
    table.add("Nothing", None, None, None, *scores(model.word_vectors()))
    for name, corpus in corpora.items():
        larger = model.extended(corpus)
        losses = larger.fit(corpus, epochs=arguments.epochs, verbose=0).history["loss"]
        added, loss = len(larger.vocabulary) - len(words), f"{losses[0]:.2f} to {losses[-1]:.2f}"
        table.add(name, corpus.num_tokens, added, loss, *scores(larger.word_vectors()))
    yield table
