"""Judges CMW's tree: its sentence vectors beside the mean of its word vectors, and beside chains.

Every method's vectors are standardized over the sentences that are scored.
"""

import argparse
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np

import cmw_keras as ck
from benchmarks import Table, cmw_runs
from benchmarks.cmw_unigram import compare, document_interval
from cmw_keras.embeddings.word_means import word_weights
from cmw_keras.evaluation import Result, compare_results, read_benchmark
from cmw_keras.layers.standardize import EPSILON
from cmw_keras.models.cmw import CMW, reading
from cmw_keras.text import get_parser
from cmw_keras.vectors.algebra import unit_rows

RIVALS = 9
TESTS = ["STS", "Next sentence, among other articles'", "Next sentence, among its article's"]
PARSED, CHAINS, MEAN = "Tree, parsed", "Tree, chains", "Mean of its word vectors"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    cmw_runs.add_arguments(parser)
    parser.add_argument("chains", type=Path, help="the same text as `corpus`, with --parser chain")
    parser.add_argument("unseen", type=Path, help="other articles, prepared as `corpus` was")
    parser.add_argument("--sentences", type=int, help="reads only so many of `unseen`")


@dataclass
class Outcome:
    """`sts` is None for a method without vectors. `picks` says which true sentences came first."""

    sts: Result | None
    picks: np.ndarray


class Tests:
    """The sentences are those of the STS pairs, and then those of the unseen articles."""

    def __init__(self, arguments: argparse.Namespace, unseen: ck.Corpus) -> None:
        self.sts = read_benchmark(arguments.data / "sentences/stsb-dev.tsv")
        texts = [text for pair in self.sts.items for text in pair]
        parsed = reading.parsed_sentences(texts, None, None, unseen.text_settings)
        self.tokens, self.heads = (
            [one.tokens for one in parsed],
            [one.heads or [] for one in parsed],
        )
        self.first = len(texts)

        passage = unseen.read(range(unseen.num_sentences)[: arguments.sentences])
        assert passage.heads is not None
        for start, stop in pairwise(passage.offsets):
            self.tokens.append([unseen.words[token] for token in passage.tokens[start:stop]])
            self.heads.append(passage.heads[start:stop].tolist())

        # A question is a sentence, the next in its paragraph, and rivals that are not beside it.
        random, questions = np.random.default_rng(0), []
        places, documents = np.arange(len(passage.documents)), passage.documents
        for place in np.flatnonzero(np.diff(passage.paragraphs) == 0):
            is_own = documents == documents[place]
            pools = places[~is_own], places[is_own & (abs(places - place) > 1)]
            if min(map(len, pools)) >= RIVALS:
                drawn = (random.choice(pool, RIVALS, replace=False) for pool in pools)
                questions.append([[place, place + 1, *rivals] for rivals in drawn])
        self.questions = np.array(questions)  # [questions, 2 kinds of rival, 2 + RIVALS]
        self.documents = documents[self.questions[:, 0, 0]]

    def by_cosine(self, vectors: np.ndarray) -> Outcome:
        pairs, unseen = (
            unit_rows((part - part.mean(axis=0)) / (part.std(axis=0) + 1e-9))
            for part in np.split(vectors, [self.first])
        )
        cosines = np.vecdot(pairs[::2], pairs[1::2]).astype(float)
        sts = Result(self.sts, "spearman", "skip", cosines, np.ones(len(cosines), bool))
        return Outcome(sts, self._picks(unseen, unseen))

    def by_softmax(self, model: CMW, roots: np.ndarray) -> Outcome:
        """Picks the sentence whose words the softmax raises most above their usual logits."""
        kernel, _, mean, variance = model.network.softmax.get_weights()
        means = word_means(self.tokens, ck.WordVectors(model.vocabulary.words, kernel), {})
        read = (roots - mean) / np.sqrt(variance + EPSILON)
        return Outcome(None, self._picks(read[self.first :], means[self.first :]))

    def _picks(self, queries: np.ndarray, candidates: np.ndarray) -> np.ndarray:
        scores = np.vecdot(queries[self.questions[..., :1]], candidates[self.questions[..., 1:]])
        return (scores[..., 0] > scores[..., 1:].max(axis=-1)).astype(float)

    def scores(self, outcome: Outcome) -> list[float | None]:
        return [100 * outcome.sts.score if outcome.sts else None, *100 * outcome.picks.mean(axis=0)]

    def differences(self, first: Outcome, second: Outcome) -> list[str]:
        assert first.sts and second.sts
        sts = compare_results(first.sts, second.sts)
        found = [[sts.difference, *sts.interval]]
        for gains in (first.picks - second.picks).T:
            found.append([gains.mean(), *document_interval(gains, self.documents)])
        return [shown(*100 * np.array(one), digits=1) for one in found]


