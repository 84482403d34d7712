"""Scores the models from `train` beside Levy and Goldberg's: Tables 1 and 2, and the tree.

The baselines train on the same corpus. Every model chooses its answers from their vocabulary.
"""

import argparse
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

import cmw_keras as ck
from benchmarks import Table
from benchmarks.cmw import paper
from benchmarks.common.cells import with_interval
from benchmarks.common.data import add_data_argument, known_only, word_sets
from cmw_keras.evaluation import Benchmark, read_benchmark

SIMILARITY = "WS-353", "RW", "SimLex"
MIN_COUNT = 10  # Levy and Goldberg's 100 is for a corpus over 100 times as large.
WORDS = "good", "king", "river", "misinformativeness", "Minemoto"
NEIGHBOURS = 4
HALF_WEIGHT_AT = 1e-3  # In the weighted mean, a word with this share of the tokens counts half.


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("corpus", type=Path, help="the one that the models were trained on")
    add_data_argument(parser)
    parser.add_argument("trained", type=Path, help="a model without a teacher")
    parser.add_argument("--taught", type=Path, help="a model with one")


def run(arguments: argparse.Namespace) -> Iterator[Table]:
    corpus = ck.Corpus.open(arguments.corpus)
    trained = ck.load_model(arguments.trained)
    untrained = ck.create_model("cmw_small", corpus, dimension=trained.settings.dimension)
    models = {"CMW, untrained": untrained, "CMW": trained}
    if arguments.taught:
        models["CMW with a teacher"] = ck.load_model(arguments.taught)
    warnings.filterwarnings("ignore", "This model is not trained")

    embedding = baseline("levy_embedding", corpus)
    readers = {name: model.word_vectors() for name, model in models.items()}
    vectors = {
        name: ck.WordVectors(embedding.words, reader.embed(embedding.words), encoder=reader.encoder)
        for name, reader in readers.items()
    }
    sets = word_sets(arguments.data, [*SIMILARITY, "Google", "MSR"])
    yield words_table({**vectors, "`levy_embedding`": embedding}, sets)
    del vectors["CMW, untrained"], models["CMW, untrained"]
    yield neighbours_table(vectors)
    yield sentences_table(models, corpus, read_benchmark(arguments.data / "sentences/stsb-dev.tsv"))
    yield analogies_table(embedding, baseline("levy_explicit", corpus), vectors["CMW"], sets)


def baseline(preset: str, corpus: ck.Corpus) -> ck.WordVectors:
    model = ck.create_model(preset, corpus, min_count=MIN_COUNT)
    model.fit(corpus, verbose=0)
    return model.word_vectors()


def words_table(vectors: dict[str, ck.WordVectors], sets: dict[str, Benchmark]) -> Table:
    columns = {name: sets[name] for name in SIMILARITY}
    columns |= {kind.title(): sets["Google"].category(kind) for kind in ("semantic", "syntactic")}
    table = Table("words", ["Vectors", *columns])
    for name, listed in vectors.items():
        known = known_only(listed)
        table.add(name, *(with_interval(ck.evaluate(known, one)) for one in columns.values()))
    return table


def neighbours_table(vectors: dict[str, ck.WordVectors]) -> Table:
    table = Table("neighbours", ["Word", *vectors, "In the paper"])
    for word in WORDS:
        found = (one.most_similar(word.lower(), topn=NEIGHBOURS) for one in vectors.values())
        listed = (", ".join(other for other, _ in ranking) for ranking in found)
        table.add(word, *listed, paper.NEAREST.get(word))
    return table


def analogies_table(
    embedding: ck.WordVectors,
    explicit: ck.WordVectors,
    cmw: ck.WordVectors,
    sets: dict[str, Benchmark],
) -> Table:
    """Each model answers by the method behind the paper's column for it."""
    scored = (embedding, "3cosmul"), (explicit, "3cosmul"), (known_only(cmw), "3cosadd")
    ours, theirs = ["Embedding", "Explicit", "CMW"], ["Paper: embedding", "explicit", "CMW"]
    table = Table("analogies", ["Category", "Covered", *ours, *theirs])
    for name, rows in paper.ACCURACY.items():
        results = [ck.evaluate(vectors, sets[name], method=method) for vectors, method in scored]
        for category, published in rows.items():
            parts = [one if category == "all" else one.categories[category] for one in results]
            table.add(
                f"**{name}**" if category == "all" else category,
                f"{parts[0].covered:,} of {parts[0].total:,}",
                *(100 * part.score for part in parts),
                *published,
            )
    return table


class Standardized:
    """Given vectors of given texts, as `ck.evaluate` wants them. Each column has variance 1."""

    def __init__(self, texts: list[str], vectors: np.ndarray) -> None:
        scaled = (vectors - vectors.mean(axis=0)) / (vectors.std(axis=0) + 1e-9)
        self._vectors = dict(zip(texts, scaled, strict=True))

    def encode(self, texts: list[str]) -> np.ndarray:
        return np.array([self._vectors[text] for text in texts])


def sentences_table(models: dict[str, Any], corpus: ck.Corpus, sts: Benchmark) -> Table:
    table = Table("sentences", ["STS", "The tree's root", "Mean of the words", "Weighted mean"])
    texts = sorted({text for pair in sts.items for text in pair})
    sentences = [corpus.text_settings.tokenize(text.lower()) for text in texts]
    shares = dict(zip(corpus.words, corpus.counts / corpus.num_tokens, strict=True))
    for name, model in models.items():
        words = sorted({word for sentence in sentences for word in sentence})
        rows = dict(zip(words, model.word_vectors().embed(words), strict=True))
        means, weighted = [], []
        for sentence in sentences:
            weights = [1 / (1 + shares.get(word, 0) / HALF_WEIGHT_AT) for word in sentence]
            means.append(np.mean([rows[word] for word in sentence], axis=0))
            weighted.append(np.average([rows[word] for word in sentence], axis=0, weights=weights))
        methods = model.embed_sentences(texts), np.array(means), np.array(weighted)
        results = (ck.evaluate(Standardized(texts, vectors), sts) for vectors in methods)
        table.add(name, *map(with_interval, results))
    return table
