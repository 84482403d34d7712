"""The GloVe model."""

from collections.abc import Mapping
from typing import Any, Self

import keras
import numpy as np

from cmw_keras import backend
from cmw_keras.corpus import Corpus, Vocabulary
from cmw_keras.corpus.cooccurrence import Counts, count_by_distance
from cmw_keras.layers.precision import full_precision
from cmw_keras.layers.table import Table
from cmw_keras.models.archive import Assets
from cmw_keras.models.base import CorpusModel
from cmw_keras.models.glove.batches import Tiles, cut_tiles
from cmw_keras.models.glove.graph import TileLoss
from cmw_keras.models.glove.settings import GloVeSettings
from cmw_keras.training import optimizers
from cmw_keras.training.replicas import Split

TABLES = ("word_vectors", "word_biases", "context_vectors", "context_biases")
SGD_LOAD = 4.0  # the most weight in a tile that a word can take a full step on


@keras.saving.register_keras_serializable(package="cmw_keras")
class GloVe(CorpusModel):
    """Fits `w_i . w~_j + b_i + b~_j` to the logarithm of each co-occurrence count.

    Example:
        model = ck.create_model("glove", corpus)
        model.fit(corpus, epochs=15)
        model.word_vectors().matrix  # [words, 300]
    """

    settings_class = GloVeSettings

    @full_precision()
    def __init__(
        self, settings: GloVeSettings, sizes: Mapping[str, int], *, name: str | None = None
    ) -> None:
        limit = 0.5 / settings.dimension
        seeds = np.random.default_rng(settings.seed).integers(2**31 - 1, size=len(TABLES)).tolist()
        tables = [
            Table(
                sizes["word"],
                settings.dimension if table.endswith("vectors") else 1,
                initializer=keras.initializers.RandomUniform(-limit, limit, seed),
                name=table,
            )
            for table, seed in zip(TABLES, seeds, strict=True)
        ]

        height, _ = settings.tile_shape(sizes["word"])
        rows = keras.Input((height,), dtype="int32", name="rows")
        columns = keras.Input((None,), dtype="int32", name="columns")
        counts = keras.Input((height, None), name="counts")
        loss, cells = TileLoss(settings.x_max, settings.alpha, name="tile_loss")(
            rows, columns, counts, [t(rows) for t in tables], [t(columns) for t in tables]
        )
        super().__init__(
            inputs={"rows": rows, "columns": columns, "counts": counts},
            outputs={"cooccurrence_loss": loss, "cooccurrence_count": cells},
            settings=settings,
            sizes=sizes,
            part_weights={"cooccurrence": 1.0},
            summed=True,
            minibatches_per_step=settings.tiles_per_step or 1,
            name=name,
        )
        self._cache = _Cache()

    @classmethod
    def from_corpus(
        cls, corpus: Corpus, settings: GloVeSettings, *, name: str | None = None
    ) -> Self:
        vocabulary = Vocabulary.from_corpus(corpus, min_count=settings.min_count)
        if backend.has_accelerator():
            settings = settings.for_accelerator(len(vocabulary))
        model = cls(settings, {"word": len(vocabulary)}, name=name)
        model.assets = Assets(vocabulary, corpus.text_settings)
        return model

    def split_of(self, name: str) -> Split:
        return {"rows": Split(None), "columns": Split(1), "counts": Split(2, 0)}[name]

    def make_optimizer(self, **options: Any) -> keras.optimizers.Optimizer:
        if self.settings.optimizer == "adagrad":
            # Either way the sums of squares start at 1e-3, which tempers a rare word's first steps.
            options = ({"rowwise": True} if self.settings.rowwise else {"epsilon": 1e-3}) | options
        return super().make_optimizer(**options)

    def make_batches(
        self, corpus: Corpus, validation_split: float, *, training: bool
    ) -> tuple[Tiles, Tiles | None]:
        tiles, held_out = self._cache.tiles(corpus, self.assets, self.settings, validation_split)
        if training:
            # The other optimizers shorten a frequent word's step by themselves.
            plain = isinstance(self.optimizer, optimizers.SGD | keras.optimizers.SGD)
            loads = tiles.loads * (self.settings.tiles_per_step or 1)
            for name in TABLES:
                self.get_layer(name).set_gradient_scales(plain * loads / SGD_LOAD)
        return tiles, held_out


class _Cache:
    """The counts and tiles of the last two corpora: one to train on and one to validate on."""

    def __init__(self) -> None:
        self._entries: dict[str, tuple[Counts, dict[float, tuple[Tiles, Tiles | None]]]] = {}

    def tiles(
        self, corpus: Corpus, assets: Assets, settings: GloVeSettings, split: float
    ) -> tuple[Tiles, Tiles | None]:
        entry = self._entries.pop(corpus.fingerprint, None)
        options = assets.vocabulary, settings.window, assets.text_settings.lowercase
        counts, cuts = entry or (count_by_distance(corpus, *options), {})
        self._entries = dict(
            [*list(self._entries.items())[-1:], (corpus.fingerprint, (counts, cuts))]
        )
        if split not in cuts:
            cuts[split] = cut_tiles(counts, settings, corpus.num_tokens, split)
        return cuts[split]