def word_means(
    sentences: list[list[str]], vectors: ck.WordVectors, weights: dict[str, float]
) -> np.ndarray:
    """A word that `weights` lacks has the weight 1, and one without a vector is left out."""
    words = sorted({w for one in sentences for w in one if vectors.encoder or w in vectors})
    rows = dict(zip(words, vectors.embed(words), strict=True))
    means = np.zeros((len(sentences), vectors.dimension), np.float32)
    for mean, sentence in zip(means, sentences, strict=True):
        if known := [word for word in sentence if word in rows]:
            shares = [weights.get(word, 1.0) for word in known]
            mean[:] = np.average([rows[word] for word in known], axis=0, weights=shares)
    return means


def shown(difference: float, low: float, high: float, *, digits: int) -> str:
    mark, form = "**" * bool(low > 0 or high < 0), f"+.{digits}f"
    return f"{mark}{difference:{form}}{mark} ({low:{form}}, {high:{form}})"


def run(arguments: argparse.Namespace) -> Iterator[Table]:
    runs, unseen = cmw_runs.Models(arguments), ck.Corpus.open(arguments.unseen)
    chains, tests = ck.Corpus.open(arguments.chains), Tests(arguments, unseen)
    weights = dict(zip(runs.corpus.words, word_weights(runs.corpus.counts), strict=True))
    print(f"{len(tests.questions):,} questions from {len(set(tests.documents))} articles")

    scores = Table("scores", ["Model", "Sentence vector", *TESTS])
    differences = Table("differences", ["Model", "Parsed tree, less", *TESTS])
    models = {"No teacher": runs.trained(taught=False), "With a teacher": runs.trained(taught=True)}
    for name, model in models.items():
        roots, vectors = model.embed_sentences(tests.tokens, tests.heads), model.word_vectors()
        outcomes = {PARSED: tests.by_cosine(roots)}
        if not model.network.teacher:
            chained, heads = runs.trained(taught=False, corpus=chains), get_parser("chain")
            outcomes[CHAINS] = tests.by_cosine(
                chained.embed_sentences(tests.tokens, heads(tests.tokens))
            )
        outcomes[MEAN] = tests.by_cosine(word_means(tests.tokens, vectors, {}))
        outcomes["Weighted mean"] = tests.by_cosine(word_means(tests.tokens, vectors, weights))
        for row, method in enumerate(list(outcomes)[1:]):
            found = tests.differences(outcomes[PARSED], outcomes[method])
            differences.add(None if row else name, method, *found)
        outcomes["Tree, parsed, by its softmax"] = tests.by_softmax(model, roots)
        for row, (method, outcome) in enumerate(outcomes.items()):
            scores.add(None if row else name, method, *tests.scores(outcome))
    teacher = tests.by_cosine(word_means(tests.tokens, runs.teacher, weights))
    scores.add("The teacher", "Weighted mean", *tests.scores(teacher))
    yield from (scores, differences)
    yield losses(models, runs.corpus, unseen)


def losses(models: dict[str, CMW], corpus: ck.Corpus, unseen: ck.Corpus) -> Table:
    table = Table("losses", ["Model", "Triples", "Unigram", "CMW", "Gain"])
    table.formats = dict.fromkeys(["Unigram", "CMW"], "{:.3f}")
    for name, model in models.items():
        sides = (model.make_batches(one, 0.0, training=False)[0] for one in (corpus, unseen))
        result = compare(model, *sides)
        gain = shown(result["gain"], *result["interval"], digits=3)
        table.add(name, result["triples"], result["unigram"], result["cmw"], gain)
    return table
