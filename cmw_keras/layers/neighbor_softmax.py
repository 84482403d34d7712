"""CMW's objective: a sentence vector predicts the words of the sentences on both sides of it."""

from typing import Any

import keras
from keras import ops

from cmw_keras import backend
from cmw_keras.layers.indexing import Tensor, sum_into_rows, take_rows
from cmw_keras.layers.standardize import Standardize


@keras.saving.register_keras_serializable(package="cmw_keras")
class NeighborSoftmax(keras.layers.Layer):
    """The cross entropy, in nats a word, between a softmax and each sentence's bag of targets.

    Args:
        standardized: Standardize the sentence vectors first. The family of models is the same, but
            the kernel no longer acts as a second, much faster bias whose noise drowns what
            sentences have to tell.

    Call arguments:
        inputs: `sentences`, `[minibatches, sentences, units]`; then `targets` (word ids, padded
            with -1) and `owners` (the sentence that predicts each), both `[minibatches, targets]`.
            Two more make the softmax sampled while training: `samples`, `[minibatches, samples]`
            word ids drawn with replacement, and `log_expected`, `[minibatches, targets + samples]`,
            the log of how often each target and then each sample was expected among them.

    Returns:
        The sum of the sentences' losses, and the number of sentences that have targets. Both are
        `[minibatches]`.
    """

    def __init__(
        self,
        vocabulary_size: int,
        *,
        standardized: bool = False,
        seed: int | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.vocabulary_size = vocabulary_size
        self.standardize = Standardize(name="sentences") if standardized else None
        self.seed = seed

    def build(self, input_shape: Any) -> None:
        size, units = self.vocabulary_size, input_shape[0][-1]
        small = keras.initializers.RandomUniform(-0.005, 0.005, seed=self.seed)
        self.kernel = self.add_weight(name="kernel", shape=(size, units), initializer=small)
        self.bias = self.add_weight(name="bias", shape=(size,), initializer="zeros")
        if self.standardize:
            self.standardize.build(input_shape[0])

    def call(self, inputs: list[Tensor], training: bool = False) -> tuple[Tensor, ...]:
        sentences, targets, owners, *sampling = inputs
        count = ops.shape(sentences)[1]
        words, real = ops.maximum(targets, 0), ops.cast(targets >= 0, "float32")
        sizes = sum_into_rows(real, owners, count)  # [minibatches, sentences]
        weights = ops.minimum(sizes, 1)
        if self.standardize:
            sentences = self.standardize(sentences, weights, training=training)
        if training and sampling:
            losses = self._sampled(sentences, words, owners, *sampling)
        else:
            logits = ops.einsum("psu,vu->psv", sentences, self.kernel) + self.bias
            logits = ops.cast(logits, "float32")
            flat = ops.reshape(logits, (-1, count * self.vocabulary_size))
            chosen = take_rows(flat, ops.maximum(owners, 0) * self.vocabulary_size + words)
            losses = take_rows(ops.logsumexp(logits, axis=-1), owners) - chosen

        means = sum_into_rows(losses * real, owners, count) / ops.maximum(sizes, 1)
        return ops.sum(means, axis=1), ops.sum(weights, axis=1)

    def _sampled(
        self, sentences: Tensor, words: Tensor, owners: Tensor, samples: Tensor, expected: Tensor
    ) -> Tensor:
        """Scores each target against the minibatch's samples, correcting for the sampling."""
        split = ops.shape(words)[1]
        both = ops.concatenate([words, samples], axis=1)
        rows, biases = (  # [minibatches, targets + samples, units], and without the last axis
            ops.cast(backend.gather_rows(table, both), self.compute_dtype)
            for table in (self.kernel, self.bias)
        )
        biases -= expected
        true = ops.sum(take_rows(sentences, owners) * rows[:, :split], axis=-1) + biases[:, :split]
        others = ops.einsum("psu,pku->psk", sentences, rows[:, split:]) + biases[:, None, split:]
        rivals = take_rows(ops.logsumexp(ops.cast(others, "float32"), axis=-1), owners)
        return ops.softplus(rivals - ops.cast(true, "float32"))

    def compute_output_spec(
        self, inputs: Any, training: bool = False
    ) -> tuple[keras.KerasTensor, ...]:
        return tuple(keras.KerasTensor(inputs[0].shape[:1], "float32") for _ in range(2))

    def get_config(self) -> dict[str, Any]:
        return {
            **super().get_config(),
            "vocabulary_size": self.vocabulary_size,
            "standardized": self.standardize is not None,
            "seed": self.seed,
        }
