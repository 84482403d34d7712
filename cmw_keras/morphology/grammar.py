"""A model of how a language builds its words, learned from a word list by EM.

A word is a root that is drawn letter by letter, or is made from simpler words in one `Kind` of
step. A simpler word is drawn from the list, or is itself made anew, so `evlerinden` is cut even if
the text lacks `evler`. The list decides how likely each kind of step, affix and change is. When
a word is cut, a character model's entropies have a say too.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from cmw_keras.morphology.roots import RootModel
from cmw_keras.morphology.steps import CandidateSteps, Kind, WordList
from cmw_keras.morphology.trie import Tally, Trie, joined

MAX_LETTERS = 48  # A longer string is a root.
ITERATIONS = 8
DISCOUNT = 1.5  # Taken off the count of each affix and change, so that no word explains itself.
CONTEXT_SMOOTHING = 30.0
UNLISTED = 0.3  # The weight of making a simpler word anew, where the list has 1.
USUAL_CHANGE = 0.05  # A change that this share of suffixes need costs nothing.
LEAST_POSTERIOR = 1e-4  # Steps below it are left out of later iterations.
LEAST_SHARED_USES = 3.0  # An affix that fewer words use is left out of `affix_statistics`.
ENTROPY_RISE = 1.0  # What a nat of it adds to the log probability of a cut.

# From words to the entropy of the next character after each of their characters, in one array.
Entropies = Callable[[Sequence[str]], np.ndarray]


class Biases(NamedTuple):
    """Terms added to a step's log probability, chosen on English and Turkish together."""

    change: float
    compound: float
    prefix: float
    suffix_letter: float
    derived: float  # for an unlisted word that is no root, which cuts stacks of suffixes apart
    single_letter: float = -1  # for a suffix of one letter
    short_word: float = -1  # for using a word of up to 3 letters
    rarer_word: float = -0.75  # times the log of how much rarer than its result a used word is


LEARNING = Biases(change=0, compound=0, prefix=-2, suffix_letter=0.3, derived=1.5)
CUTTING = Biases(change=-1, compound=1, prefix=-4, suffix_letter=-0.1, derived=4.5)


class BestStep(NamedTuple):
    """The best way to take a string apart. `head` is written as it is alone."""

    kind: Kind
    gap: int
    head: str


