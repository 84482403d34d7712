"""CMW's character level on the compiled kernel, for reading words where Keras is not imported."""

from collections.abc import Container, Mapping, Sequence

import numpy as np

BOUNDARY, UNKNOWN, RESERVED = 1, 2, 3  # The ids before those of the alphabet.

# Each layer, and how many weights it has.
_LAYERS = {"character_embedding": 1, "forward": 4, "backward": 4}
_WORDS_AT_ONCE = 1024


def is_readable(word: str, alphabet: Container[str]) -> bool:
    """Says whether the word has a character of the alphabet. All others would look alike."""
    return any(character in alphabet for character in word.replace(" ", ""))


class CharacterModel:
    """Two LSTMs with peepholes, which read a word's characters in opposite directions.

    Args:
        tables: `character_embedding_0`, and each `PeepholeLSTM`'s weights in their order, as
            `forward_0` to `forward_3` and `backward_0` to `backward_3`.
    """

    def __init__(self, alphabet: str, tables: Mapping[str, np.ndarray]) -> None:
        # Users' pickles hold these three attributes.
        self.ids = {character: RESERVED + row for row, character in enumerate(alphabet)}
        self._weights = {
            layer: [tables[f"{layer}_{number}"] for number in range(count)]
            for layer, count in _LAYERS.items()
        }
        self.units = len(self._weights["forward"][1])

    def word_vectors(self, words: Sequence[str]) -> np.ndarray:
        """Returns each word's last state in both directions, or zeros if it cannot be read."""
        vectors = np.zeros((len(words), 2 * self.units), np.float32)
        readable = [place for place, word in enumerate(words) if is_readable(word, self.ids)]
        for first in range(0, len(readable), _WORDS_AT_ONCE):
            places = readable[first : first + _WORDS_AT_ONCE]
            forward = self._last_states("forward", [words[place] for place in places])
            backward = self._last_states("backward", [words[place][::-1] for place in places])
            vectors[places] = np.hstack([forward, backward])
        return vectors

    def _last_states(self, direction: str, words: list[str]) -> np.ndarray:
        """Runs one LSTM over the boundary symbol and then each word, from zero states."""
        # Here, so that only a process that reads words imports Numba.
        from cmw_keras.kernels.cmw.inference import Recurrence, last_states

        sequences = np.zeros((len(words), 1 + max(map(len, words))), np.int64)
        sequences[:, 0] = BOUNDARY
        for sequence, word in zip(sequences, words, strict=True):
            sequence[1 : 1 + len(word)] = [self.ids.get(character, UNKNOWN) for character in word]
        [embedding], lstm = self._weights["character_embedding"], self._weights[direction]
        kernel, recurrent_kernel, bias, peephole_kernel = (np.asarray(one, "f4") for one in lstm)
        from_id = np.asarray(embedding, "f4") @ kernel + bias
        return last_states(sequences, from_id, Recurrence.of(recurrent_kernel, peephole_kernel))
