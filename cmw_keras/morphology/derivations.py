"""Tracing words back to their roots, by the steps that a `Grammar` finds likeliest."""

from collections.abc import Iterable, Iterator

from cmw_keras.morphology.gaps import LETTERS, NUMBER, fold, written_cuts
from cmw_keras.morphology.grammar import BestStep, Entropies, Grammar
from cmw_keras.morphology.steps import Kind


class Derivations:
    """The derivations of some words, which are worked out together.

    >>> found = Derivations(grammar, ["unhappiness"], entropies)
    >>> found.cuts("unhappiness"), found.stems("unhappiness")
    ({2, 7}, ['happy', '-ness', 'un-'])
    """

    def __init__(self, grammar: Grammar, words: Iterable[str], entropies: Entropies) -> None:
        self._steps: dict[str, BestStep | None] = {}
        waiting = {letters for word in words for letters in LETTERS.findall(fold(word))}
        while waiting:  # The words that those were made from are next.
            found = grammar.best_steps(sorted(waiting), entropies)
            self._steps = found | self._steps
            parts = (part for one, step in found.items() if step for _, part in _parts(one, step))
            waiting = {part for part in parts if part not in self._steps}

    def cuts(self, word: str) -> set[int]:
        cuts = {cut for _, step, cut in self._derivation(word) if step and cut}
        return written_cuts(word) | cuts

    def stems(self, word: str) -> list[str]:
        """The word's roots, written as they are alone, and then its affixes from the outside in."""
        roots, affixes = [] if word.isalpha() else NUMBER.findall(word), []
        for part, step, _ in self._derivation(word):
            if step is None:
                roots.append(part)
            elif step.kind == Kind.PREFIX:
                affixes.append(f"{step.head}-")
            elif step.kind != Kind.COMPOUND:
                affixes.append(f"-{part[step.gap :]}")
        return roots + affixes

    def _derivation(self, word: str) -> Iterator[tuple[str, BestStep | None, int | None]]:
        """Each string on the way to the roots, its step, and that step's cut in `word`."""
        waiting = [(*match.span(), match[0]) for match in LETTERS.finditer(fold(word))][::-1]
        while waiting:
            start, stop, part = waiting.pop()
            if (step := self._steps.get(part)) is None:
                yield part, None, None
                continue
            cut = min(start + step.gap, stop)  # A head may be longer alone than in the word.
            yield part, step, cut if cut < stop else None
            parts = reversed(_parts(part, step))
            waiting += [(start + at, stop if at else cut, one) for at, one in parts]


def _parts(string: str, step: BestStep) -> list[tuple[int, str]]:
    """The simpler words that a step leaves, each after its offset."""
    if step.kind <= Kind.CHANGE:
        return [(0, step.head)]
    tail = (step.gap, string[step.gap :])
    return [(0, step.head), tail] if step.kind == Kind.COMPOUND else [tail]
