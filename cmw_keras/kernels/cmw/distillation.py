"""The loss that brings words' vectors to a teacher's, and its gradient."""

import numpy as np
from numpy import ndarray

from cmw_keras.kernels.cmw.arrays import Arrays, Scratch, add_rows, summed
from cmw_keras.kernels.cmw.characters import Words, inputs_of
from cmw_keras.kernels.cmw.lstm import TrieLSTM
from cmw_keras.kernels.cmw.tries import build_trie
from cmw_keras.kernels.cmw.workers import Workers


class LastStates:
    """Computes one direction's state at the end of each word. Call `read`, then `gradients`."""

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
    """Computes the loss of the Keras layer `TeacherLoss`, which defines it and its constants.

    After `train`, `loss` is the sum over the batch's words, and `count` their number.
    """

    def __init__(
        self, workers: Workers, *, temperature: float, cosine_weight: float, epsilon: float
    ) -> None:
        self._workers = workers
        self._temperature, self._cosine_weight, self._epsilon = temperature, cosine_weight, epsilon
        self._forward, self._backward = LastStates("forward"), LastStates("backward")

    def train(self, weights: Arrays, spellings: ndarray, rows: ndarray, weight: float) -> Arrays:
        """Returns the gradients of `weight` times the mean loss.

        Args:
            spellings: `[words, width]`, one word a row, between boundary symbols.
            rows: Each word's row of the teacher's vectors.
        """
        temperature, cosine_weight = self._temperature, self._cosine_weight
        words, kernel = Words.among(spellings), weights["teacher/kernel"]
        states = np.hstack(
            self._workers.run(
                lambda: self._forward.read(weights, words.forward, words.lengths),
                lambda: self._backward.read(weights, words.backward, words.lengths),
            )
        )
        vectors = states @ kernel + weights["teacher/bias"]
        targets = weights["teacher/vectors"][rows]
        scales = 1 / np.sqrt(np.vecdot(vectors, vectors) + self._epsilon)[:, None]
        vectors *= scales
        cosines = vectors @ targets.T
        odds = np.exp(cosines / temperature)
        totals, matched = odds.sum(axis=1), cosines.diagonal()
        self.loss = float(
            (np.log(totals) - matched / temperature + cosine_weight * (1 - matched)).sum()
        )
        self.count = len(rows)

        d_units = odds @ targets / (temperature * totals[:, None])
        d_units -= (1 / temperature + cosine_weight) * targets
        d_vectors = d_units - vectors * np.vecdot(d_units, vectors)[:, None]
        d_vectors *= scales * (weight / self.count)
        d_states = d_vectors @ kernel.T
        directions = self._workers.run(
            lambda: self._forward.gradients(d_states, 0),
            lambda: self._backward.gradients(d_states, len(kernel) // 2),
        )
        projection = {"teacher/kernel": states.T @ d_vectors, "teacher/bias": d_vectors.sum(0)}
        return summed([*directions, projection])