class Grammar:
    """A word list's grammar. Learning takes a few seconds for 100,000 words, and is repeatable.

    Args:
        affixes: The `affix_statistics` of a longer list, to use in place of this list's.
    """

    def __init__(self, counts: Mapping[str, int], affixes: Mapping[str, Any] | None = None) -> None:
        counts = {word: count for word, count in counts.items() if len(word) <= MAX_LETTERS}
        trie = Trie(counts)
        self._list = words = WordList(counts, trie)
        self._listed = np.sqrt(words.counts) / max(1, np.sqrt(words.counts).sum())
        steps = words.steps(trie)
        self._roots = RootModel(trie)
        self._tallies = {name: Tally(keys) for name, keys in _keys(steps).items()}
        self._learn(self._chart(trie, steps, LEARNING))
        if affixes:
            self._restore(affixes)

    def affix_statistics(self, words: Iterable[str]) -> dict[str, Any]:
        """What was learned about the affixes that occur in `words` and that several words use.

        The model of roots is left out, because a rare word could be read from its trigrams.
        """
        trie = Trie(word for word in words if len(word) <= MAX_LETTERS)
        kept = {}
        for name, keys in _keys(self._list.steps(trie)).items():
            rows = np.unique(self._tallies[name].rows(keys))
            kept[name] = rows[self._tallies[name].counts[rows] >= LEAST_SHARED_USES]
        return {
            "tallies": {name: self._tallies[name].to_lists(rows) for name, rows in kept.items()},
            "variety": self._variety[kept["suffix"]].round(4).tolist(),
            "total": float(self._total),
            "root_share": float(self._root_share),
            "compound_share": float(self._compound_share),
        }

    def _restore(self, affixes: Mapping[str, Any]) -> None:
        self._tallies = {
            name: Tally.from_lists(*lists) for name, lists in affixes["tallies"].items()
        }
        self._list.allow_suffixes(self._tallies["suffix"])
        self._variety = np.append(affixes["variety"], 0)
        self._total, self._root_share = affixes["total"], affixes["root_share"]
        self._compound_share = affixes["compound_share"]

    def best_steps(
        self, strings: Iterable[str], entropies: Entropies
    ) -> dict[str, BestStep | None]:
        """The likeliest step of each string and of each of its beginnings, or None for a root."""
        trie = Trie(string for string in strings if len(string) <= MAX_LETTERS)
        chart = self._chart(trie, self._list.steps(trie), CUTTING)
        chart.factors[:] *= np.exp(ENTROPY_RISE * _rises(trie, entropies))[chart.steps.head]
        best, values = chart.inside(*self._probabilities(chart), np.maximum)
        steps = chart.steps[(values == best[chart.steps.node]) & (values > 0)]
        kinds, found = list(Kind), dict[str, BestStep | None].fromkeys(trie.strings)
        columns = steps.node, steps.head, steps.kind, steps.word
        for node, head, kind, word in zip(*(c.tolist() for c in columns), strict=True):
            written = trie.strings[head]
            alone = self._list.words[word] if kind == Kind.CHANGE else written
            found[trie.strings[node]] = BestStep(kinds[kind], len(written), alone)
        return found

    def _chart(self, trie: Trie, steps: CandidateSteps, biases: Biases) -> "_Chart":
        word_rows = self._list.rows_of(trie)
        rows = {name: self._tallies[name].rows(keys) for name, keys in _keys(steps).items()}
        factors = np.exp(_log_biases(trie, steps, self._list, word_rows, biases))
        factors *= np.where(steps.kind == Kind.SUFFIX, 1, self._listed[steps.word])
        letters = self._roots.rows(trie)
        return _Chart(trie, steps, rows, factors, letters, self._listed[word_rows], biases.derived)

    def _learn(self, chart: "_Chart") -> None:
        """Runs EM, from a start in which every step whose words are listed counts a little."""
        steps, is_word = chart.steps, chart.listed > 0
        uses = np.array([0.5, 0.01, 0.5, 0.1])[steps.kind] * is_word[steps.node]
        uses *= np.where(_builds_on_head(steps), is_word[steps.head], 1)
        uses *= np.minimum(1, chart.trie.lengths[steps.head] / 5) ** 2
        self._count(chart, uses, is_word.astype(float))
        for iteration in range(ITERATIONS):
            weights, roots = self._probabilities(chart)
            totals, values = chart.inside(weights, roots, np.add)
            posteriors = values / totals[chart.steps.node]
            uses, needed = chart.outside(posteriors)
            self._count(chart, uses, needed * roots / totals)
            if iteration in (0, 2):
                chart = chart.only(posteriors > LEAST_POSTERIOR * (iteration > 0))

    def _count(self, chart: "_Chart", uses: np.ndarray, roots: np.ndarray) -> None:
        """The M step, from each step's expected uses, and each node's as a root."""
        kind, rows, tallies = chart.steps.kind, chart.rows, self._tallies
        self._total = max(1, uses.sum() + roots.sum())
        self._root_share = max(1, roots.sum()) / self._total
        self._compound_share = uses[kind == Kind.COMPOUND].sum() / self._total
        self._roots.learn(chart.trie, chart.letters, roots)
        suffixes = uses * (kind <= Kind.CHANGE)
        for name in "suffix", "context", "suffix in context":
            tallies[name].count(rows[name], suffixes)
        tallies["change"].count(rows["change"], uses * (kind == Kind.CHANGE))
        tallies["prefix"].count(rows["prefix"], uses * (kind == Kind.PREFIX))
        # A true suffix follows many letters. The `d` of `used` and the `ng` of `using` follow one.
        totals, pairs = tallies["suffix"].counts, tallies["suffix in context"].counts
        same_context = suffixes * pairs[rows["suffix in context"]]
        agreement = np.bincount(rows["suffix"], same_context, len(totals))
        variety = 1 - agreement / np.maximum(totals, 1e-9) ** 2  # Gini's impurity
        self._variety = np.minimum(1, 2 * variety + 0.02) ** 2

    def _probabilities(self, chart: "_Chart") -> tuple[np.ndarray, np.ndarray]:
        """The probability of each step given its head, and of each node as a root."""

        def discounted(name: str, discount: float = DISCOUNT) -> np.ndarray:
            return np.maximum(self._tallies[name].counts - discount, 0)[chart.rows[name]]

        suffixes = max(1, np.maximum(self._tallies["suffix"].counts - DISCOUNT, 0).sum())
        in_context = discounted("suffix in context", 0.5)
        suffix = in_context + CONTEXT_SMOOTHING * discounted("suffix") / suffixes
        suffix /= discounted("context", 0) + CONTEXT_SMOOTHING
        suffix *= self._variety[chart.rows["suffix"]] * (suffixes / self._total)
        change = np.minimum(1, discounted("change") / (USUAL_CHANGE * suffixes))
        prefix = discounted("prefix") / self._total
        steps = np.choose(chart.steps.kind, [suffix, suffix * change, self._compound_share, prefix])
        roots = self._roots.probabilities(chart.trie, chart.letters)
        return steps * chart.factors, roots * self._root_share


