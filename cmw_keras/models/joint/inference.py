"""Vectors for new text: the same training, with all but the text's own unit vectors frozen."""

import dataclasses
import warnings
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import TYPE_CHECKING, Any

import numpy as np
from keras import ops

from cmw_keras.corpus import Passage
from cmw_keras.errors import InputError
from cmw_keras.models.joint.packs import Packer, spread
from cmw_keras.models.joint.starts import tfidf_runs
from cmw_keras.models.joint.unit_store import placed
from cmw_keras.text.pipeline import checked_tokens
from cmw_keras.training.feed import Batch

if TYPE_CHECKING:
    from cmw_keras.models.joint.model import JointModel

Text = str | Sequence[str]  # raw, or one sentence's tokens

# Each unit table starts with this many trained rows, frozen, from which negatives are drawn.
NOISE_ROWS = 256
_WORD_BLOCKS = 4
_PACKS_PER_BATCH = 10


class Inference:
    """Trains one text at a time in a small copy of a model, so that texts cannot affect another.

    The copy is kept between calls, because compiling it takes seconds.
    """

    def __init__(self, model: "JointModel", copy_class: type["JointModel"]) -> None:
        self._model, self._copy_class = model, copy_class
        self._copy: Any = None

    def __call__(self, texts: Iterable[Text], level: str, epochs: int, seed: int) -> np.ndarray:
        model, settings = self._model, self._model.settings
        if isinstance(texts, str):
            raise InputError(f"Expected a list of texts, such as [{texts[:40]!r}], not one str.")
        if epochs < 1:
            raise InputError(f"`epochs` must be at least 1. Received: {epochs}.")
        passages = [self._read(text, level) for text in texts]
        vectors = np.zeros((len(passages), settings.dimension), np.float32)
        starts = self._refresh(max((p.span.stop for p in passages), default=0))
        packer = Packer(
            settings,
            model.contexts(),
            model.make_targets(),
            np.arange(len(model.vocabulary), dtype=np.int32),
            slots={name: -(-settings.length(name) // 4) for name in settings.levels},
            noise_rows=dict.fromkeys(settings.levels, NOISE_ROWS),
        )
        if settings.tfidf_start:
            words, idf = ops.convert_to_numpy(model.start_words), model.outline.idf()
        for row, passage in enumerate(passages):
            if not len(passage.tokens):
                warnings.warn(f"Text {row} has no known word, so its vector is 0.", stacklevel=3)
                continue
            for key, start in starts.items():
                name, kind = key.split(".")
                if settings.tfidf_start and kind == "table":
                    runs = tfidf_runs([passage], name, packer.word_ids, idf, words)
                    start = placed(runs, start.copy())
                self._copy.units.tables()[key].embeddings.assign(start)
            self._train(self._packs(packer, passage, epochs, seed))
            vectors[row] = self._copy.matrix(level)[NOISE_ROWS]
        return vectors

    def _read(self, text: Text, level: str) -> Passage:
        """The text's known words, as one unit of the level. Its rows follow the frozen ones."""
        text_settings = self._model.assets.text_settings
        if isinstance(text, str):
            paragraphs = text_settings.split(text)
        else:
            tokens = checked_tokens(text, "A text that is not a str")
            paragraphs = [[list(map(text_settings.normalize, tokens))]]
        if level != "document":
            paragraphs = [list(chain.from_iterable(paragraphs))]
        if level == "sentence":
            paragraphs = [[list(chain.from_iterable(paragraphs[0]))]]
        sentences = [self._model.vocabulary.ids(s) for s in chain.from_iterable(paragraphs)]
        sentences = [ids[ids >= 0] for ids in sentences]
        sizes = [len(paragraph) for paragraph in paragraphs]
        return Passage(
            tokens=np.concatenate([np.empty(0, np.int32), *sentences]),
            heads=None,
            offsets=np.cumsum([0, *map(len, sentences)]),
            paragraphs=NOISE_ROWS + np.repeat(np.arange(len(sizes)), sizes),
            documents=np.full(len(sentences), NOISE_ROWS),
            span=range(NOISE_ROWS, NOISE_ROWS + len(sentences)),
        )

    def _refresh(self, rows: int) -> dict[str, np.ndarray]:
        """Brings the copy up to date. Returns the start value of each of its unit tables."""
        model = self._model
        if self._copy is None or self._copy.sizes[model.settings.unit_levels[0]] < rows:
            self._copy = self._make_copy(max(2 * NOISE_ROWS, 2 * rows))
        for layer in self._copy.layers:
            # In skip-gram a unit makes its own predictions, whatever the words' inputs are.
            unused = layer.name == "word_table" and model.settings.context == "skipgram"
            if layer.weights and not (unused or layer.trainable):
                layer.set_weights(model.get_layer(layer.name).get_weights())
        starts = {}
        for key, table in self._copy.units.tables().items():
            noise = np.linspace(0, model.sizes[key.split(".")[0]] - 1, NOISE_ROWS, dtype=int)
            starts[key] = np.zeros(table.embeddings.shape, np.float32)
            starts[key][:NOISE_ROWS] = model.units.read(key, noise)
            table.step_scales.assign(np.arange(table.rows)[:, None] >= NOISE_ROWS)
        return starts

    def _make_copy(self, rows: int) -> "JointModel":
        model = self._model
        settings = dataclasses.replace(model.settings, dropout=0.0)
        if settings.optimizer != "sgd":
            settings = dataclasses.replace(settings, optimizer="sgd", learning_rate=None)
        sizes = {name: size for name, size in model.sizes.items() if not name.endswith("_slots")}
        copy = self._copy_class(settings, sizes | dict.fromkeys(settings.unit_levels, rows))
        for layer in copy.layers:
            if layer.name.startswith("word_") or layer.name.endswith("_context"):
                layer.trainable = False
        copy.compile()
        return copy

    def _packs(
        self, packer: Packer, passage: Passage, epochs: int, seed: int
    ) -> Iterator[tuple[Batch, np.float32]]:
        """Each pack, with its factor on the learning rate."""
        random = np.random.default_rng(seed)
        widths = dict.fromkeys(self._model.settings.levels, 1) | {"word": _WORD_BLOCKS}
        for epoch in range(epochs):
            cut = packer.cut([passage], random)
            packs = max(1, *(-(-len(cut[level]) // width) for level, width in widths.items()))
            numbers = {
                level: spread(random.permutation(len(cut[level])), packs, width)
                for level, width in widths.items()
            }
            arrays = packer.pack(cut, numbers, random)
            for pack in range(packs):
                factor = np.float32(1 - (epoch + pack / packs) / epochs)
                yield {name: array[pack] for name, array in arrays.items()}, factor

    def _train(self, packs: Iterator[tuple[Batch, np.float32]]) -> None:
        while batch := list(islice(packs, _PACKS_PER_BATCH)):
            # A short batch is filled with steps at rate 0, so that one compilation serves all.
            batch += [(batch[0][0], np.float32(0))] * (_PACKS_PER_BATCH - len(batch))
            inputs = {name: np.stack([pack[name] for pack, _ in batch]) for name in batch[0][0]}
            self._copy.train_on_batch(inputs, np.array([factor for _, factor in batch]))
