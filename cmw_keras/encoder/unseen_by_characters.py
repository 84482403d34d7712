"""Unseen words as models of format 2 embed them, by way of their character model."""

from collections.abc import Mapping, Sequence

import numpy as np
from rapidfuzz.distance import DamerauLevenshtein
from scipy import sparse

from cmw_keras.embeddings.characters import BOUNDARY, CharacterModel
from cmw_keras.embeddings.composition import Description, Table, Weights
from cmw_keras.embeddings.subwords import membership, subword_names, subword_weights
from cmw_keras.embeddings.tables import product, row_norms
from cmw_keras.morphology import MorphSegmenter, gap_features
from cmw_keras.morphology.gaps import fold
from cmw_keras.vectors.algebra import inverse_norms, unit_rows

LOOKALIKES = 64
MAX_LOOKALIKES = 200_000  # The vocabulary's first words, among which look-alikes are sought.
EDIT_COST = 2.5  # Each edit after the first divides a look-alike's weight by e to this power.
SUBWORD_WEIGHT = 0.15  # where a word that is one edit away has 1

_WORDS_A_SEARCH = 128


class UnseenByCharacters:
    """Embeds a string as a weighted sum of known words: those with its subwords, and look-alikes.

    Args:
        trained: How many of the vocabulary's words have been trained. Only they are used.
    """

    def __init__(self, model: Description, tables: Mapping[str, Table], trained: int) -> None:
        self._settings, self._words = model.settings, model.words[: min(trained, MAX_LOOKALIKES)]
        self._table = tables["words"]
        self._characters = CharacterModel(model.extra["alphabet"], tables)
        self._lexicon = MorphSegmenter.from_dict(model.extra["splitter"]).lexicon

        norms = row_norms(self._table)
        self._inverse_norms = np.divide(1, norms, out=np.zeros_like(norms), where=norms > 0)
        self._typical = np.median(self._inverse_norms[:trained]) or 1.0

        # Each subword shares its weight among the words that have it: [subwords, known words].
        names = model.extra.get("pieces", [])
        self._subword_rows = {name: row for row, name in enumerate(names)}
        owners = membership(tables["members"], len(names))
        shares = subword_weights(names, model.settings) / np.maximum(owners.sum(axis=0), 1)
        self._shares = sparse.csr_array(owners.multiply(shares).T)

        # Look-alikes are near in the character model's states, once their variance is evened out.
        codes = self._codes(self._words)
        self._mean = codes.mean(axis=0)
        codes -= self._mean
        variances, axes = np.linalg.eigh(codes.T @ codes)
        self._whitening = axes / np.sqrt(variances + 1e-4 * variances.max() + 1e-12)
        self._known_codes = unit_rows(codes @ self._whitening)

    @staticmethod
    def tables(weights: Weights) -> dict[str, Table]:
        return CharacterModel.tables(weights) | {"members": weights("word_table", 2)}

    def __call__(self, words: Sequence[str]) -> np.ndarray:
        """`[words, dimension]`, each as long as a typical known word's vector, or else zero."""
        subwords = SUBWORD_WEIGHT * self._subwords(words)
        lookalikes, resembles = self._lookalikes(words)
        total = subwords @ self._shares.sum(axis=1) + lookalikes.sum(axis=1)
        subwords, lookalikes = (
            x.multiply(1 / total[:, None]).tocsr() for x in (subwords, lookalikes)
        )
        used = np.unique(subwords.indices)
        sums = subwords[:, used] @ self._sums(self._shares[used]) + self._sums(lookalikes)
        known = resembles | (np.diff(subwords.indptr) > 0)
        return (sums * (known * inverse_norms(sums) / self._typical)[:, None]).astype(np.float32)

    def _sums(self, weights: sparse.csr_array) -> np.ndarray:
        """Weighted sums of the known words' unit vectors."""
        return product(weights.multiply(self._inverse_norms).tocsr(), self._table)

    def _subwords(self, words: Sequence[str]) -> sparse.csr_array:
        """`[words, subwords]`, with 1 where a word has a known subword."""
        members = np.full((len(words), self._settings["stems"] + len(self._settings["edges"])), -1)
        for places, forward, backward in self._characters.read(words):
            ahead = self._characters.logits("next", forward)
            behind = self._characters.logits("previous", backward)
            for place, after, before in zip(places, ahead, behind, strict=True):
                stems = self._lexicon.stems(words[place], gap_features(after, before, BOUNDARY))
                names = subword_names(words[place], stems, self._settings)
                members[place, : len(names)] = [self._subword_rows.get(name, -1) for name in names]
        return membership(members, len(self._subword_rows))

    def _lookalikes(self, words: Sequence[str]) -> tuple[sparse.csr_array, np.ndarray]:
        """Their weights, `[words, known words]`, and whether each word is at all like any."""
        codes = (self._codes(words) - self._mean) @ self._whitening
        count = min(LOOKALIKES, len(self._words))
        rows = np.empty((len(words), count), int)
        for first in range(0, len(words), _WORDS_A_SEARCH):
            scores = codes[first : first + _WORDS_A_SEARCH] @ self._known_codes.T
            rows[first : first + len(scores)] = [
                np.argpartition(s, -count)[-count:] for s in scores
            ]
        edits = np.array(
            [
                [DamerauLevenshtein.distance(word, fold(self._words[row])) for row in own]
                for word, own in zip(map(fold, words), rows.tolist(), strict=True)
            ]
        )
        weights = np.exp(-EDIT_COST * (edits - 1.0))
        entries = (weights.ravel(), rows.ravel(), np.arange(len(words) + 1) * count)
        lengths = np.array([len(word) for word in words])
        readable = np.array([sum(one in self._characters.ids for one in word) for word in words])
        nearest = edits.min(axis=1)
        resembles = (nearest < lengths) & ((2 * readable >= lengths) | (2 * nearest <= lengths))
        return sparse.csr_array(entries, shape=(len(words), self._table.shape[0])), resembles

    def _codes(self, words: Sequence[str]) -> np.ndarray:
        """The mean of each direction's states, in which one wrong letter changes only a few."""
        codes = np.empty((len(words), 2 * self._characters.units), np.float32)
        for places, forward, backward in self._characters.read(words):
            codes[places] = np.concatenate([forward.mean(axis=1), backward.mean(axis=1)], axis=1)
        return codes
