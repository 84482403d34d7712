"""CMW's backbone: Figure 9 of Li and Lyons 2016 from the public layers, with trained weights."""

import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import keras
import numpy as np
from keras import ops

from cmw_keras.errors import InputError, check_count
from cmw_keras.layers import EntropySplit, PeepholeLSTM, StemGraft, TreeRecursive
from cmw_keras.layers.backbone_rows import with_dense_gradient
from cmw_keras.layers.indexing import Tensor, merge_axes, split_first_axis, take_rows
from cmw_keras.layers.part import part
from cmw_keras.layers.precision import full_precision
from cmw_keras.models.backbone import (
    Arrays,
    Backbone,
    Preprocessor,
    padded,
    padding_mask,
    words_in_place,
)
from cmw_keras.models.cmw import reading, stems
from cmw_keras.models.cmw.alphabet import BOUNDARY, PADDING, Alphabet
from cmw_keras.models.cmw.characters import CharacterLevel
from cmw_keras.models.cmw.graph import Network
from cmw_keras.models.cmw.packs import shortened, shortened_cuts
from cmw_keras.morphology import MorphSegmenter
from cmw_keras.text import MAX_SENTENCE_TOKENS, MAX_WORD_CHARACTERS, Parser, TextSettings, trees
from cmw_keras.text.events import Sentence


def build_backbone(
    network: Network,
    alphabet: Alphabet,
    text_settings: TextSettings,
    splitter: MorphSegmenter | None,
    *,
    name: str = "cmw_backbone",
) -> Backbone:
    """Builds Figure 9 with a copy of a network's weights.

    `"pooled_output"` is the root of each text's tree. `"sequence_output"` is each token's word
    vector from the Bi-LSTM, which does not depend on the other tokens or on the tree.
    """
    # The layers, under the network's names.
    embedding = CharacterEmbedding(
        len(alphabet), network.embedding.output_dim, mask_zero=True, name="character_embedding"
    )
    forward_lstm, backward_lstm = (
        PeepholeLSTM(
            lstm.units,
            peepholes=lstm.cell.peepholes,
            return_sequences=True,
            go_backwards=lstm.go_backwards,
            name=lstm.name,
        )
        for lstm in (network.forward, network.backward)
    )
    next_character = FrozenDense(len(alphabet), name="next")
    split = EntropySplit(threshold=network.split.threshold, name="entropy_split")
    tree = TreeRecursive(network.tree.units, by_side=network.tree.by_side, name="tree")

    # The graph. `characters` and `cuts` are [texts, tokens, characters].
    characters = keras.Input((None, None), dtype="int32", name="characters")
    heads = keras.Input((None,), dtype="int32", name="heads")
    given_cuts = [keras.Input((None, None), dtype="int32", name="cuts")] if splitter else []
    embedded, letters = embedding(characters), characters > BOUNDARY
    forward, backward = forward_lstm(embedded), ops.flip(backward_lstm(embedded), axis=2)
    logits = next_character(forward)
    stem_vectors, stem_mask, _ = split([logits, forward, backward, *given_cuts], mask=letters)
    nodes, parents, _ = StemGraft(name="stem_graft")([stem_vectors, stem_mask, heads])
    _, root = tree([nodes, parents])
    words = WordStates(name="word_states")([forward, backward, letters])

    embedding.set_weights(network.embedding.get_weights())
    forward_lstm.set_weights(network.forward.get_weights())
    backward_lstm.set_weights(network.backward.get_weights())
    next_character.set_weights(network.next_character.get_weights())
    tree.set_weights(network.tree.plain_weights())

    variables = network.character_variables() if splitter else {}
    character_weights = {key: np.array(variable.numpy()) for key, variable in variables.items()}
    preprocessor = CMWPreprocessor(alphabet, text_settings, splitter, character_weights)
    inputs = {tensor.name: tensor for tensor in (characters, heads, *given_cuts)}
    return Backbone.from_graph(inputs, words, root, preprocessor, name=name)


