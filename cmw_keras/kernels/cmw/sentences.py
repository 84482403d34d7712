"""From the character level's states to sentence vectors, and back."""

from collections.abc import Mapping

import numpy as np
from numpy import ndarray

from cmw_keras.kernels.cmw.arrays import Arrays, Scratch, add_rows
from cmw_keras.kernels.cmw.characters import Direction
from cmw_keras.kernels.cmw.trees import Forest

MOMENTUM, EPSILON = 0.9, 1e-3  # of standardizing, in the Keras layer too


class Standardized:
    """Standardizes `x` in place, if the layer has running statistics, and moves those."""

    def __init__(self, x: ndarray, weights: Arrays, layer: str) -> None:
        self.x, self._scale = x, None
        if f"{layer}/mean" not in weights:
            return
        running_mean, running_variance = weights[f"{layer}/mean"], weights[f"{layer}/variance"]
        self._ones, self._items = np.ones(len(x), np.float32), len(x) + 1
        mean = (self._ones @ x + running_mean) / self._items
        x -= mean
        variance = (np.einsum("ij,ij->j", x, x) + running_variance) / self._items
        self._scale = 1 / np.sqrt(variance + EPSILON)
        x *= self._scale
        running_mean += (1 - MOMENTUM) * (mean - running_mean)
        running_variance += (1 - MOMENTUM) * (variance - running_variance)

    def back(self, d_x: ndarray) -> None:
        """Turns the result's gradient into the argument's, in place. It spoils `x`."""
        if self._scale is not None:
            self.x *= np.einsum("ij,ij->j", d_x, self.x) / self._items
            d_x -= self.x
            d_x -= self._ones @ d_x / self._items
            d_x *= self._scale


def find_stems(cuts: ndarray, lengths: ndarray) -> tuple[ndarray, ...]:
    """Returns each stem's word, first and last character and parent in the V, and words' roots.

    `cuts` is `[words, characters]`, true where a cut follows.
    """
    places, lasts = np.arange(cuts.shape[1]), lengths[:, None] - 1
    words, last = np.nonzero(cuts & (places < lasts) | (places == lasts))
    counts = np.bincount(words)
    openers = np.cumsum(counts) - counts
    first = np.roll(last + 1, 1)
    first[openers] = 0
    roots, stems = openers + (counts - 1) // 2, np.arange(len(words))
    step = np.sign(roots[words] - stems)
    return words, first, last, np.where(step == 0, -1, stems + step), roots


class Sentences:
    """Composes stems along their trees. Call `read`, then `gradients`."""

    def __init__(self, forward: Direction, backward: Direction, cut_threshold: float) -> None:
        self._forward, self._backward, self._threshold = forward, backward, cut_threshold
        self._arms, self._dependencies, self._scratch = Forest(), Forest(), Scratch()

    def read(self, weights: Arrays, lengths: ndarray, pack: Mapping[str, ndarray]) -> ndarray:
        """Returns what the softmax reads of each sentence whose root is in `pack["roots"]`.

        In `pack`, `cuts` is by word and character, and `spellings` has each token's word.
        """
        scratch, forward, backward = self._scratch, self._forward, self._backward
        units, recurrent = forward.hidden.shape[1], weights["tree/recurrent_kernel"]

        # Position 0 of a word has read only the boundary symbol.
        entropies = forward.entropies[forward.nodes[:, 1:]]
        rises = np.diff(entropies, axis=1, prepend=0) > self._threshold
        rises[:, 0] = False
        cuts = np.where(pack["cuts"] == 0, rises, pack["cuts"] > 0)
        words, first, last, parents, root_stems = find_stems(cuts, lengths)
        self._ends = forward.nodes[words, last + 1]
        self._starts = backward.nodes[words, lengths[words] - first]
        stems = scratch.empty("stems", len(words), 2 * units)
        stems[:, :units] = scratch.rows("half", forward.hidden, self._ends)
        stems[:, units:] = scratch.rows("half", backward.hidden, self._starts)
        self._stems, self._kernel = Standardized(stems, weights, "tree"), weights["tree/kernel"]

        totals = scratch.product("totals", stems, scratch.copy("kernel", self._kernel))
        totals += weights["tree/bias"]
        self._arms.up(totals, parents, recurrent)
        self._token_stems, self._roots = root_stems[pack["spellings"]], pack["roots"]
        tokens = scratch.rows("tokens", totals, self._token_stems)
        self._dependencies.up(tokens, pack["heads"], recurrent)
        sentences = np.tanh(tokens[self._roots])
        self._slopes = 1 - sentences**2
        self._sentences = Standardized(sentences, weights, "neighbors")
        return sentences

    def gradients(self, d_sentences: ndarray) -> Arrays:
        """Adds to both directions' `d_hidden`, and returns the tree's gradients."""
        scratch, stems = self._scratch, self._stems.x
        self._sentences.back(d_sentences)
        d_tokens = scratch.zeros("tokens", len(self._token_stems), stems.shape[1])
        d_tokens[self._roots] = d_sentences * self._slopes
        d_recurrent = self._dependencies.down(d_tokens)
        d_totals = scratch.zeros("totals", *stems.shape)
        add_rows(d_totals, self._token_stems, d_tokens, 0)
        d_recurrent += self._arms.down(d_totals)
        d_kernel = scratch.product("d kernel", stems.T, d_totals)
        d_stems = scratch.product("d stems", d_totals, self._kernel.T)
        self._stems.back(d_stems)
        add_rows(self._forward.d_hidden, self._ends, d_stems, 0)
        add_rows(self._backward.d_hidden, self._starts, d_stems, stems.shape[1] // 2)
        return {
            "tree/kernel": d_kernel,
            "tree/recurrent_kernel": d_recurrent,
            "tree/bias": np.ones(len(d_totals), np.float32) @ d_totals,
        }
