"""Answering analogies over a whole vocabulary, by 3CosAdd or 3CosMul (Levy and Goldberg 2014).

A question is right if no other word scores as well as its answer. So we score the answers first,
then pass over the vocabulary in blocks, looking only for rivals. A block costs one product against
the distinct question words, and a bound rules most blocks out for most questions. It is exact.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from cmw_keras.errors import InputError
from cmw_keras.evaluation.lookup import Lookup
from cmw_keras.vectors.algebra import Matrix, dense, stored_values, unit_rows

MAX_WORDS = 10_000  # Their cosines with each other are held at once: 400 MB at this limit.
BLOCK_WORDS = 1024
BATCH_QUESTIONS = 128  # Keeps a batch's scores in the processor's cache.
EPSILON = 0.001  # 3CosMul's, from the paper.


@dataclass(frozen=True)
class _Rule:
    """A candidate's score, `combine(offset(a, b), c)`, from its cosines with a, b and c."""

    multiply: bool
    shift: bool  # 3CosMul needs cosines of 0 or more.

    def cosines(self, words: Matrix, candidates: Matrix) -> np.ndarray:
        cosines = dense(words @ candidates.T)
        if self.shift:
            cosines += 1
            cosines *= 0.5
        return cosines

    def offset(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return b / (a + EPSILON) if self.multiply else b - a

    def combine(self, offset: np.ndarray, c: np.ndarray) -> np.ndarray:
        return offset * c if self.multiply else offset + c

    def scores(self, cosines: np.ndarray, questions: np.ndarray) -> np.ndarray:
        """`[questions, candidates]`, from `cosines` of shape `[words, candidates]`."""
        a, b, c = questions.T[:3]
        return self.combine(self.offset(cosines[a], cosines[b]), cosines[c])


def answer(matrix: Matrix, lookup: Lookup, method: str) -> np.ndarray:
    """Whether each of `lookup.items` is answered rightly."""
    if len(lookup.variants) > MAX_WORDS:
        raise InputError(
            f"These analogies use {len(lookup.variants):,} distinct words, and the limit is "
            f"{MAX_WORDS:,}. Split the file."
        )
    multiply = method == "3cosmul"
    signed = (stored_values(part).min(initial=0) < 0 for part in (lookup.units, matrix))
    rule = _Rule(multiply, shift=multiply and any(signed))
    targets, right = _among_question_words(lookup, rule)
    right[right] = _unbeaten(matrix, lookup, rule, lookup.items[right], targets[right])
    return right


def _among_question_words(lookup: Lookup, rule: _Rule) -> tuple[np.ndarray, np.ndarray]:
    """Each answer's score, and whether it beats the benchmark's other words."""
    cosines = rule.cosines(lookup.units[: len(lookup.variants)], lookup.units)
    targets, rivals = np.empty((2, len(lookup.items)), np.float32)
    for batch in _batches(len(lookup.items), BATCH_QUESTIONS):
        questions = lookup.items[batch]
        scores = rule.scores(cosines, questions)
        rows = np.arange(len(questions))[:, None]
        asked, answers = lookup.variants[questions[:, :3]], lookup.variants[questions[:, 3]]
        scores[rows[..., None], asked] = -np.inf
        targets[batch] = scores[rows, answers].max(axis=1)
        scores[rows, answers] = -np.inf
        rivals[batch] = scores.max(axis=1)
    return targets, targets > rivals


def _unbeaten(
    matrix: Matrix, lookup: Lookup, rule: _Rule, questions: np.ndarray, targets: np.ndarray
) -> np.ndarray:
    """Whether each target score beats every word that is not in the benchmark."""
    words, questions = np.unique(questions[:, :3], return_inverse=True)
    questions = questions.reshape(-1, 3)
    pairs, pair_of = np.unique(questions[:, :2], axis=0, return_inverse=True)
    units = lookup.units[words]
    unbeaten = np.ones(len(questions), bool)
    best_offsets = np.empty(len(pairs), np.float32)
    for block in _batches(len(lookup.others), BLOCK_WORDS):
        if not unbeaten.any():
            break
        cosines = rule.cosines(units, unit_rows(matrix[lookup.others[block]]))
        for batch in _batches(len(pairs), BATCH_QUESTIONS):
            a, b = pairs[batch].T
            best_offsets[batch] = rule.offset(cosines[a], cosines[b]).max(axis=1)
        bounds = rule.combine(best_offsets[pair_of.ravel()], cosines.max(axis=1)[questions[:, 2]])
        at_risk = np.flatnonzero(unbeaten & (bounds >= targets))
        for batch in _batches(len(at_risk), BATCH_QUESTIONS):
            chosen = at_risk[batch]
            unbeaten[chosen] = rule.scores(cosines, questions[chosen]).max(axis=1) < targets[chosen]
    return unbeaten


def _batches(count: int, size: int) -> Iterator[slice]:
    return (slice(start, start + size) for start in range(0, count, size))
