"""What a joint model answers: the vectors of its words and units, and of new text."""

from collections.abc import Iterable
from functools import partial
from typing import Any, ClassVar

import numpy as np
from keras import ops

from cmw_keras import backend
from cmw_keras.corpus import Corpus
from cmw_keras.embeddings.spellings import SpellingIndex
from cmw_keras.encoder import Index, TextEncoder
from cmw_keras.encoder.bags import Bags
from cmw_keras.encoder.inputs import as_text, each_text
from cmw_keras.errors import InputError, warn
from cmw_keras.layers.table import Table
from cmw_keras.models.base import CorpusModel
from cmw_keras.models.joint.documents import inference, search
from cmw_keras.models.joint.documents.graph_inference import GraphInference
from cmw_keras.models.joint.documents.inference import Text
from cmw_keras.models.joint.documents.kernel_inference import KernelInference
from cmw_keras.models.joint.documents.outline import DocumentLayout
from cmw_keras.models.joint.documents.starts import TfidfStart
from cmw_keras.models.joint.documents.store import UnitStore
from cmw_keras.models.joint.documents.unit_vectors import UnitVectors
from cmw_keras.models.joint.fused import support
from cmw_keras.models.joint.fused.levels import word_tables
from cmw_keras.models.joint.targets import TARGETS, Targets
from cmw_keras.text.tokens import checked_tokens
from cmw_keras.training.execution import check_counts
from cmw_keras.vectors.word_vectors import Ranking, as_word_vectors


class JointQueries(CorpusModel):
    """The half of `JointModel` that reads its tables. The other half trains them."""

    units: UnitStore
    searches_by_inference: ClassVar[bool] = True
    _graph_inference: GraphInference
    _kernel_inference: KernelInference
    _targets: Targets | None = None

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
            warn(
                f"{len(rows):,} of the model's {len(words):,} words got a vector. "
                f"{max(left_out, 0):,} given words are not in its vocabulary; to keep those after "
                "training, use model.word_vectors().extended(vectors)."
            )
        matrix[rows] = given
        padding = [(0, 0), (0, self.table("word").dimension - self.settings.dimension)]
        self.table("word").embeddings.assign(np.pad(matrix, padding))
        return len(rows)

    def unit_vectors(self, level: str | None = None) -> UnitVectors:
        """The vectors of the corpus's own documents, paragraphs or sentences.

        Args:
            level: "document", "paragraph" or "sentence". By default, the model's highest level.

        Returns:
            `WordVectors` whose words are labels: a document's own, `label/0` for its first
            paragraph, and `label/0/0` for that one's first sentence.
        """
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
            epochs: How many times each text is trained on.
            seed: For the order of training and the negatives.
        """
        check_counts(1, epochs=epochs)
        level = self._trained_level(level)
        passages = inference.read_texts(texts, level, self.assets.text_settings, self.vocabulary)
        rows, start = max((passage.span.stop for passage in passages), default=0), None
        if self.settings.tfidf_start:
            words = backend.view(self.start_words)
            start = TfidfStart(np.arange(len(words)), self.outline.idf(), words)
        targets, options = self.make_targets(), {"rows": rows, "epochs": epochs, "seed": seed}

        def infer(trainer: Any) -> np.ndarray:
            with trainer as train:
                vectors = inference.infer_units(passages, level, self.units, start, train)
            return vectors[:, : self.settings.dimension].copy()

        if not (self.execution.fused and support.covers(self.settings)):
            on_graph = self._graph_inference.trainer(self.layers, targets, **options)
            return backend.on_one_device(infer, on_graph)
        tables = {key: backend.view(own.embeddings) for key, own in self._word_tables().items()}
        settings, unit_keys = self.settings.with_sgd(), self.units.tables()
        return infer(
            self._kernel_inference.trainer(settings, targets, tables, unit_keys, **options)
        )

    def nearest_documents(self, text: Text, level: str | None = None, *, topn: int = 10) -> Ranking:
        """The labels and cosines of the model's own documents, or other units, nearest to a text.

        `cmw_joint` compares its `TextEncoder`'s vectors. Other presets correct the spelling, and
        average that cosine with the one between `infer_documents` and `unit_vectors`. Paragraphs
        and sentences are ranked by the second alone.

        Args:
            text: Raw text, or a list of tokens. For several, use `nearest_documents_batch`.
            level: "document", "paragraph" or "sentence". By default, the model's highest level.
            topn: How many to return.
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
        """`nearest_documents` for each text.

        Args:
            texts: Each is raw text, or a list of tokens.
            level: "document", "paragraph" or "sentence". By default, the model's highest level.
            topn: How many to return for each.
        """
        level = self._trained_level(level)
        kept, index = self._current(), None
        if level == "document" and (bags := self.assets.bags):
            index = kept.derived("documents", lambda: self._document_index(kept.encoder, bags))
        if index and not self.searches_by_inference:
            return index.search(texts, topn)
        settings, words = self.assets.text_settings, self.vocabulary
        spellings = partial(kept.derived, "spellings", lambda: SpellingIndex(words.words))
        queries = [
            search.corrected(as_text(one), settings, words, spellings) for one in each_text(texts)
        ]
        units = (
            self.stored(level) if self.unit_slots else backend.view(self.table(level).embeddings)
        )
        spaces = [(self.infer_documents(queries, level), units[:, : self.settings.dimension])]
        if index:
            spaces.append((kept.encoder.encode_quietly(queries), index.vectors))
        return search.nearest(spaces, index.labels if index else self.outline.labels(level), topn)

    def keep_bags(self, corpus: Corpus) -> None:
        """Keeps the word counts of its newest documents, unless all would outgrow `unit_memory`."""
        assets, room = self.assets, (self.settings.unit_memory or 0) * 2**20
        earlier, assets.bags = assets.bags, None
        if "document" not in self.settings.unit_levels or (assets.extra.extended and not earlier):
            return
        if not self.unit_slots or Bags.most_bytes(corpus, earlier) <= room:
            assets.bags = Bags.of(corpus, assets.text_settings, earlier)

    def _document_index(self, encoder: TextEncoder, bags: Bags) -> Index:
        return Index(encoder, encoder.encode_tokens(bags.chunks()), self.outline.labels("document"))

    def make_targets(self) -> Targets:
        if self._targets is None or self._targets.counts is not self.vocabulary.counts:
            self._targets = TARGETS[self.settings.output](self.vocabulary.counts, self.settings)
        return self._targets

    def _word_tables(self) -> dict[str, Table]:
        return word_tables(self.table("word"), self.get_layer("word_output"))

    def table(self, level: str) -> Table:
        return self.get_layer(f"{level}_table")

    def matrix(self, level: str, rows: slice = slice(None)) -> np.ndarray:
        """A copy of a level's vectors, or of some, where all would not fit in memory.

        Args:
            level: "word", "sentence", "paragraph" or "document".
            rows: Those to read. By default, all.
        """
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
    def outline(self) -> DocumentLayout:
        return DocumentLayout(**self.assets.extra.outline)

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
