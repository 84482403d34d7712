"""CMW's character level: two LSTMs, each of which predicts the next character in its direction."""

from collections.abc import Iterator
from typing import Any

import keras
from keras import ops
from keras.initializers import GlorotUniform, Orthogonal, RandomUniform

from cmw_keras.layers.indexing import Tensor, merge_axes, shift
from cmw_keras.layers.packed_lstm import PackedLSTM
from cmw_keras.models.cmw.alphabet import BOUNDARY, PADDING


class CharacterLevel:
    """Holds the layers for an alphabet of `characters` ids. `units` is each direction's size."""

    def __init__(
        self,
        characters: int,
        *,
        units: int,
        character_dimension: int,
        peepholes: str,
        seeds: Iterator[int],
    ) -> None:
        def lstm(name: str, go_backwards: bool) -> PackedLSTM:
            return PackedLSTM(
                units,
                peepholes=peepholes,
                kernel_initializer=GlorotUniform(next(seeds)),
                recurrent_initializer=Orthogonal(1.1, next(seeds)),
                peephole_initializer="zeros",
                seed=next(seeds),
                return_sequences=True,
                return_state=True,
                go_backwards=go_backwards,
                name=name,
            )

        def head(name: str) -> keras.layers.Dense:
            return keras.layers.Dense(
                characters, kernel_initializer=GlorotUniform(next(seeds)), name=name
            )

        self.embedding = keras.layers.Embedding(
            characters,
            character_dimension,
            embeddings_initializer=RandomUniform(-1, 1, next(seeds)),
            name="character_embedding",
        )
        self.forward, self.backward = lstm("forward", False), lstm("backward", True)
        self.next_character, self.previous_character = head("next"), head("previous")

    def spell(self, characters: Tensor) -> tuple[dict[str, Tensor], Tensor, dict[str, Tensor]]:
        """Reads `[packs, rows, width]` ids. Both directions restart at each boundary symbol.

        Returns the states and logits, `[packs * rows, width, ...]`; where the letters are; and
        each pack's `character_loss` and `character_count`.
        """
        ids, boundaries, letters = CharacterRows(name="words")(characters)
        forward, backward = self.states(ids, boundaries)
        logits, backward_logits = self.next_character(forward), self.previous_character(backward)
        # The order of these arguments decides that of the layers, and so of a file's weights.
        total, count = CharacterLoss(name="character_loss")(
            characters, backward_logits=backward_logits, forward_logits=logits
        )
        spelling = {
            "forward": forward,
            "backward": backward,
            "logits": logits,
            "backward_logits": backward_logits,
        }
        return spelling, letters, {"character_loss": total, "character_count": count}

    def character_variables(self) -> dict[str, keras.Variable]:
        """Returns these layers' weights, under the key "layer/weight"."""
        heads = self.next_character, self.previous_character
        return variables_of([self.embedding, self.forward, self.backward, *heads])

    def states(self, ids: Tensor, boundaries: Tensor) -> tuple[Tensor, Tensor]:
        """Runs both LSTMs over `[rows, width]` ids, and returns their states in reading order."""
        embedded = self.embedding(ids)
        forward = self.forward(embedded, restarts=boundaries)[0]
        return forward, self.backward(embedded, restarts=boundaries)[0]


def variables_of(layers: list[keras.layers.Layer]) -> dict[str, keras.Variable]:
    """Returns the layers' weights, under the key "layer/weight"."""
    return {f"{layer.name}/{weight.name}": weight for layer in layers for weight in layer.weights}


@keras.saving.register_keras_serializable(package="cmw_keras")
class MergePacks(keras.layers.Layer):
    """Reshapes `[packs, rows, width]` to `[packs * rows, width]`."""

    def call(self, packs: Tensor) -> Tensor:
        return merge_axes(packs)

    def compute_output_spec(self, packs: Any) -> keras.KerasTensor:
        return keras.KerasTensor((None, packs.shape[2]), packs.dtype)


@keras.saving.register_keras_serializable(package="cmw_keras")
class CharacterRows(keras.layers.Layer):
    """Unpacks `[packs, rows, width]` ids into the ids, where the boundaries are, and the letters.

    All three are `[packs * rows, width]`.
    """

    def call(self, packs: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        ids = merge_axes(packs)
        return ids, ops.equal(ids, BOUNDARY), ids > BOUNDARY

    def compute_output_spec(self, packs: Any) -> tuple[keras.KerasTensor, ...]:
        shape = None, packs.shape[2]
        return tuple(keras.KerasTensor(shape, dtype) for dtype in (packs.dtype, "bool", "bool"))


@keras.saving.register_keras_serializable(package="cmw_keras")
class CharacterLoss(keras.layers.Layer):
    """The cross entropy of each position's prediction of the next character, and of the previous.

    Call arguments:
        packs: The characters' ids, `[packs, rows, width]`.
        backward_logits: Those of the previous character, or None to leave that direction out.
        forward_logits: Those of the next. Logits are `[packs * rows, width, alphabet]`.

    Returns:
        Each pack's summed loss, and its number of terms.
    """

    def call(
        self, packs: Tensor, *, backward_logits: Tensor = None, forward_logits: Tensor
    ) -> tuple[Tensor, Tensor]:
        total, count = _cross_entropy(packs, forward_logits, offset=1)
        if backward_logits is None:
            return total, count
        backward_total, backward_count = _cross_entropy(packs, backward_logits, offset=-1)
        return total + backward_total, count + backward_count

    def compute_output_spec(self, packs: Any, **logits: Any) -> tuple[keras.KerasTensor, ...]:
        return tuple(keras.KerasTensor(packs.shape[:1], "float32") for _ in range(2))


def _cross_entropy(packs: Tensor, logits: Tensor, offset: int) -> tuple[Tensor, Tensor]:
    """Scores predictions of the character `offset` places on: each pack's loss and its terms."""
    ids = merge_axes(packs)
    targets = shift(ids, -offset)
    real = ops.cast((ids > PADDING) & (targets > PADDING), "float32")
    logits = ops.cast(logits, "float32")
    losses = real * ops.sparse_categorical_crossentropy(targets, logits, from_logits=True)
    by_pack = ops.shape(packs)[0], -1
    total, count = (ops.sum(ops.reshape(x, by_pack), axis=1) for x in (losses, real))
    return total, count
