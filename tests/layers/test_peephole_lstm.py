import keras
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cmw_keras.errors import InputError
from cmw_keras.layers import PeepholeLSTM, PeepholeLSTMCell
from cmw_keras.layers.packed_lstm import PackedLSTM

pytestmark = [
    pytest.mark.both_backends,
    # Keras's own RNN and Bidirectional use a mask, then warn that they do not pass it on.
    pytest.mark.filterwarnings("ignore:.*of type (RNN|Bidirectional).*mask"),
]

X = np.random.default_rng(0).normal(size=(2, 5, 3)).astype("float32")
MASK = np.array([[1, 1, 1, 1, 1], [1, 1, 1, 0, 0]], bool)


def logistic(x):
    return 1 / (1 + np.exp(-x))


def equation_1(steps, kernel, recurrent, bias, peephole, sigma=logistic):
    """As the paper prints it: one matrix a gate, over the joined vector."""
    w_i, w_f, w_c, w_o = np.split(np.vstack([kernel, recurrent]), 4, axis=1)
    b_i, b_f, b_c, b_o = np.split(bias, 4)
    p_i, p_f, p_o = (p if p.ndim == 2 else np.diag(p) for p in np.split(peephole, 3, axis=-1))
    h = c = np.zeros(len(recurrent))
    outputs = []
    for x in steps:
        i = sigma(np.r_[x, h, c] @ np.vstack([w_i, p_i]) + b_i)
        f = sigma(np.r_[x, h, c] @ np.vstack([w_f, p_f]) + b_f)
        c = f * c + i * np.tanh(np.r_[x, h] @ w_c + b_c)
        o = sigma(np.r_[x, h, c] @ np.vstack([w_o, p_o]) + b_o)
        h = o * np.tanh(c)
        outputs.append(h)
    return np.reshape(outputs, (-1, len(h))), h, c


@settings(max_examples=12, derandomize=True, deadline=None, database=None)
@given(
    seed=st.integers(0, 1000),
    peepholes=st.sampled_from(["full", "diagonal"]),
    hard=st.booleans(),
)
def test_each_row_equals_equation_1_on_its_unmasked_steps(harness, seed, peepholes, hard):
    mask = np.random.default_rng(seed).random(MASK.shape) < 0.7
    layer = PeepholeLSTM(
        4,
        peepholes=peepholes,
        recurrent_activation="theano_hard_sigmoid" if hard else "sigmoid",
        return_sequences=True,
        return_state=True,
    )
    layer.build(X.shape)
    weights = harness.randomize(layer, seed)
    sigma = (lambda x: np.clip(0.2 * x + 0.5, 0, 1)) if hard else logistic
    outputs, hidden, cell = harness.numpy(layer(X, mask=keras.ops.convert_to_tensor(mask)))
    for row in range(len(X)):
        expected = equation_1(X[row, mask[row]], *weights, sigma)
        actual = outputs[row, mask[row]], hidden[row], cell[row]
        for one, other in zip(actual, expected, strict=True):
            np.testing.assert_allclose(one, other, atol=1e-5)


@pytest.mark.parametrize("masked", [False, True])
def test_bidirectional_keeps_the_peepholes(harness, masked):
    layer = keras.layers.Bidirectional(PeepholeLSTM(4, return_sequences=True))
    layer.build(X.shape)
    weights = harness.randomize(layer)
    outputs = harness.numpy(layer(X, mask=keras.ops.convert_to_tensor(MASK) if masked else None))
    steps = X[1, :3] if masked else X[1]
    forward, backward = equation_1(steps, *weights[:4])[0], equation_1(steps[::-1], *weights[4:])[0]
    expected = np.hstack([forward, backward[::-1]])
    np.testing.assert_allclose(outputs[1, : len(steps)], expected, atol=1e-5)


@pytest.mark.parametrize(
    "make",
    [
        lambda: PeepholeLSTM(4, recurrent_activation="theano_hard_sigmoid", use_bias=False),
        lambda: keras.layers.Bidirectional(PeepholeLSTM(4, return_sequences=True)),
        lambda: keras.layers.RNN(PeepholeLSTMCell(4, peepholes="diagonal")),
        lambda: PeepholeLSTM(4, dropout=0.2, recurrent_dropout=0.2, seed=1),
    ],
)
def test_works_in_a_model(harness, make):
    harness.check(make(), [X], MASK)


