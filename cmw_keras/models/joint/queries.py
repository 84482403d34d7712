"""What a joint model answers: the vectors of its words and units, and of new text."""

from collections.abc import Iterable

import numpy as np
from keras import ops

from cmw_keras.errors import InputError
from cmw_keras.layers.table import Table
from cmw_keras.models.base import CorpusModel
from cmw_keras.models.joint.documents.inference import Text
from cmw_keras.models.joint.documents.outline import Outline
from cmw_keras.models.joint.documents.store import UnitStore
from cmw_keras.models.joint.documents.unit_vectors import UnitVectors
from cmw_keras.training.execution import check_counts
from cmw_keras.vectors import WordVectors


class JointQueries(CorpusModel):
    """The reading half of `JointModel`."""

    units: UnitStore

    def set_word_vectors(self, vectors: WordVectors | np.ndarray) -> None:
        """Starts from given vectors: a row for every word, or those that `vectors` knows."""
        matrix = self.matrix("word")
        if isinstance(vectors, WordVectors):
            rows = [row for row, word in enumerate(self.vocabulary) if word in vectors]
            given = vectors.embed(self.vocabulary.words[row] for row in rows)
        else:
            rows, given = list(range(len(matrix))), np.asarray(vectors)
        if not rows or given.shape != (len(rows), self.settings.dimension):
            raise InputError(
                f"Expected vectors of {self.settings.dimension} dimensions for the model's "
                f"{len(matrix):,} words. Received the shape {given.shape}."
            )
        matrix[rows] = given
        padding = [(0, 0), (0, self.table("word").dimension - self.settings.dimension)]
        self.table("word").embeddings.assign(np.pad(matrix, padding))

    def unit_vectors(self, level: str | None = None) -> UnitVectors:
        """The vector of each "document", "paragraph" or "sentence"; by default, the highest."""
        level = self._trained_level(level)
        return UnitVectors(self.outline.labels(level), self.matrix(level))

    def infer_documents(
        self, texts: Iterable[Text], level: str | None = None, *, epochs: int = 20, seed: int = 0
    ) -> np.ndarray:
        """A vector for each new text, `[texts, dimension]`. The model is left as it was.

        A text's vector is repeatable, and does not depend on the other texts.

        Args:
            texts: Each is raw text, or a list of tokens, which is taken as one sentence.
            level: What each text is: a "document", "paragraph" or "sentence". By default, the
                model's highest level.
        """
        check_counts(1, epochs=epochs)
        return self._infer(texts, self._trained_level(level), epochs, seed)

    def _infer(self, texts: Iterable[Text], level: str, epochs: int, seed: int) -> np.ndarray:
        raise NotImplementedError

    def nearest_documents(
        self, text: Text, level: str | None = None, *, topn: int = 10
    ) -> list[tuple[str, float]]:
        """The labels and cosines of the trained units nearest to a new text."""
        [vector] = self.infer_documents([text], level)
        return self.unit_vectors(level).most_similar(vector, topn=topn) if vector.any() else []

    def table(self, level: str) -> Table:
        return self.get_layer(f"{level}_table")

    def matrix(self, level: str, rows: slice = slice(None)) -> np.ndarray:
        """A copy of a level's vectors, or of some, where all would not fit in memory."""
        return self.stored(level, rows)[:, : self.settings.dimension].copy()

    def stored(self, level: str, rows: slice = slice(None)) -> np.ndarray:
        if level in self.unit_slots:
            return self.units.read(f"{level}.table", rows)
        return ops.convert_to_numpy(self.table(level).embeddings)[rows]

    @property
    def unit_slots(self) -> dict[str, int]:
        """The rows of each unit table, if those hold only a shard. Otherwise empty."""
        names = {level: f"{level}_slots" for level in self.settings.unit_levels}
        return {level: self.sizes[name] for level, name in names.items() if name in self.sizes}

    @property
    def outline(self) -> Outline:
        return Outline(**self.assets.extra.outline)

    @property
    def units_started(self) -> bool:
        return bool(self.settings.unit_levels and ops.convert_to_numpy(self.started))

    def _trained_level(self, level: str | None) -> str:
        levels = self.settings.unit_levels
        level = level or (levels[-1] if levels else "document")
        if level not in levels:
            raise InputError(
                f"This model has no {level!r} vectors; above words it has "
                f"{', '.join(levels) or 'none'}. The joint presets have all three levels."
            )
        if not self.units_started:
            raise InputError(
                f"The {level} vectors are not trained yet. Fit the model on its own corpus for "
                f"more than its {self.settings.warmup_epochs} warm-up epochs."
            )
        return level
