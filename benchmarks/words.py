"""Scores `cmw_joint` beside gensim's skip-gram, CBOW and FastText, in the corpus's language.

The part `files` gives the size of each kind of saved file, and what it costs in score.
"""

import argparse
import random
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import joblib
import numpy as np
from gensim.models import FastText, Word2Vec
from gensim.models.fasttext import save_facebook_model

import cmw_keras as ck
from benchmarks import Table
from benchmarks.common.cache import add_cache_argument, cached_file
from benchmarks.common.cells import difference
from benchmarks.common.data import (
    add_corpus_argument,
    add_data_argument,
    known_only,
    word_sets,
    write_sentences,
)
from cmw_keras.corpus import Vocabulary
from cmw_keras.evaluation import Benchmark, Result, read_benchmark

# The rates are word2vec's own for each context. FastText scores lower on most sets at 0.05.
PEERS: dict[str, tuple[type, dict[str, float]]] = {
    "skip-gram": (Word2Vec, {"sg": 1, "alpha": 0.025}),
    "CBOW": (Word2Vec, {"sg": 0, "alpha": 0.05}),
    "FastText": (FastText, {"sg": 1, "alpha": 0.025}),
}
PEER_SETTINGS = {"vector_size": 300, "window": 5, "sample": 1e-4, "epochs": 5}
COMPACT: dict[str, dict[str, Any]] = {
    '`dtype="int8"`': {"dtype": "int8"},
    '`dtype="int8", dimension=128`': {"dtype": "int8", "dimension": 128},
}
MISSPELLINGS, NEAREST = 2000, 10

Results = dict[str, Result]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parts = ["scores", "files"]
    add_corpus_argument(parser)
    add_data_argument(parser)
    add_cache_argument(parser)
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)


def run(arguments: argparse.Namespace) -> Iterator[Table]:
    corpus, cache = ck.Corpus.open(arguments.corpus), arguments.cache
    language = corpus.text_settings.language or "en"
    if language == "en":
        sets = english_sets(arguments.data, corpus)
    else:
        sets = language_sets(arguments.data / "languages" / language)
    ours = sets.score(ck.TextEncoder.load(cmw_joint_file(corpus, cache)).word_vectors())

    if "scores" in arguments.parts:
        peers = {}
        for name in PEERS:
            load = ck.WordVectors.load_fasttext if name == "FastText" else load_binary
            vectors = load(peer_file(name, corpus, cache))
            peers[name] = best_of([sets.score(vectors), sets.score(centred(vectors))])
        yield score_table(language, ours, peers)
    if "files" in arguments.parts:
        yield file_table(f"{language}-files", corpus, cache, sets, ours)


def cache_folder(corpus: ck.Corpus, cache: Path) -> Path:
    return cache / "words" / f"{corpus.num_tokens}-tokens"


def cmw_joint_file(corpus: ck.Corpus, cache: Path) -> Path:
    def train(path: Path) -> None:
        model = ck.create_model("cmw_joint", corpus)
        model.fit(corpus, verbose=2)
        model.save(path)

    return cached_file(cache_folder(corpus, cache) / "cmw_joint.keras", train)


def peer_file(name: str, corpus: ck.Corpus, cache: Path) -> Path:
    kind, settings = PEERS[name]

    def train(path: Path) -> None:
        with tempfile.TemporaryDirectory() as folder:
            write_sentences(corpus, text := Path(folder, "sentences.txt"))
            workers = joblib.cpu_count()
            model = kind(corpus_file=str(text), workers=workers, **PEER_SETTINGS, **settings)
        if kind is FastText:
            save_facebook_model(model, str(path))
        else:
            model.wv.save_word2vec_format(str(path), binary=True)

    return cached_file(cache_folder(corpus, cache) / f"{name}.bin", train)


load_binary = partial(ck.WordVectors.load_word2vec, binary=True)


def centred(vectors: ck.WordVectors) -> ck.WordVectors:
    mean = vectors.matrix.mean(axis=0)
    encoder = (lambda words: vectors.embed(words) - mean) if vectors.encoder else None
    return ck.WordVectors(vectors.words, vectors.matrix - mean, encoder=encoder)


@dataclass(frozen=True)
class WordSets:
    """A language's test sets.

    Attributes:
        known_words: Sets that are scored on the items whose words are all in the vocabulary.
        all_pairs: Rated pairs that all count. A pair without vectors gets a cosine of 0.
        misspelt: Misspellings with their right words, for the models that embed unseen words.
    """

    known_words: dict[str, Benchmark]
    all_pairs: dict[str, Benchmark]
    misspelt: Benchmark | None = None

    def score(self, vectors: ck.WordVectors) -> Results:
        vocabulary = known_only(vectors)
        results = {name: ck.evaluate(vocabulary, items) for name, items in self.known_words.items()}
        for name, pairs in self.all_pairs.items():
            lower = [tuple(word.lower() for word in pair) for pair in pairs.items]
            result = ck.evaluate(vectors, replace(pairs, items=lower))
            results[name] = replace(result, known=np.ones(len(pairs), bool))
        if self.misspelt and vectors.encoder:
            results["Misspelt"] = words_recovered(vectors, self.misspelt)
        return results


