"""What a joint model answers: the vectors of its words and units, and of new text."""

import warnings
from collections.abc import Iterable
from typing import Any, ClassVar

import numpy as np
import regex
from keras import ops

from cmw_keras.corpus import Corpus
from cmw_keras.encoder import Index, TextEncoder
from cmw_keras.encoder.bags import Bags
from cmw_keras.encoder.inputs import as_text, each_text
from cmw_keras.encoder.spellings import SpellingIndex
from cmw_keras.errors import InputError
from cmw_keras.layers.table import Table
from cmw_keras.models.base import CorpusModel
from cmw_keras.models.joint.documents.inference import Text
from cmw_keras.models.joint.documents.outline import Outline
from cmw_keras.models.joint.documents.store import UnitStore
from cmw_keras.models.joint.documents.unit_vectors import UnitVectors
from cmw_keras.text.tokens import checked_tokens
from cmw_keras.training.execution import check_counts
from cmw_keras.vectors.algebra import unit_rows
from cmw_keras.vectors.word_vectors import Ranking, as_word_vectors

_WORD = regex.compile(r"\w+(?:['’]\w+)*")


class JointQueries(CorpusModel):
    """The reading half of `JointModel`."""

    units: UnitStore
    searches_by_inference: ClassVar[bool] = True

    def set_word_vectors(self, vectors: Any) -> int:
        """Starts from given vectors, and returns how many of the model's words got one.

        The vocabulary stays the corpus's. To get the other given words back after training, use
        `model.word_vectors().extended(vectors)`.

        Args:
            vectors: `WordVectors`, gensim's `KeyedVectors`, or an array with a row for each word.
        """
        matrix, words, left_out = self.matrix("word"), self.vocabulary.words, 0
        if hasattr(vectors, "__array__") or isinstance(vectors, list | tuple):
            rows, given = list(range(len(words))), np.asarray(vectors)
        else:
            vectors = as_word_vectors(vectors)
            if not (rows := [row for row, word in enumerate(words) if word in vectors]):
                raise InputError(
                    f"The vectors have none of the model's words, such as {words[:3]}. They have "
                    f"{vectors.words[:3]}. Were both lower-cased alike?"
                )
            given, left_out = vectors.embed(words[row] for row in rows), len(vectors) - len(rows)
        if given.shape != (len(rows), self.settings.dimension):
            raise InputError(
                f"Expected vectors of {self.settings.dimension} dimensions for the model's "
                f"{len(matrix):,} words. Received the shape {given.shape}."
            )
        if left_out > 0 or len(rows) < len(words):
            warnings.warn(
                f"{len(rows):,} of the model's {len(words):,} words got a vector. "
                f"{max(left_out, 0):,} given words are not in its vocabulary; to keep those after "
                "training, use model.word_vectors().extended(vectors).",
                stacklevel=2,
            )
        matrix[rows] = given
        padding = [(0, 0), (0, self.table("word").dimension - self.settings.dimension)]
        self.table("word").embeddings.assign(np.pad(matrix, padding))
        return len(rows)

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

    def nearest_documents(self, text: Text, level: str | None = None, *, topn: int = 10) -> Ranking:
        """The labels and cosines of the model's own documents, or other units, nearest to a text.

        `cmw_joint` compares its `TextEncoder`'s vectors. Other presets correct the spelling, and
        average that cosine with the one between `infer_documents` and `unit_vectors`. Paragraphs
        and sentences are ranked by the second alone.

        Args:
            text: Raw text, or a list of tokens. For several, use `nearest_documents_batch`.
        """
        if not isinstance(text, str):
            text = checked_tokens(text, "A text that is not a str")
            known = self.vocabulary.ids(self.assets.text_settings.tokens(text)) >= 0
            if any(len(token.split()) > 1 for token in text) and not known.any():
                raise InputError(
                    "A list is taken as one text's tokens, but this one holds texts. Use "
                    "nearest_documents_batch(texts)."
                )
        return self.nearest_documents_batch([text], level, topn=topn)[0]

    def nearest_documents_batch(
        self, texts: Iterable[Text], level: str | None = None, *, topn: int = 10
    ) -> list[Ranking]:
        """`nearest_documents` for each text."""
        level = self._trained_level(level)
        index = self._document_index() if level == "document" else None
        if index and not self.searches_by_inference:
            return index.search(texts, topn)
        corrected = [self._corrected(as_text(text)) for text in each_text(texts)]
        vectors, units = self.infer_documents(corrected, level), self.unit_vectors(level)
        if index:  # Unit vectors side by side have the mean of their cosines.
            encoded = index.encoder.encode_quietly(corrected)
            vectors = np.hstack([unit_rows(vectors), unit_rows(encoded)])
            units.matrix = np.hstack([unit_rows(units.matrix), index.vectors])
        found = units.most_similar_batch(vectors, topn)
        return [own if vector.any() else [] for own, vector in zip(found, vectors, strict=True)]

    def keep_bags(self, corpus: Corpus) -> None:
        """Keeps the word counts of its newest documents, unless all would outgrow `unit_memory`."""
        assets, room = self.assets, (self.settings.unit_memory or 0) * 2**20
        earlier, assets.bags = assets.bags, None
        if "document" not in self.settings.unit_levels or (assets.extra.extended and not earlier):
            return
        if not self.unit_slots or Bags.most_bytes(corpus, earlier) <= room:
            assets.bags = Bags.of(corpus, assets.text_settings, earlier)

    def _document_index(self) -> Index | None:
        if (bags := self.assets.bags) is None:
            return None

        def index(encoder: TextEncoder) -> Index:
            labels = self.outline.labels("document")
            return Index(encoder, encoder.encode_tokens(bags.chunks()), labels)

        return self._derived("documents", index)

    def _corrected(self, text: Text) -> Text:
        """With the known word that is spelled most like each unknown one, where there is one."""
        settings = self.assets.text_settings
        tokens, words = settings.tokens(text), self.vocabulary.words
        if not (unknown := [token for token in set(tokens) if token not in self.vocabulary]):
            return text
        rows = self._derived("spellings", lambda _: SpellingIndex(words)).nearest(unknown)
        found = {token: words[row] for token, row in zip(unknown, rows, strict=True) if row >= 0}
        if not isinstance(text, str):
            return [found.get(token, token) for token in tokens]
        # In place, which keeps its sentences and paragraphs.
        return _WORD.sub(lambda word: found.get(settings.normalize(word[0]), word[0]), text)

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
