"""Each private name of Keras that we use is still there, and no other module uses one."""

import re
from pathlib import Path

import keras
import pytest

import cmw_keras as ck
from cmw_keras.backend import keras_internals

SOURCE = Path(keras_internals.__file__).read_text()
NAMES = sorted(set(re.findall(r'(?:\w\.|")(_[a-z][a-z_]+)', SOURCE)))


@pytest.fixture(scope="module")
def model():
    inputs = keras.Input((2,))
    model = keras.Model(inputs, keras.layers.Dense(1)(inputs))
    model.compile(keras.optimizers.Adam(), "mse")
    model.optimizer.build(model.trainable_variables)
    return model


@pytest.mark.parametrize("name", NAMES)
def test_keras_still_has(name, model):
    assert hasattr(model, name) or hasattr(model.optimizer, name)


def test_an_optimizers_variables_are_named_after_their_weight(model):
    weight = model.weights[0]
    prefix = keras_internals.state_prefix(weight)
    assert sum(state.name.startswith(prefix) for state in model.optimizer.variables) == 2


def test_no_other_module_uses_them():
    # `LayerwiseAdam` and our SGD have attributes of their own by these names.
    pattern = re.compile(rf"(?<!self)\.({'|'.join(NAMES)})\b|keras\.src")
    paths = Path(ck.__file__).parent.rglob("*.py")
    assert len(NAMES) > 8
    assert [path.name for path in paths if pattern.search(path.read_text())] == [
        "keras_internals.py"
    ]
