"""The gradients of one minibatch. Parts that do not wait for each other run at the same time."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy import ndarray

from cmw_keras.kernels.cmw.arrays import Arrays, summed
from cmw_keras.kernels.cmw.characters import Direction, Words, inputs_of
from cmw_keras.kernels.cmw.distillation import Distillation
from cmw_keras.kernels.cmw.sentences import Sentences
from cmw_keras.kernels.cmw.softmax import SOFTMAX, Softmax
from cmw_keras.kernels.cmw.workers import Workers

Losses = dict[str, tuple[float, int]]  # each part's sum, and the number of its terms


class TrainingStep:
    """Computes a minibatch's gradients. `part_weights` has each loss's weight in the total."""

    def __init__(
        self,
        part_weights: Mapping[str, float],
        cut_threshold: float,
        workers: Workers,
        distillation: Distillation,
    ) -> None:
        self._part_weights, self._workers = part_weights, workers
        self._forward, self._text = Direction("forward", "next"), Direction("forward", "next")
        self._backward = Direction("backward", "previous")
        self._sentences = Sentences(self._forward, self._backward, cut_threshold)
        self._softmax, self._distillation = Softmax(workers), distillation

    def __call__(
        self,
        weights: Arrays,
        pack: Mapping[str, ndarray],
        gradients: Arrays,
        meanwhile: Callable[[], Any],
    ) -> Losses:
        """Runs `pack`, the graph's input without its leading axis, and the job `meanwhile`.

        It overwrites `gradients`, which has an array for each trainable weight.
        """
        forward, backward, text, softmax = self._forward, self._backward, self._text, self._softmax
        words, run = Words.among(pack["characters"]), self._workers.run
        unpadded, has_text = _unpadded(pack, words), inputs_of(pack["text"]).any()

        def read_text() -> None:
            if has_text:
                text.read(weights, pack["text"], self._part_weights["text"])

        # The running text takes about as long as both directions of the words together.
        half = self._part_weights["character"] / 2  # Both directions make as many predictions.
        run(
            read_text,
            lambda: forward.read(weights, words.forward, half, entropies=True),
            lambda: backward.read(weights, words.backward, half),
        )
        sentences, _ = run(
            lambda: self._sentences.read(weights, words.lengths, unpadded), meanwhile
        )
        d_sentences = softmax.train(weights, sentences, unpadded["targets"], unpadded["owners"])
        of_tree, _ = run(
            lambda: self._sentences.gradients(d_sentences),
            lambda: softmax.write_gradient(gradients[SOFTMAX]),
        )
        parts = run(text.gradients if has_text else dict, forward.gradients, backward.gradients)
        parts += [of_tree, {"neighbors/bias": softmax.d_bias}]
        losses = {
            "neighbor": (softmax.loss, softmax.count),
            "character": (forward.loss + backward.loss, forward.count + backward.count),
            "text": (text.loss, text.count) if has_text else (0.0, 0),
        }
        if "taught" in pack:
            distillation, weight = self._distillation, self._part_weights["teacher"]
            parts.append(distillation.train(weights, pack["taught"], pack["taught_rows"], weight))
            losses["teacher"] = distillation.loss, distillation.count
        for name, gradient in summed(parts).items():
            gradients[name][...] = gradient
        return losses


def _unpadded(pack: Mapping[str, ndarray], words: Words) -> Arrays:
    """Returns the pack's tokens and targets, and the roots of the sentences that have a target."""
    tokens, targets = pack["spellings"] >= 0, pack["targets"] >= 0
    places = words.starts[:, None] + np.arange(words.lengths.max())
    scored, owners = np.unique(pack["owners"][targets], return_inverse=True)
    return {
        "cuts": pack["cuts"].take(places, mode="clip"),
        "spellings": words.starts.searchsorted(pack["spellings"][tokens]),
        "heads": pack["heads"][tokens].astype(int),
        "roots": pack["roots"][scored],
        "targets": pack["targets"][targets],
        "owners": owners,
    }
