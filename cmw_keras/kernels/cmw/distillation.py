"""The loss that brings words' vectors to a teacher's, and its gradient."""

import numpy as np
from numpy import ndarray

from cmw_keras.kernels.cmw.arrays import Arrays, Scratch, add_rows, summed
from cmw_keras.kernels.cmw.characters import Words, inputs_of
from cmw_keras.kernels.cmw.lstm import TrieLSTM
from cmw_keras.kernels.cmw.tries import build_trie
from cmw_keras.kernels.cmw.workers import Workers

# The Keras layer, which defines the loss, uses these too.
TEMPERATURE, COSINE_WEIGHT, EPSILON = 0.1, 3.0, 1e-6


class LastStates:
    """One direction's state at the end of each word. `gradients` follows `read`."""

    def __init__(self, name: str) -> None:
        self._lstm, self._scratch = TrieLSTM(name), Scratch()

    def read(self, weights: Arrays, sequences: ndarray, lengths: ndarray) -> ndarray:
        trie = build_trie(inputs_of(sequences))
        hidden = self._lstm.states(weights, trie)
        self._ends, self._shape = trie.nodes[np.arange(len(lengths)), lengths], hidden.shape
        return hidden[self._ends]

    def gradients(self, d_states: ndarray, first_column: int) -> Arrays:
        d_hidden = self._scratch.zeros("d hidden", *self._shape)
        add_rows(d_hidden, self._ends, d_states, first_column)
        return self._lstm.gradients(d_hidden)


class Distillation:
    """After `train`, `loss` is the sum over the batch's words, and `count` their number."""

    def __init__(self, workers: Workers) -> None:
        self._workers = workers
        self._forward, self._backward = LastStates("forward"), LastStates("backward")

    def train(self, weights: Arrays, spellings: ndarray, rows: ndarray, weight: float) -> Arrays:
        """The gradients of `weight` times the mean loss.

        Args:
            spellings: `[words, width]`, one word a row, between boundary symbols.
            rows: Each word's row of the teacher's vectors.
        """
        words, kernel = Words.among(spellings), weights["teacher/kernel"]
        states = np.hstack(
            self._workers.run(
                lambda: self._forward.read(weights, words.forward, words.lengths),
                lambda: self._backward.read(weights, words.backward, words.lengths),
            )
        )
        vectors, targets = (
            states @ kernel + weights["teacher/bias"],
            weights["teacher/vectors"][rows],
        )
        scales = 1 / np.sqrt(np.vecdot(vectors, vectors) + EPSILON)[:, None]
        vectors *= scales
        cosines = vectors @ targets.T
        odds = np.exp(cosines / TEMPERATURE)
        totals, own = odds.sum(axis=1), cosines.diagonal()
        self.loss = float((np.log(totals) - own / TEMPERATURE + COSINE_WEIGHT * (1 - own)).sum())
        self.count = len(rows)

        d_units = odds @ targets / (TEMPERATURE * totals[:, None])
        d_units -= (1 / TEMPERATURE + COSINE_WEIGHT) * targets
        d_vectors = d_units - vectors * np.vecdot(d_units, vectors)[:, None]
        d_vectors *= scales * (weight / self.count)
        d_states = d_vectors @ kernel.T
        directions = self._workers.run(
            lambda: self._forward.gradients(d_states, 0),
            lambda: self._backward.gradients(d_states, len(kernel) // 2),
        )
        own_gradients = {"teacher/kernel": states.T @ d_vectors, "teacher/bias": d_vectors.sum(0)}
        return summed([*directions, own_gradients])
