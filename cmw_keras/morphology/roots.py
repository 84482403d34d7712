"""How likely a string is as a root: a trigram model of letters, with Dirichlet smoothing."""

import numpy as np

from cmw_keras.morphology.trie import Tally, Trie, joined

_SMOOTHING = (5, 10)  # for bigrams and trigrams


class RootModel:
    """Its events are each node's last letter, and then the end of a word after each node."""

    def __init__(self, trie: Trie) -> None:
        self._tallies = list(map(Tally, _events(trie)))

    def rows(self, trie: Trie) -> list[np.ndarray]:
        """The row of each of the trie's events in each tally."""
        return list(map(Tally.rows, self._tallies, _events(trie)))

    def learn(self, trie: Trie, rows: list[np.ndarray], roots: np.ndarray) -> None:
        """Counts the events, given how often each node is a root."""
        passing = roots.copy()
        for level in reversed(trie.levels):
            np.add.at(passing, trie.shorter[level], passing[level])
        passing[0] = 0
        weights = np.concatenate([passing, roots])
        for tally, event_rows in zip(self._tallies, rows, strict=True):
            tally.count(event_rows, weights)

    def probabilities(self, trie: Trie, rows: list[np.ndarray]) -> np.ndarray:
        pairs = zip(self._tallies, rows, strict=True)
        letters, *longer = (tally.counts[event_rows] for tally, event_rows in pairs)
        chances = (letters + 1) / (self._tallies[0].counts + 1).sum()
        for gram, context, smoothing in zip(longer[::2], longer[1::2], _SMOOTHING, strict=True):
            chances = (gram + smoothing * chances) / (context + smoothing)
        beginnings, ends = np.split(chances, 2)
        beginnings[0] = 1
        for level in trie.levels:
            beginnings[level] *= beginnings[trie.shorter[level]]
        return beginnings * ends


def _events(trie: Trie) -> list[np.ndarray]:
    """The keys of each event's letter, its bigram and that one's context, and then its trigram."""
    last, before = trie.letters, trie.letters[trie.shorter]
    letter = np.concatenate([last, np.zeros_like(last)])
    one = np.concatenate([before, last])
    two = joined(np.concatenate([before[trie.shorter], before]), one)
    return [letter, joined(one, letter), one, joined(two, letter), two]
