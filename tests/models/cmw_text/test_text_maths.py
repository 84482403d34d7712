"""The layers, the kernel and the encoder against small NumPy versions."""

import math
from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from keras import ops
from scipy import sparse
from scipy.special import log_softmax

import cmw_keras as ck
from cmw_keras.embeddings import hashing
from cmw_keras.embeddings.blocks import block_shares, block_widths
from cmw_keras.embeddings.terms import count_terms
from cmw_keras.layers.contrastive import ContrastiveLoss
from cmw_keras.layers.term_table import TermTable
from cmw_keras.models.cmw_text import passages, start

QUICK = settings(derandomize=True, max_examples=40, deadline=None, database=None)
TEXTS = [
    "aerodynamic lift of a wing and the lift of a body",
    "aerodynamics of heat transfer",
    "heat and heating of a wing",
    "the body",
]


def unit(x):
    return x / np.linalg.norm(x, axis=-1, keepdims=True)


@QUICK
@given(st.lists(st.lists(st.tuples(*[st.integers(-1, 4)] * 2), max_size=6), max_size=4))
def test_terms_are_counted_as_by_a_loop(texts):
    terms = np.array([token for text in texts for token in text], np.int32).reshape(-1, 2)
    bags = count_terms(terms, np.cumsum([0, *map(len, texts)]), 5)
    expected = [
        (term, row, sum(token.count(term) for token in text), places[0])
        for term in range(5)
        for row, text in enumerate(texts)
        if (places := [at for at, token in enumerate(text) if term in token])
    ]
    assert list(zip(bags.terms, bags.texts, bags.counts, bags.firsts, strict=True)) == expected


@pytest.mark.both_backends
def test_the_table_multiplies_a_sparse_matrix():
    random, layer = np.random.default_rng(0), TermTable(9, 5, 4, initializer="random_normal")
    rows = np.stack([random.permutation(9)[:6] for _ in range(2)])
    columns, texts = random.integers(6, size=(2, 12)), random.integers(4, size=(2, 12))
    weights = random.normal(size=(2, 12)).astype("float32")
    sums = TermTable.from_config(layer.get_config())
    sums.set_weights(layer.get_weights())
    found = ops.convert_to_numpy(
        sums(*(x.astype("int32") for x in (rows, columns, texts)), weights)
    )
    for minibatch in range(2):
        entries = weights[minibatch], (texts[minibatch], rows[minibatch][columns[minibatch]])
        expected = sparse.coo_array(entries, (4, 9)) @ layer.get_weights()[0]
        np.testing.assert_allclose(found[minibatch], expected, atol=1e-6)


@pytest.mark.both_backends
def test_the_loss_is_two_softmaxes_and_ignores_padding():
    sides = np.random.default_rng(0).normal(size=(2, 5, 3)).astype("float32")
    sides[0, 1] = sides[1, 4] = 0
    loss, count = map(ops.convert_to_numpy, ContrastiveLoss(0.2)(sides.reshape(1, 10, 3)))
    first, second = unit(sides[:, [0, 2, 3]])
    expected = -sum(log_softmax(first @ second.T / 0.2, axis).trace() for axis in (0, 1))
    assert (loss[0], count[0]) == (pytest.approx(expected, rel=1e-5), 6)


