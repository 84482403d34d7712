"""CMW's character level: two LSTMs, each of which predicts the next character in its direction."""

from collections.abc import Iterator

import keras
from keras import ops
from keras.initializers import GlorotUniform, Orthogonal, RandomUniform

from cmw_keras.layers.character_rows import MergePacks, NextCharacterLoss
from cmw_keras.layers.indexing import Tensor
from cmw_keras.layers.packed_lstm import PackedLSTM
from cmw_keras.models.cmw.alphabet import BOUNDARY


class CharacterLevel:
    """The layers, for an alphabet of `characters` ids. `units` is each direction's size."""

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
        ids = MergePacks()(characters)
        embedded, letters = self.embed(ids), ids > BOUNDARY
        forward = self.forward(embedded)[0]
        backward = ops.flip(self.backward(embedded)[0], axis=1)
        logits = self.next_character(forward)
        ahead = NextCharacterLoss()([logits, characters])
        backward_logits = self.previous_character(backward)
        behind = NextCharacterLoss(go_backwards=True)([backward_logits, characters])
        spelling = {
            "forward": forward,
            "backward": backward,
            "logits": logits,
            "backward_logits": backward_logits,
        }
        losses = {"character_loss": ahead[0] + behind[0], "character_count": ahead[1] + behind[1]}
        return spelling, letters, losses

    def embed(self, ids: Tensor) -> Tensor:
        embedded = self.embedding(ids)
        restart = ops.cast(ops.expand_dims(ops.equal(ids, BOUNDARY), -1), embedded.dtype)
        return ops.concatenate([embedded, restart], axis=-1)
