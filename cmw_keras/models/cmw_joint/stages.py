"""What `cmw_joint` adds to `fit`: two stages before the epochs, and weight decay between them."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import keras
import numpy as np
from keras import ops

from cmw_keras import backend
from cmw_keras.corpus import Corpus
from cmw_keras.display import Bar
from cmw_keras.kernels.memory import aligned_zeros
from cmw_keras.layers.piece_table import PieceTable
from cmw_keras.layers.precision import full_precision
from cmw_keras.layers.table import Table
from cmw_keras.models.assets import Assets, FamilyAssets, Sizes
from cmw_keras.models.base import CorpusModel
from cmw_keras.models.cmw.alphabet import PADDING, Alphabet
from cmw_keras.models.cmw_joint.batches import WordBatches
from cmw_keras.models.cmw_joint.graph import part_of
from cmw_keras.models.cmw_joint.kernel import SpellingKernelTrainer
from cmw_keras.models.cmw_joint.settings import CMWJointSettings
from cmw_keras.models.joint.kernel import JointKernelTrainer
from cmw_keras.models.losses import PartLosses
from cmw_keras.training.execution import Execution
from cmw_keras.training.loop import Trainer
from cmw_keras.training.paths import OPTIMIZER_OPTIONS, why_no_kernel
from cmw_keras.training.replicas import Split
from cmw_keras.training.state import TrainingState

SPELLING = "spelling"  # the stage that has a checkpoint of its own
LEARNING_RATE = 0.02


class SpellingStage(CorpusModel):
    """Trains a character model's own layers on a model's vocabulary, each word once an epoch."""

    epoch_name = "Spelling"

    @full_precision()
    def __init__(
        self, network: keras.Model, settings: CMWJointSettings, assets: Assets, execution: Execution
    ) -> None:
        part = part_of(network, "character_loss", "character_count")
        graph, losses = (part.input, part.output), PartLosses({"character": 1.0})
        settings = settings.override({"falling_rate": True})
        super().__init__(graph, settings, Sizes(), losses, minibatches_per_step=1)
        self.assets = Assets(
            assets.vocabulary, assets.text_settings, FamilyAssets(alphabet=assets.extra.alphabet)
        )
        self.compile(keras.optimizers.Adam(LEARNING_RATE, global_clipnorm=5.0))
        self.execution = replace(execution, fused=execution.fused and "auto")

    def why_no_kernel(self) -> str | None:
        return why_no_kernel(self, self.trainable_weights, options=OPTIMIZER_OPTIONS)

    def kernel_trainer(self, batches: WordBatches, state: TrainingState) -> Trainer:
        return SpellingKernelTrainer(self, batches)

    def split_of(self, name: str) -> Split:
        return Split(1, PADDING)

    def make_batches(self, corpus: Corpus, validation_split: float, *, training: bool) -> Any:
        alphabet = Alphabet(self.assets.extra.alphabet)
        return WordBatches(self.vocabulary.words, alphabet, self.settings.seed), None

    def check_coverage(self, corpus: Corpus) -> None:
        """It reads no text."""


def stems_with_progress(
    stems: Iterator[list[str]], count: int, verbose: int | str
) -> Iterator[Sequence[str]]:
    with Bar(drawn=verbose in ("auto", 1)) as bar:
        for done, found in enumerate(stems):
            yield found
            if verbose:
                bar.update(done / count, f"Stems ({done / count:.0%})")


class WeightDecay(keras.callbacks.Callback):
    """Shrinks the word tables between epochs, so that the graph and the kernel share it.

    Common words soon grow back, and rare words keep only what their contexts agree on. A word's
    own row shrinks twice as fast as the others, which moves what words share into their subwords.
    """

    def __init__(
        self,
        words: PieceTable,
        outputs: Table,
        strength: float,
        state: TrainingState,
        trainer: Trainer,
    ) -> None:
        super().__init__()
        self._powers = (words, 2), (words.pieces, 1), (outputs, 1)
        self._strength, self._state = strength, state
        self._scale = trainer.scale if isinstance(trainer, JointKernelTrainer) else _scale

    def on_train_batch_begin(self, batch: int, logs: Any = None) -> None:
        # Here the last epoch's weights have been scored and saved, and a resumed epoch is past it.
        epoch, epochs = self._state.epoch, self._state.epochs
        if batch or not epoch or not ops.convert_to_numpy(self.model.optimizer.learning_rate):
            return
        # The shares add up to 1 over the run, and follow the learning rate.
        share = (2 * (epochs - epoch) / epochs if self._state.decay else 1) / (epochs - 1)
        factor = math.exp(-self._strength * share)
        for table, power in self._powers:
            if table.embeddings.trainable:
                self._scale(table.embeddings, factor**power)


def _scale(weight: keras.Variable, factor: float) -> None:
    if backend.has_accelerator():
        weight.assign(weight * factor)
    else:  # On a CPU the backend's allocator would keep the memory of its copy.
        scaled = np.multiply(backend.view(weight), factor, out=aligned_zeros(*weight.shape))
        backend.adopt(weight, scaled)
