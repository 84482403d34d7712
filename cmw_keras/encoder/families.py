"""Each family's composition: where its word vectors are among its weights."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from cmw_keras.embeddings.composition import Description, Pooling, Table, Weights
from cmw_keras.embeddings.postprocessing import postprocessed
from cmw_keras.embeddings.subwords import membership, subword_weights
from cmw_keras.embeddings.tables import first_columns
from cmw_keras.embeddings.term_sums import TermSums
from cmw_keras.embeddings.unseen import UnseenWords
from cmw_keras.embeddings.word_means import WordMeans
from cmw_keras.errors import InputError

PPMI_FILE = "ppmi.npz"

_WORDS_AT_ONCE = 1 << 13  # unseen ones, which bounds the memory for their candidates


class NoEncoderError(InputError):
    """The model's family has no table of words."""


class JointWords(WordMeans):
    @staticmethod
    def tables(model: Description, weights: Weights) -> dict[str, Table]:
        return {"words": first_columns(weights("word_table", 0), model.settings["dimension"])}


class GloVeWords(WordMeans):
    @staticmethod
    def tables(model: Description, weights: Weights) -> dict[str, Table]:
        """`W + W~`, as in the paper."""
        return {"words": np.add(weights("word_vectors", 0), weights("context_vectors", 0))}


class ExplicitWords(WordMeans):
    @staticmethod
    def tables(model: Description, weights: Weights) -> dict[str, Table]:
        return {"words": weights(PPMI_FILE, 0)}


class CMWJointWords(WordMeans):
    """Post-processed vectors, and unseen words made from them."""

    def __init__(self, model: Description, tables: Mapping[str, Table]) -> None:
        super().__init__(model, tables)
        self._embed: Callable[[Sequence[str]], np.ndarray] | None = None
        if not _by_characters(model):  # Now, so that no query waits and forked workers share it.
            self._embed = UnseenWords(model, tables["words"], _trained(model))

    @staticmethod
    def tables(model: Description, weights: Weights) -> dict[str, Table]:
        if not model.extra.get("pieces") and weights("word_table", 2).max(initial=-1) >= 0:
            raise InputError(
                "This model was saved straight after load_weights, and lacks the names of its "
                "subwords. Open it with ck.load_model, and call text_encoder."
            )
        tables = {}
        if _by_characters(model):
            from cmw_keras.encoder.unseen_by_characters import UnseenByCharacters

            tables = UnseenByCharacters.tables(weights)
        if model.sizes.get("inference_only"):
            return tables | JointWords.tables(model, weights)
        trained = _trained(model)
        words = tables["words"] = postprocessed(
            _with_subwords(model, weights),
            first_columns(weights("word_targets", 0), model.settings["dimension"]),
            model.settings,
            model.counts[:trained],
            model.words,
        )
        if trained < len(words):  # `extended` added them, and no `fit` has followed.
            words[trained:] = CMWJointWords(model, tables).unseen(model.words[trained:])
        return tables

    @staticmethod
    def extra(model: Description) -> Mapping[str, Any]:
        if _by_characters(model):
            return WordMeans.extra(model)
        return {"unseen_words": model.extra["unseen_words"], "split_words": _trained(model)}

    def unseen(self, words: Sequence[str]) -> np.ndarray:
        embed = self._embed = self._embed or self._read_vocabulary()
        firsts = range(0, len(words), _WORDS_AT_ONCE)
        return np.concatenate([embed(words[first : first + _WORDS_AT_ONCE]) for first in firsts])

    def _read_vocabulary(self) -> Callable[[Sequence[str]], np.ndarray]:
        """It takes seconds, so it waits for the first unseen word."""
        from cmw_keras.encoder.unseen_by_characters import UnseenByCharacters

        return UnseenByCharacters(self._model, self._tables, _trained(self._model))


def _by_characters(model: Description) -> bool:
    """Whether it was created before format 3, and so keeps the unseen words that it had."""
    return model.extra.get("unseen_words", "characters") == "characters"


def _trained(model: Description) -> int:
    return model.extra.get("split_words") or len(model.words)


def _with_subwords(model: Description, weights: Weights) -> np.ndarray:
    """The mean of each word's own row and its subwords' rows."""
    names, dimension = model.extra.get("pieces", []), model.settings["dimension"]
    members = membership(weights("word_table", 2), len(names))
    factors = members.multiply(subword_weights(names, model.settings)).tocsr()
    totals = factors @ first_columns(weights("pieces", 0)[: len(names)], dimension)
    totals += weights("word_table", 0)[:, :dimension]
    totals /= 1 + members.sum(axis=1)[:, None]
    return totals


# By the name of the Keras class.
COMPOSITIONS: dict[str, type[Pooling]] = {
    "CMWJoint": CMWJointWords,
    "CMWText": TermSums,
    "ExplicitModel": ExplicitWords,
    "GloVe": GloVeWords,
    "JointModel": JointWords,
}
