"""The layers of CMW (Figure 9 of the paper), and the graphs that share them."""

from functools import cached_property
from typing import Any

import keras
import numpy as np
from keras import ops
from keras.initializers import Constant, VarianceScaling

from cmw_keras.layers import EntropySplit
from cmw_keras.layers.character_rows import MergePacks, NextCharacterLoss
from cmw_keras.layers.neighbor_softmax import NeighborSoftmax
from cmw_keras.layers.part import part
from cmw_keras.layers.stem_tree import StemTree
from cmw_keras.layers.teacher_loss import TeacherLoss
from cmw_keras.models.cmw.characters import CharacterLevel
from cmw_keras.models.cmw.settings import CMWSettings
from cmw_keras.models.records import Sizes

SENTENCE_INPUTS = ("characters", "cuts", "spellings", "heads", "roots")
TARGET_INPUTS = ("targets", "owners")
SAMPLING_INPUTS = ("samples", "log_expected")


class Network(CharacterLevel):
    """`inputs` and `outputs` are the training graph; the models below are parts of it.

    A plain object, so that Keras does not save those parts a second time.
    """

    def __init__(self, settings: CMWSettings, sizes: Sizes) -> None:
        seeds = iter(np.random.default_rng(settings.seed).integers(2**31, size=16).tolist())

        super().__init__(
            sizes.characters,
            units=settings.dimension // 2,
            character_dimension=settings.character_dimension,
            peepholes=settings.peepholes,
            seeds=seeds,
        )
        self.split = EntropySplit(threshold=settings.cut_threshold, name="split")
        # With this U a sentence starts as a sum of its stems, the deeper ones counting less.
        # Standardized stems partly cancel, so a small W lets many more count before tanh saturates.
        gain, decay = (0.1, 0.9) if settings.standardized else (1.0, 0.5)
        start = decay * np.eye(settings.dimension, dtype="float32")
        self.tree = StemTree(
            settings.dimension,
            by_side=settings.by_side,
            standardized=settings.standardized,
            kernel_initializer=VarianceScaling(gain**2, "fan_avg", "uniform", next(seeds)),
            recurrent_initializer=Constant(np.tile(start, (1 + settings.by_side, 1))),
            name="tree",
        )
        self.softmax = NeighborSoftmax(
            sizes.words, standardized=settings.standardized, seed=next(seeds), name="neighbors"
        )
        self._connect(TARGET_INPUTS + (SAMPLING_INPUTS if settings.sampled else ()))
        self.teacher: TeacherLoss | None = None
        if sizes.taught_words:
            self.teacher = TeacherLoss(
                sizes.taught_words, sizes.taught_dimension, seed=next(seeds), name="teacher"
            )
            self._connect_teacher(self.teacher)

    def _connect(self, target_names: tuple[str, ...]) -> None:
        self.inputs = inputs = {
            name: keras.Input(
                (None, None) if name in ("characters", "cuts", "text") else (None,),
                dtype="float32" if name == "log_expected" else "int32",
                name=name,
            )
            for name in (*SENTENCE_INPUTS, "text", *target_names)
        }
        characters, given_cuts, *structure = (inputs[name] for name in SENTENCE_INPUTS)

        spelling, letters, character_outputs = self.spell(characters)
        logits, forward, backward = (spelling[name] for name in ("logits", "forward", "backward"))
        running = self.forward(self.embed(MergePacks()(inputs["text"])))[0]
        self._text = text = NextCharacterLoss()([self.next_character(running), inputs["text"]])

        # Stems, then sentences: [packs, sentences, dimension].
        stems, stem_mask, cuts = self.split(
            [logits, forward, backward, MergePacks()(given_cuts)], mask=letters
        )
        self._sentences = self.tree([stems, stem_mask, cuts, letters, *structure])
        self._spelling = spelling | {
            "cuts": self.split([logits, forward, backward], mask=letters)[2]
        }
        self._triples = self.softmax([self._sentences, *(inputs[name] for name in target_names)])

        self.outputs = {
            "neighbor_loss": ops.sum(self._triples[0], axis=1),
            "neighbor_count": ops.sum(self._triples[1], axis=1),
            **character_outputs,
            "text_loss": text[0],
            "text_count": text[1],
        }

    def _connect_teacher(self, teacher: TeacherLoss) -> None:
        taught = self.inputs["taught"] = keras.Input((None, None), dtype="int32", name="taught")
        rows = self.inputs["taught_rows"] = keras.Input((None,), dtype="int32", name="taught_rows")
        embedded = self.embed(MergePacks()(taught))
        forward, backward = self.forward(embedded)[0], ops.flip(self.backward(embedded)[0], axis=1)
        total, count = teacher([forward, backward, taught, rows])
        self.outputs |= {"teacher_loss": total, "teacher_count": count}

    def variables(self) -> dict[str, keras.Variable]:
        """Every weight, as "layer/weight"."""
        characters = self.embedding, self.forward, self.backward
        heads = self.next_character, self.previous_character
        layers = filter(None, (*characters, *heads, self.tree, self.softmax, self.teacher))
        return {f"{layer.name}/{one.name}": one for layer in layers for one in layer.weights}

    def _part(self, names: Any, outputs: Any) -> keras.Model:
        return part({name: self.inputs[name] for name in names}, outputs)

    @cached_property
    def word_reader(self) -> keras.Model:
        """From `characters` to both directions' states and logits, and the entropy rule's cuts."""
        return self._part(["characters"], self._spelling)

    @cached_property
    def sentence_reader(self) -> keras.Model:
        return self._part(SENTENCE_INPUTS, self._sentences)

    @cached_property
    def triple_scorer(self) -> keras.Model:
        """From a batch without `text` or `taught` to each triple's neighbour loss and weight."""
        unread = "text", "taught", "taught_rows"
        return self._part([name for name in self.inputs if name not in unread], self._triples)

    @cached_property
    def text_scorer(self) -> keras.Model:
        """From `text` to each pack's summed loss and number of predictions."""
        return self._part(["text"], self._text)

    @cached_property
    def text_reader(self) -> keras.Model:
        """From `[ids, hidden, cell]` to the next-character logits and the new states."""
        ids = keras.Input((1,), dtype="int32")
        states = [keras.Input((self.forward.units,)) for _ in range(2)]
        _, hidden, cell = self.forward(self.embed(ids), initial_state=states)
        return part([ids, *states], [self.next_character(hidden), hidden, cell])
