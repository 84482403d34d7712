"""The tests that `cmw_joint` is judged on. Settings are chosen on one fixed half of each."""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import cmw_keras as ck
from benchmarks.runs import TEST_SETS
from cmw_keras.corpus import Vocabulary
from cmw_keras.evaluation import Benchmark, Result, read_benchmark
from cmw_keras.vectors.algebra import unit_rows

SETS = ["WS-353", "SCWS", "RW", "SimLex", "Semantic", "Syntactic", "MSR"]
UNSEEN = ["RW, all", "Misspelt"]
HALVES = ("tuning", "other", "both")
MISSPELLINGS = 2000
NEAREST = 10


@dataclass(frozen=True)
class Probes:
    """`SETS` are scored on the vocabulary alone, and `UNSEEN` with vectors for other words too."""

    sets: dict[str, Benchmark]

    @classmethod
    def read(cls, data: Path, corpus: ck.Corpus, half: str = "both") -> "Probes":
        sets = {name: read_benchmark(data / TEST_SETS[name]) for name in SETS if name in TEST_SETS}
        google = read_benchmark(data / TEST_SETS["Google"])
        sets |= {
            "SimLex": read_benchmark(data / "similarity/EN-SIMLEX-999.txt"),
            "Semantic": google.category("semantic"),
            "Syntactic": google.category("syntactic"),
            "RW, all": sets["RW"],
            "Misspelt": Benchmark("Misspelt", misspellings(Vocabulary.from_corpus(corpus).words)),
        }
        return cls({name: _half(sets[name], half) for name in SETS + UNSEEN})

    def unseen_words(self) -> list[str]:
        return sorted({word for name in UNSEEN for item in self.sets[name].items for word in item})

    def score(self, vectors: ck.WordVectors, names: Sequence[str] = ()) -> dict[str, Result]:
        closed = ck.WordVectors(vectors.words, vectors.matrix)
        results = {}
        for name in names or SETS + UNSEEN * bool(vectors.encoder):
            if name == "Misspelt":
                results[name] = recovered(vectors, self.sets[name])
            else:
                results[name] = ck.evaluate(closed if name in SETS else vectors, self.sets[name])
        return results


def misspellings(vocabulary: Sequence[str]) -> list[tuple[str, ...]]:
    """Words of four letters or more, each after one edit that makes no other known word."""
    chance, known = random.Random(0), set(vocabulary)
    words = sorted(word for word in vocabulary if word.isalpha() and len(word) >= 4)
    letters, pairs = "".join(words), list[tuple[str, ...]]()
    for word in chance.sample(words, min(MISSPELLINGS, len(words))):
        wrong = word
        while wrong in known:
            at = chance.randrange(len(word))
            before, here, after, letter = (
                word[:at],
                word[at],
                word[at + 1 :],
                chance.choice(letters),
            )
            edits = [after, letter + after, letter + here + after, after[:1] + here + after[1:]]
            wrong = before + chance.choice(edits)
        pairs.append((wrong, word))
    return pairs


def recovered(vectors: ck.WordVectors, benchmark: Benchmark) -> Result:
    """Whether the right word is among the `NEAREST` to each misspelling."""
    wrong, right = zip(*benchmark.items, strict=True)
    cosines = unit_rows(vectors.embed(wrong)) @ unit_rows(vectors.matrix).T
    own = cosines[np.arange(len(right)), np.array([vectors.index(word) for word in right])]
    found = (cosines >= own[:, None]).sum(axis=1) <= NEAREST
    return Result(benchmark, "nearest", "skip", found.astype(float), np.ones(len(found), bool))


def _half(benchmark: Benchmark, half: str) -> Benchmark:
    order = np.random.default_rng(0).permutation(len(benchmark))
    positions = dict(zip(HALVES, [order[::2], order[1::2], order], strict=True))[half]
    chosen = {benchmark.name: np.sort(positions)}
    return Benchmark("", benchmark.items, benchmark.ratings, chosen).category(benchmark.name)
