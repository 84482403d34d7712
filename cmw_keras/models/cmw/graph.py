"""The layers of CMW (Figure 9 of the paper), and the graphs that share them."""

from functools import cached_property
from typing import Any

import keras
import numpy as np
from keras import ops
from keras.initializers import Constant, VarianceScaling

from cmw_keras.layers import EntropySplit
from cmw_keras.layers.neighbor_softmax import NeighborSoftmax
from cmw_keras.layers.part import part
from cmw_keras.layers.stem_tree import PackedGraft, StemTree
from cmw_keras.layers.teacher_loss import TeacherLoss
from cmw_keras.models.assets import Sizes
from cmw_keras.models.cmw.alphabet import BOUNDARY
from cmw_keras.models.cmw.characters import (
    CharacterLevel,
    CharacterLoss,
    CharacterRows,
    MergePacks,
    variables_of,
)
from cmw_keras.models.cmw.settings import CMWSettings

SENTENCE_INPUTS = ("characters", "cuts", "spellings", "heads", "roots")
TARGET_INPUTS = ("targets", "owners")
SAMPLING_INPUTS = ("samples", "log_expected")


class Network(CharacterLevel):
    """CMW's layers, the training graph (`inputs` and `outputs`), and models of parts of it.

    A plain object, so that Keras does not save those parts a second time.

    Keras files weights and optimizer state by the layers' order, which it derives from each layer's
    distance from the outputs. For saved models to load, that order must stay that of `variables`.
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
        self.split = EntropySplit(threshold=settings.cut_threshold, name="entropy_split")
        # With this U a sentence starts as a sum of its stems, the deeper ones counting less.
        # Standardized stems partly cancel, so a small W lets many more count before tanh saturates.
        gain, decay = (0.1, 0.9) if settings.standardized else (1.0, 0.5)
        start = decay * np.eye(settings.dimension, dtype="float32")
        self.tree = StemTree(
            settings.dimension,
            by_side=settings.by_side,
            standardized=settings.standardized,
            kernel_initializer=VarianceScaling(gain**2, "fan_avg", "uniform", next(seeds)),
            recurrent_initializer=Constant(np.tile(start, (2 if settings.by_side else 1, 1))),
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

        spelling, letters, character_outputs = self.spell(inputs["characters"])
        logits, forward, backward = (spelling[name] for name in ("logits", "forward", "backward"))
        ids, boundaries, _ = CharacterRows(name="running_text")(inputs["text"])
        text_states = self.forward(self.embedding(ids), restarts=boundaries)[0]
        text_loss = CharacterLoss(name="text_loss")
        self._text = text_loss(inputs["text"], forward_logits=self.next_character(text_states))

        # Stems, then sentences: [packs, sentences, dimension].
        given_cuts = MergePacks(name="given_cuts")(inputs["cuts"])
        stems, stem_mask, cuts = self.split([logits, forward, backward, given_cuts], mask=letters)
        parents, tokens = PackedGraft(name="stem_graft")([cuts, letters, inputs["spellings"]])
        _, self._sentences = self.tree(
            [stems, parents], mask=stem_mask, sentences=[tokens, inputs["heads"], inputs["roots"]]
        )
        self._spelling = spelling | {
            "cuts": self.split([logits, forward, backward], mask=letters)[2]
        }
        targets = [inputs[name] for name in target_names]
        total, count = self.softmax([self._sentences, *targets])

        self.outputs = {
            "neighbor_loss": total,
            "neighbor_count": count,
            **character_outputs,
            "text_loss": self._text[0],
            "text_count": self._text[1],
        }

    def _connect_teacher(self, teacher: TeacherLoss) -> None:
        taught = self.inputs["taught"] = keras.Input((None, None), dtype="int32", name="taught")
        rows = self.inputs["taught_rows"] = keras.Input((None,), dtype="int32", name="taught_rows")
        ids, boundaries, _ = CharacterRows(name="taught_words")(taught)
        forward, backward = self.states(ids, boundaries)
        total, count = teacher([forward, backward, taught, rows])
        self.outputs |= {"teacher_loss": total, "teacher_count": count}

    def variables(self) -> dict[str, keras.Variable]:
        """Returns every weight, under the key "layer/weight"."""
        layers = [self.tree, self.softmax]
        if self.teacher:
            layers.append(self.teacher)
        return self.character_variables() | variables_of(layers)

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
    def text_scorer(self) -> keras.Model:
        """From `text` to each pack's summed loss and number of predictions."""
        return self._part(["text"], self._text)

    @cached_property
    def text_reader(self) -> keras.Model:
        """From `[ids, hidden, cell]` to the next-character logits and the new states."""
        ids = keras.Input((1,), dtype="int32")
        states = [keras.Input((self.forward.units,)) for _ in range(2)]
        _, hidden, cell = self.forward(
            self.embedding(ids), initial_state=states, restarts=ops.equal(ids, BOUNDARY)
        )
        return part([ids, *states], [self.next_character(hidden), hidden, cell])
