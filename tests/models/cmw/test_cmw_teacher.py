"""The warm start from a teacher's vectors."""

import keras
import numpy as np
import pytest
from scipy import sparse
from scipy.special import log_softmax

import cmw_keras as ck
from cmw_keras.errors import InputError
from cmw_keras.kernels.cmw.soap import Soap
from cmw_keras.layers.teacher_loss import TeacherLoss
from cmw_keras.models.cmw import warm_start
from cmw_keras.training.checkpoint import Checkpoint
from cmw_keras.vectors.algebra import unit_rows


def cosines(model):
    """Of each taught word's vector with its target."""
    vectors = unit_rows(model.word_vectors().embed(model.assets.extra.taught_words))
    return np.vecdot(vectors, model.network.teacher.vectors.numpy())


@pytest.mark.both_backends
def test_the_loss_equals_a_plain_one_and_leaves_out_an_empty_pack():
    random, layer = np.random.default_rng(0), TeacherLoss(5, 3)
    forward, backward = random.normal(size=(2, 6, 5, 2)).astype("float32")
    ids = np.array([[[1, 7, 1, 0, 0], [1, 7, 2, 9, 1], [1, 8, 8, 1, 0]], np.zeros((3, 5))], "int32")
    inputs = [forward, backward, ids, np.array([[4, 0, 2], [-1, -1, -1]], "int32")]
    layer(inputs)
    kernel, bias, table, _ = (random.normal(size=one.shape) for one in layer.weights)
    layer.set_weights([kernel, bias, table := unit_rows(table), np.zeros(())])

    states = np.hstack([forward[[0, 1, 2], [1, 3, 2]], backward[:3, 1]])
    similar = unit_rows(states @ kernel + bias) @ table[[4, 0, 2]].T
    expected = np.trace(3 * (1 - similar) - log_softmax(10 * similar, axis=1))
    found = keras.tree.map_structure(keras.ops.convert_to_numpy, layer(inputs))
    np.testing.assert_allclose(found, [[expected, 0], [3, 0]], rtol=1e-4)


def test_the_teachers_vectors_are_learned_and_outlast_training_and_saving(
    make_model, corpus, teacher, tmp_path
):
    model = make_model(teacher=teacher, dimension=32, teacher_epochs=150, teacher_dimension=6)
    assert cosines(model).mean() < 0.5
    stages = model.fit(corpus, epochs=0, verbose=0).stages
    assert len(stages["teacher"]["teacher_loss"]) == 1 and cosines(model).min() > 0.8

    model.save(tmp_path / "taught.keras")
    loaded = ck.load_model(tmp_path / "taught.keras")
    history = loaded.fit(corpus, epochs=10, verbose=0)
    assert not hasattr(history, "stages")
    assert history.history["neighbor_loss"][-1] < history.history["neighbor_loss"][0] - 0.2
    assert cosines(loaded).min() > 0.8

    vectors = loaded.word_vectors()
    assert {word for word, _ in vectors.most_similar("kitten", topn=6)} == {
        *("cat", "cats", "purring", "whiskers", "milk", "Tom")
    }
    np.testing.assert_allclose(vectors.encoder(vectors.words), vectors.matrix, atol=1e-4)
    assert vectors.dimension == 6 and not vectors["猫"].any()


def test_a_resumed_warm_start_ends_with_the_same_weights(
    make_model, corpus, teacher, tmp_path, monkeypatch
):
    def taught(threads, *callbacks):
        model = make_model(teacher=teacher, teacher_epochs=12)
        model.compile(threads=threads)
        history = model.fit(corpus, epochs=1, verbose=0, callbacks=list(callbacks))
        return model.get_weights(), history.stages["teacher"]["teacher_loss"]

    def crash_in_the_second_round(optimizers, *arguments):
        rounds.add(optimizers["teacher/bias"])
        if len(rounds) == 2:
            raise ZeroDivisionError
        update(optimizers, *arguments)

    monkeypatch.setattr(warm_start, "ROUND_STEPS", 5)
    expected, rounds, update = taught(1), set(), warm_start._update
    checkpoint = Checkpoint(tmp_path / "run.keras", seconds=1e-9)
    monkeypatch.setattr(warm_start, "_update", crash_in_the_second_round)
    with pytest.raises(ZeroDivisionError):
        taught(2, checkpoint)
    monkeypatch.setattr(warm_start, "_update", update)
    assert ck.load_model(checkpoint.path).network.teacher.steps.numpy() == 5
    np.testing.assert_equal(taught(2, checkpoint), expected)


def test_the_taught_words_are_the_teachers_first_as_the_corpus_spells_them(make_model, make_corpus):
    words = ["cat", "猫", "zero", "dog", "d" * 31, "cog", "got"]
    matrix = np.random.default_rng(0).normal(size=(7, 5)) * (np.array(words) != "zero")[:, None]
    teacher = ck.WordVectors(words, matrix, normalize=str.lower)
    corpus = make_corpus([[["dog", "dog"], ["Cat"], ["ze"]]])
    model = make_model(corpus, teacher=teacher, teacher_words=4, teacher_dimension=3)
    assert model.assets.extra.taught_words == ["cat", "Cat", "dog", "cog"]
    targets = model.network.teacher.vectors.numpy()
    assert targets.shape == (4, 3) and targets[0] @ targets[1] == pytest.approx(1)


@pytest.mark.parametrize(
    ("teacher", "preset", "cause"),
    [
        ("vectors.txt", "cmw_small", "load_word2vec"),
        (ck.WordVectors(["x", "y"], np.eye(2)), "cmw_small", "none of the corpus's words"),
        (ck.WordVectors(["cat", "sea"], [[1.0], [0.0]]), "cmw_small", "two words or more"),
        (ck.WordVectors(["cat", "sea"], sparse.eye_array(2)), "cmw_small", "dense"),
        (ck.WordVectors(["cat", "sea"], np.eye(2)), "cmw_joint", "takes no `teacher`"),
    ],
)
def test_an_unusable_teacher_is_explained(corpus, teacher, preset, cause):
    with pytest.raises(InputError, match=cause):
        ck.create_model(preset, corpus, teacher=teacher)


def test_soap_solves_a_problem_whose_axes_have_very_different_scales():
    random = np.random.default_rng(0)
    inputs = np.logspace(0, -2, 8)[:, None] * np.linalg.qr(random.normal(size=(8, 8)))[0]
    wanted, weight = random.normal(size=(8, 6)), np.zeros((8, 6), np.float32)
    optimizer = Soap(weight, blocks=2)
    for step in range(600):
        gradient = inputs.T @ inputs @ (weight - wanted)
        optimizer.step(gradient.astype(np.float32), 0.1 * (1 - step / 600))
    np.testing.assert_allclose(weight, wanted, atol=0.05)
