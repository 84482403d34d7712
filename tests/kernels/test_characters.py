"""`CharacterModel` reads words on the kernel's gates as the Keras layer does."""

import multiprocessing
import os
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from cmw_keras.embeddings.characters import BOUNDARY, RESERVED, UNKNOWN, CharacterModel

ALPHABET, UNITS, FEATURES = "abc é", 19, 5
WORDS = ["a", "cab", "abé", "a b", "a?c", "abc" * 20, "cab"]
FRESH_PROCESS = """
import pickle, sys
model = pickle.load(sys.stdin.buffer)
assert not model.word_vectors(["?"]).any() and "numba" not in sys.modules
assert model.word_vectors(["cab"]).any() and "keras" not in sys.modules
"""


def random_tables(peepholes="full"):
    random = np.random.default_rng(0)
    peephole_shape = (UNITS, 3 * UNITS) if peepholes == "full" else (3 * UNITS,)
    lstm = [(FEATURES, 4 * UNITS), (UNITS, 4 * UNITS), (4 * UNITS,), peephole_shape]
    shapes = {"character_embedding_0": (RESERVED + len(ALPHABET), FEATURES), "ignored": (1,)}
    for direction in "forward", "backward":
        shapes |= {f"{direction}_{number}": shape for number, shape in enumerate(lstm)}
    return {name: random.normal(0, 0.3, shape).astype("f4") for name, shape in shapes.items()}


@pytest.fixture
def model():
    return CharacterModel(ALPHABET, random_tables())


@pytest.mark.parametrize("peepholes", ["full", "diagonal"])
def test_the_vectors_are_the_keras_layers_last_states(peepholes):
    from cmw_keras.layers.peephole_lstm import PeepholeLSTM

    tables = random_tables(peepholes)
    found = np.hsplit(CharacterModel(ALPHABET, tables).word_vectors(WORDS), 2)
    for direction, order, states in zip(["forward", "backward"], [1, -1], found, strict=True):
        layer = PeepholeLSTM(UNITS, peepholes=peepholes)
        layer.build((None, None, FEATURES))
        layer.set_weights([tables[f"{direction}_{number}"] for number in range(4)])
        for word, state in zip(WORDS, states, strict=True):
            ids = [RESERVED + ALPHABET.index(one) if one in ALPHABET else UNKNOWN for one in word]
            inputs = tables["character_embedding_0"][[BOUNDARY, *ids[::order]]]
            np.testing.assert_allclose(state, layer(inputs[None])[0], atol=1e-5)


def test_unreadable_words_are_zeros_and_batches_change_nothing(model):
    assert model.word_vectors([]).shape == (0, 2 * UNITS)
    words = ["", "??", " ", *WORDS]
    alone = np.vstack([model.word_vectors([word]) for word in words])
    assert not alone[:3].any() and alone[3:].all()
    np.testing.assert_allclose(model.word_vectors(words * 200), np.tile(alone, (200, 1)), atol=1e-5)


def test_threads_and_forked_processes_agree(model):
    expected = model.word_vectors(WORDS)
    with ThreadPoolExecutor(4) as threads, multiprocessing.get_context("fork").Pool(2) as processes:
        for pool in processes, threads:
            for found in pool.map(model.word_vectors, [WORDS] * 8):
                np.testing.assert_array_equal(found, expected)


def test_a_pickle_needs_no_keras_and_imports_numba_at_its_first_word(model):
    assert set(vars(model)) == {"ids", "_weights", "units"}
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    command = [sys.executable, "-c", FRESH_PROCESS]
    subprocess.run(command, input=pickle.dumps(model), env=environment, check=True)


@pytest.mark.parametrize("name", ["character_embedding_0", "forward_1", "backward_3"])
def test_tables_that_are_too_small_are_refused(name):
    tables = random_tables()
    tables[name] = tables[name][:-1]
    with pytest.raises(ValueError, match="do not fit"):
        CharacterModel(ALPHABET, tables).word_vectors(WORDS)
