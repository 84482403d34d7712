import keras
import numpy as np
import pytest

from cmw_keras import backend
from cmw_keras.corpus import Corpus
from cmw_keras.errors import InputError
from cmw_keras.models import create_model
from cmw_keras.models.glove import batches
from cmw_keras.models.glove import model as glove


def topic_sentences():
    """Each sentence draws nine words in ten from one of three topics."""
    random = np.random.default_rng(0)
    usual = random.choice(list("abc"), (400, 1))
    topics = np.where(random.random((400, 8)) < 0.9, usual, random.choice(list("abc"), (400, 8)))
    return [[f"{topic}{random.integers(8)}" for topic in sentence] for sentence in topics]


def mixed_sentences(seed):
    random = np.random.default_rng(seed)
    return [[f"w{word}" for word in random.zipf(1.3, 6) % 14] for _ in range(40)]


def plain_counts(sentences, model):
    index = model.vocabulary.index
    counts = np.zeros((len(index), len(index)))
    for sentence in sentences:
        ids = [index[word] for word in sentence if word in index]
        for here, word in enumerate(ids):
            for there, other in enumerate(ids):
                if 0 < abs(there - here) <= model.settings.window:
                    counts[word, other] += 1 / abs(there - here)
    return counts


def tables(model):
    return [model.get_layer(name).embeddings.numpy().astype(float) for name in glove.TABLES]


def randomized(model):
    random = np.random.default_rng(0)
    for weight in model.trainable_weights:
        weight.assign(random.normal(0, 0.5, weight.shape))
    return model


def reference(counts, model):
    """The mean loss, and the gradient of the summed loss for each table."""
    words, word_biases, contexts, context_biases = tables(model)
    gradients = [np.zeros_like(table) for table in tables(model)]
    losses = []
    for i, j in zip(*counts.nonzero(), strict=True):
        weight = min(1, (counts[i, j] / model.settings.x_max) ** model.settings.alpha)
        error = words[i] @ contexts[j] + word_biases[i] + context_biases[j] - np.log(counts[i, j])
        losses.append(weight * error**2 / 2)
        gradients[0][i] += weight * error * contexts[j]
        gradients[1][i] += weight * error
        gradients[2][j] += weight * error * words[i]
        gradients[3][j] += weight * error
    return np.mean(losses), gradients


def small(corpus, **options):
    return create_model("glove", corpus, **{"dimension": 6, "min_count": 1, "x_max": 8} | options)


@pytest.fixture(scope="module")
def corpus():
    return Corpus.from_sentences(mixed_sentences(0))


def test_the_loss_equals_numpy_and_another_corpus_is_mapped_by_word(corpus):
    model = randomized(small(corpus, tile_rows=4, tile_columns=3, window=3))
    for sentences in (mixed_sentences(0), [["new", *words] for words in mixed_sentences(1)]):
        loss = model.evaluate(Corpus.from_sentences(sentences), verbose=0, return_dict=True)["loss"]
        assert loss == pytest.approx(reference(plain_counts(sentences, model), model)[0], rel=1e-4)


@pytest.mark.parametrize(("side", "tiles"), [(16, None), (4, 19)])
def test_one_step_equals_numpy(corpus, side, tiles):
    options = {"tile_rows": side, "tile_columns": side, "tiles_per_step": tiles}
    model = randomized(small(corpus, rowwise=False, **options))
    loss, gradients = reference(plain_counts(mixed_sentences(0), model), model)
    expected = [
        table - 0.05 * gradient / np.sqrt(1e-3 + gradient**2)
        for table, gradient in zip(tables(model), gradients, strict=True)
    ]
    assert model.fit(corpus, epochs=1, verbose=0).history["loss"] == [pytest.approx(loss, rel=1e-4)]
    for actual, wanted in zip(tables(model), expected, strict=True):
        np.testing.assert_allclose(actual, wanted, atol=1e-5)
    np.testing.assert_allclose(model.word_vectors().matrix, expected[0] + expected[2], atol=1e-5)


@pytest.mark.parametrize(("optimizer", "split"), [("sgd", 0), ("adagrad", 0.1), ("adadelta", 0)])
@pytest.mark.slow
def test_each_optimizer_recovers_planted_topics_at_its_default_rate(optimizer, split):
    corpus = Corpus.from_sentences(topic_sentences())
    model = small(corpus, optimizer=optimizer, dimension=16)
    history = model.fit(corpus, epochs=15, validation_split=split, verbose=0).history
    losses = history["val_loss" if split else "loss"]
    assert losses[-1] < losses[0] / 4
    vectors = model.word_vectors()
    for word in vectors:
        assert {other[0] for other, _ in vectors.most_similar(word, topn=3)} == {word[0]}


