"""Sentence vectors from word vectors, weighted as in Arora, Liang and Ma 2017."""

from collections.abc import Iterable, Sequence
from itertools import chain

import numpy as np
from scipy import sparse

from cmw_keras.corpus import Vocabulary
from cmw_keras.models.archive import Assets
from cmw_keras.models.cmw import reading
from cmw_keras.vectors import WordVectors

HALF_WEIGHT_AT = 1e-3  # A word with this share of the tokens counts half as much as a rare one.


def weighted_means(
    sentences: Iterable[str | Sequence[str]], vectors: WordVectors, assets: Assets
) -> np.ndarray:
    tokens = reading.sentence_words(sentences, assets.text_settings)
    words = list(dict.fromkeys(chain.from_iterable(tokens)))
    columns = Vocabulary(words, np.ones(len(words))).ids(chain.from_iterable(tokens))
    ids, counts = assets.vocabulary.ids(words), assets.vocabulary.counts
    shares = np.where(ids < 0, 0, counts[ids]) / counts.sum()
    weights = sparse.csr_array(
        (1 / (1 + shares[columns] / HALF_WEIGHT_AT), columns, np.cumsum([0, *map(len, tokens)])),
        shape=(len(tokens), len(words)),
        dtype=np.float32,
    )
    return weights @ vectors.embed(words) / weights.sum(axis=1)[:, None]