class _Chart(NamedTuple):
    """The steps of a trie's nodes, with all that EM does not change.

    Attributes:
        rows: Each step's row in each tally.
        factors: Each step's biases, times the probability of its listed word.
        letters: What the root model needs.
        listed: Each node's probability of being drawn from the list.
    """

    trie: Trie
    steps: CandidateSteps
    rows: dict[str, np.ndarray]
    factors: np.ndarray
    letters: list[np.ndarray]
    listed: np.ndarray
    derived: float

    def only(self, kept: np.ndarray) -> "_Chart":
        kept = np.flatnonzero(kept)
        rows = {name: column[kept] for name, column in self.rows.items()}
        return self._replace(steps=self.steps[kept], rows=rows, factors=self.factors[kept])

    def inside(
        self, weights: np.ndarray, roots: np.ndarray, combine: np.ufunc
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each node's probability as a new word, and each step's part of that."""
        steps, on_head = self.steps, _builds_on_head(self.steps)
        as_head, made, values = np.zeros(len(roots)), roots.copy(), weights.copy()
        for nodes, level in zip(self.trie.levels, self._levels(), strict=True):
            values[level] *= np.where(on_head[level], as_head[steps.head[level]], 1)
            combine.at(made, steps.node[level], values[level])
            anew = roots[nodes] + np.exp(self.derived) * (made[nodes] - roots[nodes])
            as_head[nodes] = self.listed[nodes] + UNLISTED * anew
        return made, values

    def outside(self, posteriors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """How often each step is used, and each node is made, if each listed word is made once."""
        steps, is_word = self.steps, self.listed > 0
        needed, uses = is_word.astype(float), posteriors.copy()
        makes_head = _builds_on_head(steps) & ~is_word[steps.head]
        for level in reversed(self._levels()):
            uses[level] *= needed[steps.node[level]]
            np.add.at(needed, steps.head[level], uses[level] * makes_head[level])
        return uses, needed

    def _levels(self) -> list[slice]:
        starts = np.searchsorted(self.steps.node, self.trie.starts)
        return list(map(slice, starts, starts[1:]))


def _rises(trie: Trie, entropies: Entropies) -> np.ndarray:
    """How much each node's last letter raises the entropy, which is CMW's sign of a stem's end."""
    nodes = np.flatnonzero(np.bincount(trie.shorter, minlength=len(trie)) == 0)  # the leaves
    at_nodes = np.zeros(len(trie))
    if len(nodes):
        found = entropies([trie.strings[node] for node in nodes.tolist()])
        places = np.cumsum(trie.lengths[nodes]) - 1
        while len(nodes):
            at_nodes[nodes] = found[places]
            longer = trie.lengths[nodes] > 1
            nodes, places = trie.shorter[nodes[longer]], places[longer] - 1
    return np.where(trie.lengths > 1, at_nodes - at_nodes[trie.shorter], 0)


def _builds_on_head(steps: CandidateSteps) -> np.ndarray:
    return (steps.kind == Kind.SUFFIX) | (steps.kind == Kind.COMPOUND)


def _keys(steps: CandidateSteps) -> dict[str, np.ndarray]:
    suffix = steps.affix * (steps.kind <= Kind.CHANGE)
    return {
        "suffix": suffix,
        "context": steps.context,
        "suffix in context": joined(suffix, steps.context),
        "change": steps.change,
        "prefix": steps.affix * (steps.kind == Kind.PREFIX),
    }


def _log_biases(
    trie: Trie, steps: CandidateSteps, words: WordList, word_rows: np.ndarray, biases: Biases
) -> np.ndarray:
    kind, head_length = steps.kind, trie.lengths[steps.head]
    tail_length, on_head = trie.lengths[steps.node] - head_length, _builds_on_head(steps)
    uses_word = kind != Kind.SUFFIX
    total = np.array([0, biases.change, biases.compound, biases.prefix], float)[kind]
    suffix = biases.suffix_letter * tail_length + biases.single_letter * (tail_length == 1)
    total += suffix * (kind <= Kind.CHANGE)
    total += biases.short_word * (on_head & (head_length <= 3))
    total += biases.short_word * (uses_word & (words.lengths[steps.word] <= 3))
    counts = np.log(words.counts + max(1, words.counts[words.none - 1]) / 2)
    rarest = np.minimum(
        np.where(on_head, counts[word_rows[steps.head]], np.inf),
        np.where(uses_word, counts[steps.word], np.inf),
    )
    return total + biases.rarer_word * np.maximum(0, counts[word_rows[steps.node]] - rarest)