def english_sets(data: Path, corpus: ck.Corpus) -> WordSets:
    sets = word_sets(data, ["WS-353", "SCWS", "RW", "SimLex", "Google", "MSR"])
    google, msr = sets.pop("Google"), sets.pop("MSR")
    sets |= {part.title(): google.category(part) for part in ("semantic", "syntactic")}
    misspelt = Benchmark("Misspelt", misspellings(Vocabulary.from_corpus(corpus).words))
    return WordSets(sets | {"MSR": msr}, {"RW, all": sets["RW"]}, misspelt)


def language_sets(folder: Path) -> WordSets:
    def read(pattern: str) -> dict[str, Benchmark]:
        paths, prefix = sorted(folder.glob(pattern)), f"{folder.name.upper()}_"
        return {path.stem.removeprefix(prefix): read_benchmark(path) for path in paths}

    return WordSets(read("*analogies.txt"), read("similarity/*"))


def misspellings(vocabulary: Sequence[str]) -> list[tuple[str, ...]]:
    """Words of four letters or more, each after one edit that makes no other known word."""
    chance, known = random.Random(0), set(vocabulary)
    words = sorted(word for word in vocabulary if word.isalpha() and len(word) >= 4)
    letters = "".join(words)
    pairs: list[tuple[str, ...]] = []
    for word in chance.sample(words, min(MISSPELLINGS, len(words))):
        wrong = word
        while wrong in known:
            at, letter = chance.randrange(len(word)), chance.choice(letters)
            before, here, after = word[:at], word[at], word[at + 1 :]
            deleted, replaced, inserted = after, letter + after, letter + here + after
            swapped = after[:1] + here + after[1:]
            wrong = before + chance.choice([deleted, replaced, inserted, swapped])
        pairs.append((wrong, word))
    return pairs


def words_recovered(vectors: ck.WordVectors, misspelt: Benchmark) -> Result:
    """Whether the right word is among the `NEAREST` to each misspelling."""
    wrong, right = zip(*misspelt.items, strict=True)
    directions = vectors.matrix / np.linalg.norm(vectors.matrix, axis=1, keepdims=True)
    closeness = vectors.embed(wrong) @ directions.T  # [misspellings, words]
    of_right = closeness[np.arange(len(right)), np.array([vectors.index(word) for word in right])]
    found = (closeness >= of_right[:, None]).sum(axis=1) <= NEAREST
    return Result(misspelt, "nearest", "skip", found.astype(float), np.ones(len(found), bool))


def best_of(rows: Sequence[Results]) -> Results:
    """The best result on each set."""
    best: Results = {}
    for row in rows:
        for name, result in row.items():
            if name not in best or result.score > best[name].score:
                best[name] = result
    return best


def held_out(results: Results) -> Results:
    """The results on the fixed half of each set that had no part in choosing our defaults."""
    halves = {}
    for name, result in results.items():
        known = result.known.copy()
        known[np.random.default_rng(0).permutation(result.total)[::2]] = False
        halves[name] = replace(result, known=known)
    return halves


def score_table(language: str, ours: Results, peers: dict[str, Results]) -> Table:
    def add_lead(label: str, first: Results, others: Sequence[Results]) -> None:
        best = best_of(others)
        table.add(label, *(difference(first[name], best[name]) for name in ours))

    table = Table(language, ["", *ours])
    rows = {"`cmw_joint`": ours} | {f"gensim {name}": row for name, row in peers.items()}
    for label, row in rows.items():
        table.add(label, *(100 * row[name].score if name in row else None for name in ours))
    add_lead("Our lead over the best peer", ours, list(peers.values()))
    if language == "en":
        add_lead("The same on the held-out half", held_out(ours), [*map(held_out, peers.values())])
    table.add("Items", *(result.covered for result in ours.values()))
    return table


def file_table(name: str, corpus: ck.Corpus, cache: Path, sets: WordSets, full: Results) -> Table:
    """Each file's size, and for the compact ones their change in score."""
    formats = dict.fromkeys(full, "{:+z.1f}") | {"MB": "{:,.0f}"}
    table = Table(name, ["File", "MB", *full], formats=formats)
    table.add("FastText's `.bin`", megabytes(peer_file("FastText", corpus, cache)))
    table.add("`save`", megabytes(saved := cmw_joint_file(corpus, cache)))
    model = ck.load_model(saved)
    with tempfile.TemporaryDirectory() as folder:
        model.save_for_inference(path := Path(folder, "inference.keras"))
        table.add("`save_for_inference`", megabytes(path))
        for number, (label, options) in enumerate(COMPACT.items()):
            model.save_for_inference(path := Path(folder, f"{number}.keras"), **options)
            results = sets.score(ck.TextEncoder.load(path).word_vectors())
            changes = (100 * (results[key].score - full[key].score) for key in full)
            table.add(f"With {label}", megabytes(path), *changes)
    return table


def megabytes(path: Path) -> float:
    return path.stat().st_size / 1e6
