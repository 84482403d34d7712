import numpy as np
import pytest
from scipy import sparse

from cmw_keras.corpus import Corpus, Vocabulary
from cmw_keras.corpus.cooccurrence import count_by_distance, count_by_position
from cmw_keras.errors import InputError


def whole(counts, multiple=1):
    starts, bands = zip(*counts.bands(multiple), strict=True)
    assert list(starts) == np.cumsum([0] + [band.shape[0] for band in bands[:-1]]).tolist()
    assert all(start % multiple == 0 for start in starts)
    return sparse.vstack(bands).toarray()


def neighbours(sentences, vocabulary, window):
    for sentence in sentences:
        ids = [vocabulary.index[word] for word in sentence if word in vocabulary]
        for here, word in enumerate(ids):
            for there, other in enumerate(ids):
                if 0 < abs(there - here) <= window:
                    yield word, other, there - here


def test_a_small_example():
    corpus = Corpus.from_sentences([["a", "b", "unknown", "a"], ["b"]])
    vocabulary = Vocabulary(["a", "b"], [2, 2])
    assert whole(count_by_distance(corpus, vocabulary, 2)).tolist() == [[1, 0], [2, 0]]
    assert whole(count_by_position(corpus, vocabulary, 1)).tolist() == [[0, 1, 0, 1], [1, 0, 1, 0]]


@pytest.mark.parametrize("seed", range(12))
def test_counts_equal_a_plain_count_however_little_memory_there_is(seed):
    random = np.random.default_rng(seed)
    sentences = [
        [f"w{word}" for word in random.zipf(1.4, random.integers(1, 12)) % 25] for _ in range(20)
    ]
    corpus = Corpus.from_sentences(sentences)
    # In another order than the corpus's, with words that it lacks and without some that it has.
    vocabulary = Vocabulary([f"w{word}" for word in range(1, 30)], random.integers(1, 9, 29))
    window, size = int(random.integers(1, 14)), len(vocabulary)
    offsets = [offset for offset in range(-window, window + 1) if offset]
    weighted, positional = np.zeros((size, size)), np.zeros((size, len(offsets) * size))
    for word, other, offset in neighbours(sentences, vocabulary, window):
        weighted[word, other] += 1 / abs(offset)
        positional[word, offsets.index(offset) * size + other] += 1

    options, multiple = {"max_cells": [10**6, 60, 25][seed % 3]}, 1 + seed % 4
    by_distance = count_by_distance(corpus, vocabulary, window, **options)
    by_position = count_by_position(corpus, vocabulary, window, **options)
    np.testing.assert_allclose(whole(by_distance, multiple), np.tril(weighted))
    np.testing.assert_array_equal(whole(by_position, multiple), positional)


def test_a_band_holds_no_more_cells_than_allowed():
    words = [f"w{word}" for word in range(60)]
    counts = count_by_distance(
        Corpus.from_sentences([words]), Vocabulary(words, [1] * 60), 3, max_cells=20
    )
    sizes = [band.nnz for _, band in counts.bands()]
    assert max(sizes) <= 20 and sum(sizes) == 59 + 58 + 57


@pytest.mark.parametrize("count", [count_by_distance, count_by_position])
@pytest.mark.parametrize("sentences", [[["a"], ["b"]], [["x", "y"]]])
def test_a_corpus_with_no_neighbours_is_refused(count, sentences):
    with pytest.raises(InputError, match="nothing to count"):
        count(Corpus.from_sentences(sentences), Vocabulary(["a", "b"], [1, 1]), 2)