@pytest.mark.both_backends
def test_the_kernel_takes_the_graphs_steps(create, topic_corpus):
    models = [create(learned_dimension=19, batch_size=32, start="random") for _ in range(2)]
    models[0].compile(fused=False)
    assert [model.fused for model in models] == [False, True]
    before = models[1].get_weights()[0]
    graph, kernel = (model.fit(topic_corpus, epochs=2, verbose=0).history for model in models)
    np.testing.assert_allclose(kernel["loss"], graph["loss"], rtol=1e-4)
    assert np.abs(models[1].get_weights()[0] - before).max() > 0.05
    each = ([*model.weights, *model.optimizer.variables] for model in models)
    for expected, found in zip(*each, strict=True):
        np.testing.assert_allclose(found.numpy(), expected.numpy(), rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize("rank", [3, 20])
def test_the_start_is_the_first_singular_vectors(rank):
    random = np.random.default_rng(0)
    matrix = unit(
        random.normal(size=(30, rank)) * 0.6 ** np.arange(rank) @ random.random((rank, 40))
    )
    axes, variances = start.latent_axes(sparse.csr_array(matrix.astype("float32")), 5, seed=0)
    _, values, expected = np.linalg.svd(matrix)
    found = np.abs(np.einsum("ij,ji->i", expected[:5], axes))
    np.testing.assert_allclose(found, np.arange(5) < rank, atol=1e-3)
    np.testing.assert_allclose(variances, values[:5] ** 2 / 30, atol=1e-5)


def test_a_vector_follows_the_manuals_formula(create):
    corpus = ck.Corpus.from_texts(TEXTS)
    model = create(corpus, topic_share=0.2, hashed_share=0.3, lead_weight=1.5, idf_power=1.2)
    model.fit(corpus, epochs=1, verbose=0)
    terms, table = model.terms(), np.hstack([model.table.topics, model.table.embeddings])
    rows = [*((w, hashing.WORD) for w in terms.words), *((p, 1) for p in terms.prefixes)]

    def terms_of(word):
        return [(word, 0), *((word[:n], hashing.PREFIX) for n in (4, 6) if len(word) >= n)]

    query = ["the", "aerofoil", "lift", "and", "heating", "of", "the", "qx9", "aerofoil"]
    learned, hashed = np.zeros(11), np.zeros(64)
    for term, count in Counter(term for word in query for term in terms_of(word)).items():
        seen = sum(any(term in terms_of(word) for word in text.split()) for text in TEXTS)
        rarity = math.log(5 / (0.5 + max(seen, 1)))
        first = next(at for at, word in enumerate(query) if term in terms_of(word))
        weight = (1 + math.log(count)) * (1 + 1.5 * math.exp(-((first / 50) ** 2)))
        weight *= math.sqrt(4 - len(terms_of(term[0]))) if term[1] == hashing.WORD else 1
        if term in rows:
            learned += weight * rarity**1.2 * table[rows.index(term)]
        columns, signs = hashing.signed_columns(hashing.hashes([term[0]], term[1]), 64)
        np.add.at(hashed, columns[0], weight * rarity**1.2 * signs[0])
    blocks = (0.2, learned[:3]), (0.8 * 0.7, learned[3:]), (0.8 * 0.3, hashed)
    expected = np.concatenate([share**0.5 * unit(block) for share, block in blocks])
    np.testing.assert_allclose(model.embed_sentences([query])[0], expected, atol=1e-5)


def test_shares_follow_the_corpus(create):
    options = create(dimension=1024, learned_dimension=256, topic_dimension=32).settings.to_dict()
    assert block_widths(options) == (32, 256, 736)
    assert block_widths(options | {"dimension": 100}) == (25, 75, 0)
    variances = np.full(256, 0.002)
    topics, hashed = 3.75 * (0.064 - 0.03), (1 - 0.512) ** 3
    expected = [topics, (1 - topics) * (1 - hashed), (1 - topics) * hashed]
    np.testing.assert_allclose(block_shares(options, variances), expected, rtol=1e-6)
    narrow = block_shares(options | {"dimension": 100}, variances * 9)
    np.testing.assert_allclose(narrow, [0.52, 0.48, 0], rtol=1e-6)


def test_hashes_are_stable_and_nearly_orthogonal():
    columns, signs = hashing.signed_columns(hashing.hashes(["wing"], hashing.WORD), 768)
    assert (columns * signs).tolist() == [[-84, -332, -463, 7]]
    columns, signs = hashing.signed_columns(hashing.hashes([f"id{n}" for n in range(500)], 0), 768)
    vectors = np.zeros((500, 768))
    np.add.at(vectors, (np.arange(500)[:, None], columns), signs / 2)
    products = (vectors @ vectors.T)[np.triu_indices(500, 1)]
    assert products.std() == pytest.approx(768**-0.5, rel=0.1) and abs(products.mean()) < 1e-3


def test_a_span_and_its_context_come_from_one_passage(create, monkeypatch):
    monkeypatch.setattr(passages, "PASSAGE_TOKENS", 30)
    lengths = [2, 1, 3, 30, 31, 100]
    numbers = np.split(np.arange(sum(lengths)), np.cumsum(lengths)[:-1])
    corpus = ck.Corpus.from_texts([" ".join(f"w{n}" for n in own) for own in numbers])
    (read,) = passages.all_passages(corpus, range(corpus.num_sentences))
    assert (read.stops - read.starts).tolist() == [2, 1, 3, 30, 15, 16, 25, 25, 25, 25]
    chosen, options = np.repeat(read.trainable(), 20), create(corpus, overlap=0).settings
    tokens, offsets = read.partners(chosen, options, np.random.default_rng(0))
    texts = np.split(tokens, offsets[1:-1])
    for passage, span, rest in zip(chosen, texts, texts[len(chosen) :], strict=False):
        first, last = read.starts[passage], read.stops[passage]
        window = np.sort(np.append(span, rest))
        assert 0 < len(span) <= len(rest) and len(window) == min(20, last - first)
        assert (np.diff(window) == 1).all() and (np.diff(span) == 1).all()
        assert first <= window[0] and window[-1] < last
