"""The two stages that come before joint training, as part of one `fit`."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import keras
from keras import ops

from cmw_keras import backend
from cmw_keras.corpus import Corpus
from cmw_keras.display import Bar, note
from cmw_keras.models.cmw_joint.speller import SpellingStage
from cmw_keras.training.checkpoint import Checkpoint

SPELLING = "spelling"  # the stage that has a checkpoint of its own


class Stages(keras.callbacks.Callback):
    """Trains the speller and finds the stems, where the model still lacks them.

    Attributes:
        facts: For each stage that ran, its `seconds` and what it found.
    """

    def __init__(self, corpus: Corpus, verbose: int | str, checkpoint: Checkpoint | None) -> None:
        super().__init__()
        self.facts: dict[str, dict[str, Any]] = {}
        self._corpus, self._checkpoint = corpus, checkpoint
        self._verbose = verbose if backend.is_writer() else 0

    def on_train_begin(self, logs: Any = None) -> None:
        self.facts = self.model.assets.during_fit.setdefault("stages", {})
        own = self._checkpoint.for_stage(SPELLING) if self._checkpoint else None
        if not self.model.can_spell:
            with self._stage(SPELLING) as facts:
                facts["character_loss"] = self._learn_spelling([own] if own else [])
        if own and backend.is_writer():
            own.path.unlink(missing_ok=True)
        if self.model.split_words < len(self.model.vocabulary):
            with self._stage("stems") as facts:
                facts |= self._find_stems()
        self._start = time.monotonic()

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        logs["character_loss"] = float(ops.convert_to_numpy(self.model.character_loss))

    def on_train_end(self, logs: Any = None) -> None:
        self.facts["vectors"] = {"seconds": time.monotonic() - self._start}

    @contextmanager
    def _stage(self, name: str) -> Iterator[dict[str, Any]]:
        start, facts = time.monotonic(), dict[str, Any]()
        yield facts
        self.facts[name] = facts | {"seconds": time.monotonic() - start}
        if self._checkpoint:
            self._checkpoint.save()

    def _learn_spelling(self, callbacks: list[Checkpoint]) -> list[float]:
        model = self.model
        model.speller.trainable = True
        try:
            with backend.scope_of(model):
                stage = SpellingStage(model.speller, model.settings, model.assets)
            epochs = model.settings.spelling_epochs
            history = stage.fit(
                self._corpus, epochs=epochs, verbose=self._verbose, callbacks=callbacks
            )
        finally:
            model.speller.trainable = False
        losses = history.history["character_loss"]
        model.character_loss.assign(losses[-1])
        model.spelling = None
        return losses

    def _find_stems(self) -> dict[str, int]:
        model, stems = self.model, []
        words = model.vocabulary.words[model.split_words :]
        with Bar(drawn=self._verbose in ("auto", 1)) as bar:
            for done, own in enumerate(model.read().stems(words)):
                stems.append(own)
                if self._verbose:
                    bar.update(done / len(words), f"Stems ({done / len(words):.0%})")
        model.assign_stems(stems)
        facts = {"words": len(words), "pieces": len(model.pieces)}
        if self._verbose:
            note("Stems - {words:,} words - {pieces:,} shared pieces".format(**facts))
        return facts
