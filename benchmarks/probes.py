"""The tests that `cmw_joint` is judged on. Settings are chosen on one fixed half of each."""

import dataclasses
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
    """A language's test sets.

    Attributes:
        open_sets: Those that are scored with vectors for unseen words too, and not only on the
            vocabulary.
        averaged: Those whose mean is reported. A pair that has no vector counts as unrelated.
    """

    sets: dict[str, Benchmark]
    open_sets: Sequence[str]
    averaged: Sequence[str] = ()

    @classmethod
    def read(cls, data: Path, corpus: ck.Corpus, half: str = "both") -> "Probes":
        """For a corpus that is not English, all files in `data/languages/LANGUAGE`."""
        language = corpus.text_settings.language or "en"
        if language == "en":
            sets = _english_sets(data, corpus)
            return cls({name: _half(sets[name], half) for name in SETS + UNSEEN}, UNSEEN)
        folder = data / "languages" / language
        pairs, analogies = (
            {
                path.stem.removeprefix(f"{language.upper()}_"): _half(read_benchmark(path), half)
                for path in sorted(folder.glob(pattern))
            }
            for pattern in ("similarity/*", "*analogies.txt")
        )
        return cls(pairs | analogies, list(pairs), list(pairs))

    def unseen_words(self) -> list[str]:
        items = (item for name in self.open_sets for item in self.sets[name].items)
        return sorted({spelled for item in items for w in item for spelled in (w, w.lower())})

    def score(self, vectors: ck.WordVectors, names: Sequence[str] = ()) -> dict[str, Result]:
        closed, results = ck.WordVectors(vectors.words, vectors.matrix), {}
        for name in names or self.sets:
            own = self.sets[name]
            if name in self.averaged:
                results[name] = _all_pairs(vectors, own)
            elif name not in self.open_sets:
                results[name] = ck.evaluate(closed, own)
            elif vectors.encoder:
                results[name] = (recovered if name == "Misspelt" else ck.evaluate)(vectors, own)
        return results


def _english_sets(data: Path, corpus: ck.Corpus) -> dict[str, Benchmark]:
    sets = {name: read_benchmark(data / TEST_SETS[name]) for name in SETS if name in TEST_SETS}
    google = read_benchmark(data / TEST_SETS["Google"])
    return sets | {
        "SimLex": read_benchmark(data / "similarity/EN-SIMLEX-999.txt"),
        "Semantic": google.category("semantic"),
        "Syntactic": google.category("syntactic"),
        "RW, all": sets["RW"],
        "Misspelt": Benchmark("Misspelt", misspellings(Vocabulary.from_corpus(corpus).words)),
    }


def _all_pairs(vectors: ck.WordVectors, benchmark: Benchmark) -> Result:
    """Lower-cased as the corpus is. Every pair counts, so that any two models can be compared."""
    pairs = [tuple(word.lower() for word in item) for item in benchmark.items]
    cosines = ck.evaluate(vectors, Benchmark("", pairs, benchmark.ratings)).outcomes
    return Result(benchmark, "spearman", "skip", cosines, np.ones(len(pairs), bool))


def other_half(results: dict[str, Result]) -> dict[str, Result]:
    """The same results, on the items that no setting was chosen on."""
    halved = {}
    for name, result in results.items():
        known = np.zeros_like(result.known)
        known[_positions(len(known), "other")] = True
        halved[name] = dataclasses.replace(result, known=known & result.known)
    return halved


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
    chosen = {benchmark.name: _positions(len(benchmark), half)}
    return Benchmark("", benchmark.items, benchmark.ratings, chosen).category(benchmark.name)


def _positions(items: int, half: str) -> np.ndarray:
    order = np.random.default_rng(0).permutation(items)
    return np.sort(dict(zip(HALVES, [order[::2], order[1::2], order], strict=True))[half])