def test_a_mask_passes_through_to_the_next_layer(harness):
    embedding = keras.layers.Embedding(9, 3, mask_zero=True)
    model = keras.Sequential([embedding, PeepholeLSTM(4, return_sequences=True), PeepholeLSTM(2)])
    padded, bare = (harness.numpy(model(np.array([ids]))) for ids in ([5, 6, 0, 0], [5, 6]))
    np.testing.assert_allclose(padded, bare, atol=1e-6)


@pytest.mark.parametrize("option", ["dropout", "recurrent_dropout"])
def test_dropout_acts_in_training_only(harness, option):
    layer = PeepholeLSTM(8, seed=0, **{option: 0.5})
    resting = harness.numpy(layer(X))
    np.testing.assert_allclose(resting[0], equation_1(X[0], *layer.get_weights())[1], atol=1e-5)
    assert not np.allclose(harness.numpy(layer(X, training=True)), resting)


@pytest.mark.parametrize("initializer", [None, keras.initializers.Orthogonal(1.1, seed=3)])
def test_gates_start_as_in_keras_0_2(initializer):
    layer = PeepholeLSTM(4, recurrent_initializer=initializer)
    layer.build(X.shape)
    blocks = np.split(layer.recurrent_kernel.numpy(), 4, axis=1)
    for block in blocks:
        np.testing.assert_allclose(block.T @ block, 1.21 * np.eye(4), atol=1e-5)
    assert len({block.tobytes() for block in blocks}) == 4
    np.testing.assert_array_equal(layer.bias.numpy(), np.repeat([0, 1, 0, 0], 4))


@pytest.mark.parametrize("option", [{"peepholes": "none"}, {"use_cudnn": True}])
def test_impossible_options_are_named(option):
    with pytest.raises(InputError, match=next(iter(option))):
        PeepholeLSTM(4, **option)


@pytest.mark.parametrize("options", [{"return_sequences": True}, {"go_backwards": True}])
def test_leading_axes_are_all_batch_axes(harness, options):
    random = np.random.default_rng(0)
    x, mask = random.normal(size=(2, 3, 5, 3)).astype("float32"), random.random((2, 3, 5)) < 0.7
    states = list(random.normal(size=(2, 2, 3, 4)).astype("float32"))
    layer = PeepholeLSTM(4, return_state=True, **options)
    outputs = harness.numpy(layer(x, initial_state=states, mask=mask))
    assert [output.shape for output in outputs] == list(layer.compute_output_shape(x.shape))
    second = layer(x[1], initial_state=[state[1] for state in states], mask=mask[1])
    for output, expected in zip(outputs, harness.numpy(second), strict=True):
        np.testing.assert_allclose(output[1], expected, atol=1e-6)


def test_bidirectional_refuses_leading_axes_since_it_would_reverse_the_wrong_one():
    with pytest.raises(ValueError, match="ndim=3"):
        keras.layers.Bidirectional(PeepholeLSTM(4, return_sequences=True))(X[None])


@pytest.mark.parametrize("go_backwards", [False, True])
def test_a_packed_row_equals_its_sequences_apart(harness, go_backwards):
    layer = PackedLSTM(4, return_sequences=True, go_backwards=go_backwards)
    layer.build(X.shape)
    weights, step = harness.randomize(layer), -1 if go_backwards else 1
    restarts = np.tile(np.arange(5) == (1 if go_backwards else 2), (2, 1))
    apart = [equation_1(part[::step], *weights)[0][::step] for part in (X[0, :2], X[0, 2:])]
    packed = harness.numpy(layer(X, restarts=restarts))[0]
    np.testing.assert_allclose(packed, np.vstack(apart), atol=1e-5)
    whole = equation_1(X[0, ::step], *weights)[0]
    np.testing.assert_allclose(harness.numpy(layer(X))[0], whole, atol=1e-5)