@keras.saving.register_keras_serializable(package="cmw_keras")
class CharacterEmbedding(keras.layers.Embedding):
    """An `Embedding` whose gradient is dense on TensorFlow too, since characters always repeat."""

    def call(self, ids: Tensor) -> Tensor:
        table = with_dense_gradient(ops.cast(self.embeddings, self.compute_dtype))
        return ops.take(table, ops.cast(ids, "int32"), axis=0)


@keras.saving.register_keras_serializable(package="cmw_keras")
class FrozenDense(keras.layers.Dense):
    """A `Dense` that stays frozen when its model is unfrozen. No gradient passes through a cut."""

    def add_weight(self, *args: Any, **kwargs: Any) -> keras.Variable:
        return super().add_weight(*args, **kwargs | {"trainable": False})


@keras.saving.register_keras_serializable(package="cmw_keras")
class WordStates(keras.layers.Layer):
    """Joins the forward state at each word's last letter and the backward state at its first.

    Call arguments:
        inputs: Both directions' states, `[texts, tokens, characters, units]`, and where the letters
            are, `[texts, tokens, characters]`. A word's letters follow one boundary symbol.

    Returns:
        `[texts, tokens, 2 * units]`, with zeros for a token that has no letters.
    """

    def call(self, inputs: list[Tensor]) -> Tensor:
        forward, backward, letters = (merge_axes(x) for x in inputs)
        last = ops.sum(ops.cast(letters, "int32"), axis=1, keepdims=True)  # [words, 1]
        first = ops.minimum(last, 1)
        states = ops.concatenate([take_rows(forward, last), take_rows(backward, first)], axis=-1)
        states = ops.where(last > 0, states[:, 0], 0)
        return split_first_axis(states, tuple(ops.shape(inputs[0])[:2]))

    def compute_mask(self, inputs: Any, previous_mask: Any) -> None:
        return None

    def compute_output_shape(self, input_shape: Any) -> Any:
        forward, backward, _ = input_shape
        return (*forward[:2], forward[-1] + backward[-1])