@pytest.mark.slow
def test_the_default_rate_keeps_up_with_adagrad_on_one_cell_at_a_time():
    """The authors' update: sums start at 1, and add the squares of steps at rate 0.05."""
    random = np.random.default_rng(0)
    topics = random.integers(10, size=(400, 1))
    words = 10 * (random.zipf(1.3, (400, 8)) % 30) + topics
    sentences = [[f"w{word}" for word in sentence] for sentence in words]
    corpus = Corpus.from_sentences(sentences)
    model, peer = small(corpus), small(corpus)
    counts, (w, b, v, c) = plain_counts(sentences, model), tables(model)
    sums = [np.ones_like(table) for table in (w, b, v, c)]
    for _ in range(5):
        for i, j in random.permutation(np.argwhere(counts)):
            error = w[i] @ v[j] + b[i] + c[j] - np.log(counts[i, j])
            step = 0.05 * min(1, (counts[i, j] / 8) ** 0.75) * error
            steps = step * v[j], step, step * w[i], step
            for table, own, row, change in zip(
                (w, b, v, c), sums, (i, i, j, j), steps, strict=True
            ):
                table[row] -= change / np.sqrt(own[row])
                own[row] += change**2
    for name, table in zip(glove.TABLES, (w, b, v, c), strict=True):
        peer.get_layer(name).embeddings.assign(table)
    model.fit(corpus, epochs=5, verbose=0)
    assert reference(counts, model)[0] < reference(counts, peer)[0]


def test_a_seed_fixes_the_vectors_and_a_loaded_model_trains_on_alike(corpus, tmp_path):
    path, model = tmp_path / "model.keras", small(corpus, seed=3)
    assert not np.allclose(tables(model)[0], tables(small(corpus, seed=4))[0])
    np.testing.assert_array_equal(tables(model)[0], tables(small(corpus, seed=3))[0])
    model.fit(corpus, epochs=1, verbose=0)
    model.save(path)
    loaded = keras.saving.load_model(path)
    np.testing.assert_array_equal(loaded.word_vectors().matrix, model.word_vectors().matrix)
    for each in (model, loaded):
        each.fit(corpus, epochs=1, verbose=0)
    np.testing.assert_array_equal(loaded.word_vectors().matrix, model.word_vectors().matrix)


def served(tiles, size, index=0):
    """The matrix that an epoch's batches add up to."""
    matrix, batches = np.zeros((size, size)), list(tiles.epoch(index))
    assert len(batches) == tiles.count
    for batch in batches:
        assert {name: (x.shape, x.dtype) for name, x in batch.items()} == tiles.signature
        cells = batch["rows"][:, :, None], batch["columns"][:, None, :]
        np.add.at(matrix, cells, batch["counts"])
    return matrix


@pytest.mark.parametrize("shape", [(1, 1), (3, 2), (5, 40)])
def test_every_cell_is_either_trained_on_or_held_out(corpus, shape):
    model = small(corpus, tile_rows=shape[0], tile_columns=shape[1])
    counts = np.tril(plain_counts(mixed_sentences(0), model))
    tiles = model.make_batches(corpus, 0.25, training=True)
    kept, held_out = (served(part, len(counts)) for part in tiles)
    np.testing.assert_allclose(kept + held_out, counts, rtol=1e-6)
    assert not (kept * held_out).any()
    assert 0.1 < np.count_nonzero(held_out) / np.count_nonzero(counts) < 0.4
    np.testing.assert_array_equal(served(tiles[0], len(counts), index=1), kept)


def test_a_corpus_is_counted_once(corpus, monkeypatch):
    counted, count = [], batches.count_by_distance
    monkeypatch.setattr(batches, "count_by_distance", lambda *x: counted.append(x[0]) or count(*x))
    model, other = small(corpus), Corpus.from_sentences(mixed_sentences(1))
    for text, split in [(corpus, 0), (other, 0), (corpus, 0.2), (other, 0), (corpus, 0)]:
        model.make_batches(text, split, training=True)
    assert counted == [corpus, other]


@pytest.mark.skipif(not backend.TENSORFLOW, reason="It uses tf.GradientTape.")
def test_gradients_list_only_the_rows_of_a_tile(corpus):
    import tensorflow as tf

    model = small(corpus, tile_rows=2, tile_columns=3)
    batch = next(model.make_batches(corpus, 0, training=True)[0].epoch(0))
    with tf.GradientTape() as tape:
        loss = model({name: x[:1] for name, x in batch.items()})["cooccurrence_loss"]
    gradients = tape.gradient(loss, model.trainable_weights)
    assert [len(gradient.indices) for gradient in gradients] == [5] * 4


def test_bad_input_is_refused(corpus):
    model = small(corpus)
    with pytest.raises(InputError, match="nothing to count"):
        model.fit(Corpus.from_sentences([["other", "words"]]))
    with pytest.raises(InputError, match="no pair of words to hold out"):
        model.fit(corpus, epochs=1, validation_split=1e-9)
    with pytest.raises(InputError, match="`x_max` must be"):
        small(corpus, x_max=0)
