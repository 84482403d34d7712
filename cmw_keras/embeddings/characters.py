"""CMW's character level in NumPy, for reading words where Keras is not imported."""

from collections import defaultdict
from collections.abc import Container, Iterator, Mapping, Sequence

import numpy as np

from cmw_keras.embeddings.composition import Table, Weights

BOUNDARY, UNKNOWN, RESERVED = 1, 2, 3  # The ids before those of the alphabet.

# Each layer, and how many weights it has.
_LAYERS = {"character_embedding": 1, "forward": 4, "backward": 4, "next": 2, "previous": 2}
_CHARACTERS_AT_ONCE = 1 << 13


def is_readable(word: str, alphabet: Container[str]) -> bool:
    """Strings that have no character of the alphabet would all look alike."""
    return any(character in alphabet for character in word.replace(" ", ""))


class CharacterModel:
    """Two LSTMs with peepholes, each of which predicts the next character in its direction."""

    def __init__(self, alphabet: str, tables: Mapping[str, Table]) -> None:
        self.ids = {character: RESERVED + row for row, character in enumerate(alphabet)}
        self._weights = {
            layer: [tables[f"{layer}_{number}"] for number in range(count)]
            for layer, count in _LAYERS.items()
        }
        self.units = len(self._weights["forward"][1])

    @staticmethod
    def tables(weights: Weights) -> dict[str, Table]:
        return {
            f"{layer}_{number}": weights(layer, number)
            for layer, count in _LAYERS.items()
            for number in range(count)
        }

    def read(self, words: Sequence[str]) -> Iterator[tuple[list[int], np.ndarray, np.ndarray]]:
        """Groups of words of one length: their places, and each direction's states.

        States are `[words, characters, units]`, in the order of writing.
        """
        by_length = defaultdict(list)
        for place, word in enumerate(words):
            by_length[len(word)].append(place)
        for length, group in by_length.items():
            step = max(_CHARACTERS_AT_ONCE // length, 1)
            for places in (group[first : first + step] for first in range(0, len(group), step)):
                ids = np.array([[self.ids.get(one, UNKNOWN) for one in words[at]] for at in places])
                backward = self._states("backward", ids[:, ::-1])[:, ::-1]
                yield places, self._states("forward", ids), backward

    def word_vectors(self, words: Sequence[str]) -> np.ndarray:
        """The last forward state and the first backward one, or zeros if it cannot read a word."""
        vectors = np.zeros((len(words), 2 * self.units), np.float32)
        for places, forward, backward in self.read(words):
            vectors[places] = np.concatenate([forward[:, -1], backward[:, 0]], axis=1)
        vectors[[not is_readable(word, self.ids) for word in words]] = 0
        return vectors

    def logits(self, layer: str, states: np.ndarray) -> np.ndarray:
        """Those of the "next" character from forward states, or the "previous" from backward."""
        kernel, bias = self._weights[layer]
        return states @ kernel + bias

    def _states(self, direction: str, ids: np.ndarray) -> np.ndarray:
        """Li and Lyons's Equation 1. A word starts from zero states, at the boundary symbol."""
        kernel, recurrent_kernel, bias, peephole_kernel = self._weights[direction]
        from_character = self._weights["character_embedding"][0] @ kernel + bias
        peep_input, peep_forget, peep_output = np.split(peephole_kernel, 3, axis=-1)
        peep = np.matmul if peephole_kernel.ndim == 2 else np.multiply
        hidden = cell = np.zeros((len(ids), self.units), np.float32)
        states = []
        for characters in [np.full(len(ids), BOUNDARY), *ids.T]:
            gates = from_character[characters] + hidden @ recurrent_kernel
            to_input, to_forget, to_candidate, to_output = np.split(gates, 4, axis=1)
            input_gate = _sigmoid(to_input + peep(cell, peep_input))
            forget_gate = _sigmoid(to_forget + peep(cell, peep_forget))
            cell = forget_gate * cell + input_gate * np.tanh(to_candidate)
            hidden = _sigmoid(to_output + peep(cell, peep_output)) * np.tanh(cell)
            states.append(hidden)
        return np.stack(states[1:], axis=1)


def _sigmoid(x: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(0.5 * x)
