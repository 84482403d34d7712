"""The supervised splitter: logistic regression on what is known about each gap."""

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate, product
from typing import Self

import numpy as np
from scipy import sparse, special

from cmw_keras.morphology.gaps import GAP_FEATURES, LETTERS, fold
from cmw_keras.morphology.lexicon import Lexicon

CONTEXT = 5  # The most characters on each side of a gap that make one feature.
PENALTY = 0.3
THRESHOLD = 0.4


class BoundaryHead:
    """Weighs a gap's characters, its `gap_features`, and what the lexicon makes of it."""

    def __init__(self, lexicon: Lexicon, weights: Mapping[str, float]) -> None:
        self.lexicon, self.weights = lexicon, dict(weights)

    @classmethod
    def fit(
        cls,
        lexicon: Lexicon,
        segmentations: Mapping[str, Sequence[Sequence[str]]],
        features: Sequence[np.ndarray],
    ) -> Self:
        """Fits the weights. A gap's target is the share of the word's alternatives that cut it."""
        from scipy import optimize  # slow to import, and no query needs it

        names: dict[str, int] = {}
        values: list[float] = []
        columns, ends, shares = [], [0], []
        for (word, alternatives), word_features in zip(
            segmentations.items(), features, strict=True
        ):
            gold = [set(accumulate(map(len, morphs))) for morphs in alternatives]
            for gap, evidence in _evidence(lexicon, word, word_features):
                columns += [names.setdefault(name, len(names)) for name in evidence]
                values += evidence.values()
                ends.append(len(columns))
                shares.append(np.mean([gap in cuts for cuts in gold]))
        inputs = sparse.csr_array((values, columns, ends), (len(shares), len(names)))
        targets = np.array(shares)

        def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
            logits = inputs @ weights
            total = (np.logaddexp(0, logits) - targets * logits).sum()
            gradient = inputs.T @ (special.expit(logits) - targets)
            return total + PENALTY / 2 * weights @ weights, gradient + PENALTY * weights

        best = optimize.minimize(loss, np.zeros(len(names)), jac=True, method="L-BFGS-B").x
        return cls(lexicon, dict(zip(names, best.round(4).tolist(), strict=True)))

    def weights_within(self, words: Sequence[str]) -> dict[str, float]:
        """The weights, without those whose names hold characters that are in none of `words`."""
        text = "\t".join(["", *map(fold, words), ""])
        quoted = {name: _quoted_characters(name) for name in self.weights}
        allowed = {characters for characters in set(quoted.values()) if characters in text}
        return {name: value for name, value in self.weights.items() if quoted[name] in allowed}

    def cuts(self, word: str, features: np.ndarray) -> set[int]:
        least = special.logit(THRESHOLD)
        return {
            gap
            for gap, evidence in _evidence(self.lexicon, word, features)
            if sum(self.weights.get(name, 0) * value for name, value in evidence.items()) > least
        }


def _evidence(
    lexicon: Lexicon, word: str, features: np.ndarray
) -> Iterator[tuple[int, dict[str, float]]]:
    """Each gap's named features. Saved weights go by the names, so each must keep its meaning."""
    word, rows = fold(word), features.tolist()
    chosen, lexical = lexicon.cuts(word, features), _lexical_evidence(lexicon, word)
    for gap in range(1, len(word)):
        evidence = {name: value / 3 for name, value in zip(GAP_FEATURES, rows[gap], strict=True)}
        evidence |= {"bias": 1, "chosen": gap in chosen, **lexical.get(gap, {})}
        evidence |= {"chosen before": gap - 1 in chosen, "chosen after": gap + 1 in chosen}
        # A word's edge counts as a character. So does the next cut, so `ion` is one in `ions`.
        stop = min((cut for cut in chosen if cut > gap), default=len(word))
        start = max((cut for cut in chosen if cut < gap), default=0)
        evidence |= {f"piece before {word[start:gap]}": 1, f"piece after {word[gap:stop]}": 1}
        before, after = f"\t{word[:gap]}", f"{word[gap:]}\t"
        for left, right in product(range(CONTEXT + 1), repeat=2):
            if 0 < left + right <= CONTEXT and left <= len(before) and right <= len(after):
                evidence[f"{before[len(before) - left :]}\n{after[:right]}"] = 1
        yield gap, evidence


def _quoted_characters(name: str) -> str:
    """The characters of a training word that the name of a feature holds, if it holds any."""
    if name.startswith(("piece before ", "piece after ")):
        return name.split(" ", 2)[2]
    return name.replace("\n", "") if "\n" in name else ""


def _lexical_evidence(lexicon: Lexicon, word: str) -> dict[int, dict[str, float]]:
    evidence: dict[int, dict[str, float]] = {}
    for letters in LETTERS.finditer(word):
        for gap in range(1, len(letters[0])):
            at_gap = evidence[letters.start() + gap] = {}
            for side, part in ("before", letters[0][:gap]), ("after", letters[0][gap:]):
                count = math.log1p(lexicon.counts.get(part, 0))
                at_gap[f"count {side} {min(len(part), 6)}"] = count / 5
                at_gap[f"length {side} {min(len(part), 6)}"] = 1
        for step in sorted(lexicon.steps(letters[0])):
            evidence[letters.start() + step.gap] |= {"step": 1, "step score": step.score / 5}
    return evidence
