"""The GloVe model."""

from typing import Any, Self

import keras

from cmw_keras import backend
from cmw_keras.corpus import Corpus, Vocabulary
from cmw_keras.embeddings.export import Export
from cmw_keras.layers.precision import full_precision
from cmw_keras.models.assets import Assets, Sizes
from cmw_keras.models.base import CompactModel, CorpusModel
from cmw_keras.models.glove import export
from cmw_keras.models.glove.batches import TileCache, Tiles
from cmw_keras.models.glove.graph import TABLES, build_graph
from cmw_keras.models.glove.settings import GloVeSettings
from cmw_keras.models.losses import PartLosses
from cmw_keras.training import optimizers
from cmw_keras.training.replicas import Split

SGD_LOAD = 4.0  # the most weight in a tile that a word can take a full step on


@keras.saving.register_keras_serializable(package="cmw_keras")
class GloVe(CorpusModel):
    """Fits `w_i . w~_j + b_i + b~_j` to the logarithm of each co-occurrence count.

    Example:
        model = ck.create_model("glove", corpus)
        model.fit(corpus)
        model.word_vectors().matrix  # [words, 300]
    """

    settings_class = GloVeSettings

    @full_precision()
    def __init__(self, settings: GloVeSettings, sizes: Sizes, *, name: str | None = None) -> None:
        graph, tiles = build_graph(settings, sizes.word), settings.tiles_per_step or 1
        losses = PartLosses({"cooccurrence": 1.0}, summed=True)
        super().__init__(graph, settings, sizes, losses, minibatches_per_step=tiles, name=name)
        self._cache = TileCache()

    @classmethod
    def from_corpus(
        cls, corpus: Corpus, settings: GloVeSettings, *, name: str | None = None
    ) -> Self:
        vocabulary = Vocabulary.from_corpus(corpus, min_count=settings.min_count)
        if backend.has_accelerator():
            settings = settings.for_accelerator(len(vocabulary))
        model = cls(settings, Sizes(word=len(vocabulary)), name=name)
        model.assets = Assets(vocabulary, corpus.text_settings)
        return model

    def draft_export(self) -> Export:
        tables = map(self.get_layer, ("word_vectors", "context_vectors"))
        return export.draft(self.name, self.assets, *tables)

    def for_inference(self, documents: bool) -> CompactModel:
        return CompactModel.of(self, self.result().export)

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
                self.get_layer(name).set_gradient_scales(loads / SGD_LOAD if plain else 0 * loads)
        return tiles, held_out