@dataclass(frozen=True, eq=False)
class CMWPreprocessor(Preprocessor, kind="cmw"):
    """Parses texts as `embed_sentences` does, and lays them out for CMW's backbone.

    | Array | Shape | Holds |
    |---|---|---|
    | `characters` | `[texts, tokens, characters]` | Each word, between boundary symbols |
    | `cuts` | The same; only with a splitter | After each character: 1 cuts, -1 does not |
    | `heads` | `[texts, tokens]` | The position of each token's head; -1 at the root |
    | `padding_mask` | `[texts, tokens]` | True at tokens |

    A token that the model leaves out keeps its position, with no characters.

    Attributes:
        character_weights: Those of the character model that the splitter consults. They are a
            copy, so that a text's cuts are the same before and after the backbone is trained.
    """

    alphabet: Alphabet
    text_settings: TextSettings
    splitter: MorphSegmenter | None
    character_weights: Arrays

    def __call__(
        self,
        texts: list[str | list[str]],
        *,
        sequence_length: int | None = None,
        word_length: int | None = None,
        heads: Iterable[Sequence[int]] | None = None,
        parser: str | Parser | None = None,
    ) -> Arrays:
        check_count("word_length", word_length, 1, optional=True)
        parsed = reading.parsed_sentences(texts, heads, parser, self.text_settings)
        tokens: list[str] = []
        token_heads: list[int] = []
        lengths = []
        for number, (text, sentence) in enumerate(zip(texts, parsed, strict=True)):
            words, word_heads = self._in_place(text, sentence, sequence_length)
            if (count := sum(map(bool, words))) > MAX_SENTENCE_TOKENS:
                raise InputError(
                    f"A text is one tree of at most {MAX_SENTENCE_TOKENS:,} words, and text "
                    f"{number} has {count:,}. Split it, or give `sequence_length` to cut it."
                )
            tokens += words
            token_heads += word_heads
            lengths.append(len(words))

        rows: dict[str, int] = {}
        token_rows = [rows.setdefault(token, len(rows)) for token in tokens]
        mask = padding_mask(lengths, sequence_length)
        spellings = self._spellings(list(rows), word_length)
        arrays = {name: padded(table[token_rows], mask) for name, table in spellings.items()}
        arrays["heads"] = padded(np.array(token_heads, np.int32), mask, fill=-1)
        return arrays | {"padding_mask": mask}

    def _in_place(
        self, text: str | list[str], sentence: Sentence, limit: int | None
    ) -> tuple[list[str], list[int]]:
        """Returns the word and the head at each position: "" and -1 where a token is left out."""
        words = sentence.tokens
        if not isinstance(text, str):  # Parsing has dropped punctuation and joined phrases.
            words = words_in_place(text, self.text_settings)
        readable = reading.readable(sentence, self.alphabet)
        known = set(readable.tokens)
        words = [word if word in known else "" for word in words[:limit]]

        positions = [position for position, word in enumerate(words) if word]
        pruned = trees.prune(readable.heads or [], range(len(positions)))
        heads = [-1] * len(words)
        for position, head in zip(positions, pruned, strict=True):
            heads[position] = positions[head] if head >= 0 else -1
        return words, heads

    def _spellings(self, words: list[str], word_length: int | None) -> Arrays:
        """Returns each word's row of `characters`, and of `cuts` if there is a splitter."""
        limit = min(word_length or MAX_WORD_CHARACTERS, MAX_WORD_CHARACTERS)
        width = 2 + (word_length or min(max([1, *map(len, words)]), limit))
        characters = np.full((len(words), width), PADDING, np.int32)
        for row, word in enumerate(words):
            if word:
                ids = self.alphabet.encode(shortened(word, limit))
                characters[row, : len(ids) + 2] = BOUNDARY, *ids, BOUNDARY
        if self.splitter is None:
            return {"characters": characters}

        cuts = np.full_like(characters, -1)
        if rows := [row for row, word in enumerate(words) if word]:
            spelled = [words[row] for row in rows]
            found = stems.cuts(self._reader, self.alphabet, self.splitter, spelled)
            for row, word_cuts in zip(rows, found, strict=True):
                # After the boundary symbol, a word's nth letter is in column n.
                cuts[row, list(shortened_cuts(words[row], word_cuts, limit))] = 1
        return {"characters": characters, "cuts": cuts}

    @cached_property
    @full_precision()
    def _reader(self) -> keras.Model:
        weights = self.character_weights
        level = CharacterLevel(
            len(self.alphabet),
            units=len(weights["forward/recurrent_kernel"]),
            character_dimension=len(weights["forward/kernel"]),
            peepholes="full" if weights["forward/peephole_kernel"].ndim == 2 else "diagonal",
            seeds=itertools.count(),
        )
        inputs = {"characters": keras.Input((None, None), dtype="int32", name="characters")}
        spelling = level.spell(inputs["characters"])[0]
        for name, variable in level.character_variables().items():
            variable.assign(weights[name])
        return part(inputs, spelling)

    def to_assets(self) -> dict[str, Any]:
        return {
            "alphabet": self.alphabet.characters,
            "text_settings": self.text_settings.to_dict(),
            "splitter": self.splitter.to_dict() if self.splitter else None,
            **self.character_weights,
        }

    @classmethod
    def from_assets(cls, assets: dict[str, Any]) -> Self:
        return cls(
            Alphabet(assets["alphabet"]),
            TextSettings.from_dict(assets["text_settings"]),
            MorphSegmenter.from_dict(assets["splitter"]) if assets["splitter"] else None,
            {name: value for name, value in assets.items() if isinstance(value, np.ndarray)},
        )
