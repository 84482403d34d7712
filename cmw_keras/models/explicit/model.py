"""The explicit model."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NoReturn, Self

import keras
from scipy import sparse

from cmw_keras.corpus import Corpus, Vocabulary
from cmw_keras.corpus.cooccurrence import count_by_position
from cmw_keras.embeddings.composition import Table
from cmw_keras.encoder.families import PPMI_FILE
from cmw_keras.encoder.model_file import read_sparse
from cmw_keras.errors import InputError
from cmw_keras.files import PathLike
from cmw_keras.models.archive import Assets
from cmw_keras.models.base import CorpusModel, check_corpus
from cmw_keras.models.explicit.ppmi import ppmi
from cmw_keras.models.explicit.settings import ExplicitSettings
from cmw_keras.training.execution import check_counts


@keras.saving.register_keras_serializable(package="cmw_keras")
class ExplicitModel(CorpusModel):
    """Each word's vector is its PPMI with every word at every offset in the window.

    Keras has no sparse weights, so the matrix is saved as an asset and the graph is empty.

    Example:
        model = ck.create_model("levy_explicit", corpus)
        model.fit(corpus)
        model.word_vectors().matrix  # scipy.sparse.csr_array, [words, 4 * words]
    """

    settings_class = ExplicitSettings

    def __init__(
        self, settings: ExplicitSettings, sizes: Mapping[str, int], *, name: str | None = None
    ) -> None:
        words = keras.Input((), dtype="int32", name="words")
        super().__init__(
            inputs={"words": words},
            outputs={"words": keras.layers.Identity(name="identity")(words)},
            settings=settings,
            sizes=sizes,
            part_weights={},
            name=name,
        )
        self._matrix: sparse.csr_array | None = None

    @classmethod
    def from_corpus(
        cls, corpus: Corpus, settings: ExplicitSettings, *, name: str | None = None
    ) -> Self:
        vocabulary = Vocabulary.from_corpus(corpus, min_count=settings.min_count)
        model = cls(settings, {"word": len(vocabulary)}, name=name)
        model.assets = Assets(vocabulary, corpus.text_settings)
        return model

    def fit(
        self,
        x: Corpus,
        *,
        epochs: int = 1,
        verbose: int | str = "auto",
        callbacks: Sequence[keras.callbacks.Callback] | None = None,
        initial_epoch: int = 0,
        **unsupported: Any,
    ) -> keras.callbacks.History:
        """Counts a corpus, in place of any earlier one. This is one epoch, whatever `epochs` is.

        There is no loss. The `History` has `cells`, the number of values that are not zero.
        """
        check_corpus("fit", x)
        check_counts(0, epochs=epochs, initial_epoch=initial_epoch)
        for name, value in unsupported.items():
            if value:
                _refuse(f"fit does not take `{name}`")
        listeners = keras.callbacks.CallbackList(
            callbacks, add_history=True, model=self, verbose=0, epochs=1, steps=1
        )
        logs: dict[str, float] = {}
        listeners.on_train_begin()
        if initial_epoch < epochs:
            listeners.on_epoch_begin(initial_epoch)
            options = self.vocabulary, self.settings.window, self.assets.text_settings.lowercase
            self._matrix = ppmi(count_by_position(self.in_own_words(x), *options))
            self._snapshot = None
            self.assets.epochs_trained = 1
            logs["cells"] = self._matrix.nnz
            listeners.on_epoch_end(initial_epoch, logs)
        listeners.on_train_end(logs)
        return self.history

    def evaluate(self, x: Any = None, **kwargs: Any) -> NoReturn:
        _refuse("it has no loss. Score model.word_vectors() with ck.evaluate")

    def encoder_weight(self, layer: str, number: int, read: list[keras.Variable]) -> Table:
        if self._matrix is None:
            raise InputError("Nothing is counted yet. Call model.fit(corpus) first.")
        return self._matrix  # which `fit` replaces, and never changes

    def for_inference(self) -> Self:
        return self  # It has nothing else.

    def save_assets(self, folder: PathLike) -> None:
        super().save_assets(folder)
        if self._matrix is not None:
            sparse.save_npz(Path(folder, PPMI_FILE), self._matrix, compressed=False)

    def load_assets(self, folder: PathLike) -> None:
        super().load_assets(folder)
        if self.assets.epochs_trained:
            self._matrix = read_sparse(Path(folder, PPMI_FILE))


def _refuse(what: str) -> NoReturn:
    raise InputError(f"This model is counted, not trained, so {what}.")
