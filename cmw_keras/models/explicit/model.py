"""The explicit model."""

from collections.abc import Sequence
from typing import Any, NoReturn, Self

import keras
from scipy import sparse

from cmw_keras.corpus import Corpus, Vocabulary
from cmw_keras.corpus.cooccurrence import count_by_position
from cmw_keras.corpus.given import Texts
from cmw_keras.embeddings.export import Export
from cmw_keras.errors import InputError, check_count
from cmw_keras.files import PathLike
from cmw_keras.models import exporting
from cmw_keras.models.assets import Assets, Sizes
from cmw_keras.models.base import CorpusModel, empty_graph
from cmw_keras.models.explicit import export
from cmw_keras.models.explicit.batches import ppmi
from cmw_keras.models.explicit.settings import ExplicitSettings
from cmw_keras.models.losses import PartLosses
from cmw_keras.training.checkpoint import Checkpoint, flattened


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
        self, settings: ExplicitSettings, sizes: Sizes, *, name: str | None = None
    ) -> None:
        super().__init__(empty_graph(), settings, sizes, PartLosses({}), name=name)
        self._matrix: sparse.csr_array | None = None

    @classmethod
    def from_corpus(
        cls, corpus: Corpus, settings: ExplicitSettings, *, name: str | None = None
    ) -> Self:
        vocabulary = Vocabulary.from_corpus(corpus, min_count=settings.min_count)
        model = cls(settings, Sizes(word=len(vocabulary)), name=name)
        model.assets = Assets(vocabulary, corpus.text_settings)
        return model

    @property
    def recommended_epochs(self) -> int:
        """One, which counts the corpus."""
        return 1

    def fit(
        self,
        x: Texts,
        *,
        epochs: int | None = None,
        verbose: int | str = "auto",
        callbacks: Sequence[keras.callbacks.Callback] | None = None,
        initial_epoch: int = 0,
        **unsupported: Any,
    ) -> keras.callbacks.History:
        """Counts a corpus, in place of any earlier one. This is one epoch, whatever `epochs` is.

        There is no loss. The `History` has `cells`, the number of values that are not zero.
        """
        corpus, epochs = self.read(x, "x"), 1 if epochs is None else epochs
        check_count("epochs", epochs)
        check_count("initial_epoch", initial_epoch)
        for name, value in unsupported.items():
            if value:
                _refuse(f"fit does not take `{name}`")
        self.check_coverage(corpus)
        callbacks = [one for one in flattened(callbacks) if not isinstance(one, Checkpoint)]
        listeners = keras.callbacks.CallbackList(
            callbacks, add_history=True, model=self, verbose=0, epochs=1, steps=1
        )
        logs: dict[str, float] = {}
        listeners.on_train_begin()
        if initial_epoch < epochs:
            listeners.on_epoch_begin(initial_epoch)
            options = self.vocabulary, self.settings.window, self.assets.text_settings.lowercase
            self._matrix = ppmi(count_by_position(corpus, *options))
            self.assets.epochs_trained = 1
            logs["cells"] = self._matrix.nnz
            listeners.on_epoch_end(initial_epoch, logs)
        listeners.on_train_end(logs)
        return self.history

    def evaluate(self, x: Any = None, **kwargs: Any) -> NoReturn:
        _refuse("it has no loss. Score model.word_vectors() with ck.evaluate")

    def draft_export(self) -> Export | None:
        return None if self._matrix is None else export.draft(self.name, self.assets, self._matrix)

    def result(self) -> exporting.Result:
        if self._matrix is None:
            raise InputError("Nothing is counted yet. Call model.fit(corpus) first.")
        return super().result()

    def save_weights(self, *_: Any, **__: Any) -> NoReturn:
        _refuse("it has no weights. Use model.save and ck.load_model")

    load_weights = save_weights

    def for_inference(self, documents: bool) -> Self:
        return self  # It has nothing else.

    def load_export(self, folder: PathLike, content: dict[str, Any]) -> None:
        self._matrix = exporting.read_export(folder, content).tables["words"]


def _refuse(what: str) -> NoReturn:
    raise InputError(f"This model is counted, not trained, so {what}.")
