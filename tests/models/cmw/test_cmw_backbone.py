import copy
import dataclasses
import json
import subprocess
import sys
import zipfile

import keras
import numpy as np
import pandas as pd
import pytest
from keras import ops

import cmw_keras as ck
from cmw_keras.errors import InputError
from cmw_keras.layers import TreeRecursive
from cmw_keras.models import backbone as backbones
from cmw_keras.models.cmw.backbone import CharacterEmbedding
from cmw_keras.text.phrases import Phrases

pytestmark = [
    pytest.mark.filterwarnings("ignore:.*(zero|no known)"),  # `embed_sentences`, of an empty text
    pytest.mark.filterwarnings("error:.*(mask|Gradients do not exist|structure of `inputs`)"),
]

TOKENS = [
    ["a", "kitten", "purring", "unseenish"],
    [],
    ["ships", "竹子", "biomineralization", "a", "ships"],
    ["竹子"],
    ["whiskers" * 20, "é"],
]
HEADS = [[1, 2, -1, 2], [], [1, -1, 1, 2, 2], [-1], [-1, 0]]
SHORT, SHORT_HEADS = TOKENS[:4], HEADS[:4]
SEGMENTATIONS = {"cats": ["cat", "s"], "ships": ["ship", "s"], "sailing": ["sail", "ing"]}


def outputs_of(model, inputs):
    return keras.tree.map_structure(ops.convert_to_numpy, model(inputs))


def assert_equal_inputs(first, second):
    assert first.keys() == second.keys()
    for name in first:
        np.testing.assert_array_equal(first[name], second[name], strict=True)


def assert_equals_its_model(backbone, model, tokens=TOKENS, heads=HEADS):
    pooled = backbone.predict_on_batch(backbone.preprocess(tokens, heads=heads))["pooled_output"]
    np.testing.assert_allclose(pooled, model.embed_sentences(tokens, heads), atol=1e-5)


def classifier_on(backbone):
    """Uses both outputs, and the mask."""
    outputs = backbone(backbone.input)
    mean = keras.layers.GlobalAveragePooling1D()(outputs["sequence_output"])
    both = keras.layers.Concatenate()([mean, outputs["pooled_output"]])
    small = keras.initializers.RandomNormal(seed=0)
    return keras.Model(backbone.input, keras.layers.Dense(2, kernel_initializer=small)(both))


@pytest.fixture(scope="module")
def backbone(model):
    """Shared, so never train it."""
    return model.to_backbone()


@pytest.fixture(scope="module")
def inputs(backbone):
    return backbone.preprocess(SHORT, heads=SHORT_HEADS)


@pytest.fixture(scope="module")
def expected(backbone, inputs):
    return outputs_of(backbone, inputs)


@pytest.mark.both_backends
def test_pooled_output_is_embed_sentences(backbone, model):
    assert_equals_its_model(backbone, model)


@pytest.mark.both_backends
def test_a_fitted_splitter_cuts_alike_after_saving_and_after_training(make_model, corpus, tmp_path):
    model = make_model(randomize=True, by_side=True, peepholes="diagonal")
    model.fit_splitter(corpus, SEGMENTATIONS)
    backbone = model.to_backbone()
    before = backbone.preprocess(TOKENS, heads=HEADS)
    assert (before["cuts"] == 1).any()
    backbone.save(tmp_path / "backbone.keras")
    assert_equals_its_model(keras.saving.load_model(tmp_path / "backbone.keras"), model)
    for trained in backbone, model:
        trained.get_layer("forward").kernel.assign(0 * trained.get_layer("forward").kernel)
    assert_equal_inputs(backbone.preprocess(TOKENS, heads=HEADS), before)
    assert backbone.preprocess([[], ["竹"]], parser="chain")["cuts"].shape == (2, 1, 3)


@pytest.mark.slow
@pytest.mark.both_backends
@pytest.mark.parametrize("splitter", ["entropy", "lexicon", "supervised"])
@pytest.mark.parametrize("kind", ["taught", "published"])
def test_every_kind_of_trained_model_equals_its_saved_backbone(
    make_model, corpus, teacher, tmp_path, splitter, kind
):
    if kind == "taught":
        model = make_model(teacher=teacher, teacher_epochs=20, cut_threshold=0.01)
    else:
        model = make_model(preset="cmw_shakespeare", by_side=True, randomize=True)
    model.compile()
    model.fit(corpus, epochs=2, verbose=0)
    if splitter != "entropy":
        model.fit_splitter(corpus, SEGMENTATIONS if splitter == "supervised" else None)
    model.to_backbone().save(tmp_path / "backbone.keras")
    assert_equals_its_model(keras.saving.load_model(tmp_path / "backbone.keras"), model)


def test_sequence_output_is_each_tokens_word_vector(model, reference, inputs, expected):
    paper, sequence = reference(model), expected["sequence_output"]
    assert sequence.shape == (4, 5, 12)
    assert inputs["padding_mask"].sum(axis=1).tolist() == [4, 0, 5, 1]
    for vectors, tokens in zip(sequence, SHORT, strict=True):
        words = [np.zeros(12) if token == "竹子" else paper.word(token)[0] for token in tokens]
        np.testing.assert_allclose(vectors[: len(words)], np.reshape(words, (-1, 12)), atol=1e-5)
        assert not vectors[len(words) :].any()


def test_it_is_made_of_the_public_layers(backbone):
    kinds = [type(layer) for layer in backbone.layers if type(layer).__name__ in ck.layers.__all__]
    names = ["PeepholeLSTM", "PeepholeLSTM", "EntropySplit", "StemGraft", "TreeRecursive"]
    assert kinds == [getattr(ck.layers, name) for name in names]
    assert len(backbone.operations) <= 14


def test_tokens_that_the_corpus_would_drop_or_join_keep_their_positions(make_corpus, make_model):
    paragraph = [["a", "new", "york", "cat"]] * 3
    model = make_model(make_corpus([paragraph], parser="chain", punctuation=False, lowercase=True))
    model.assets.text_settings = dataclasses.replace(
        model.assets.text_settings, phrases=Phrases.from_list([["new", "york"]])
    )
    backbone = model.to_backbone()
    arrays = backbone.preprocess([["A", ",", "New", "York", "cat"]], heads=[[1, -1, 3, 4, 1]])
    assert (arrays["characters"] > 1).sum(axis=-1).tolist() == [[1, 0, 8, 0, 3]]
    assert arrays["heads"].tolist() == [[-1, -1, 4, -1, 0]]
    assert arrays["padding_mask"].all()

    # Strings are parsed by the corpus's parser, and have a position for each word that is kept.
    column = pd.Series(["A, New York cat", None, "cat"], index=[5, 3, 1])
    words = [["a", "new_york", "cat"], [], ["cat"]]
    assert_equal_inputs(backbone.preprocess(column), backbone.preprocess(words))


def test_lengths_pad_and_cut(backbone, inputs, expected):
    wide = backbone.preprocess(SHORT, heads=SHORT_HEADS, sequence_length=7, word_length=20)
    assert wide["characters"].shape == (4, 7, 22)
    pooled = outputs_of(backbone, wide)["pooled_output"]
    np.testing.assert_allclose(pooled, expected["pooled_output"], atol=1e-6)
    cut = backbone.preprocess(TOKENS[:1], heads=HEADS[:1], sequence_length=2, word_length=3)
    assert_equal_inputs(cut, backbone.preprocess([["a", "kin"]], heads=[[1, -1]]))


def test_empty_texts_give_zeros(backbone):
    outputs = outputs_of(backbone, backbone.preprocess(["", None], parser="chain"))
    assert outputs["pooled_output"].shape == (2, 12)
    assert not outputs["pooled_output"].any() and not outputs["sequence_output"].any()
    assert backbone.preprocess([], parser="chain")["characters"].shape == (0, 1, 3)


@pytest.mark.parametrize(
    ("texts", "options", "message"),
    [
        ("a cat", {}, "must be a list"),
        (["a cat"], {"parser": None}, "names no parser"),
        ([["a", "cat"]], {"parser": None, "heads": [[1, 0]]}, "no tree"),
        (["a cat"], {"sequence_length": 0}, "sequence_length"),
        (["a cat"], {"word_length": 2.5}, "word_length"),
        (["a " * 1001], {}, "at most 1,000 words"),
        (["a"] * 3000, {"sequence_length": 1000, "word_length": 100}, "a batch at a time"),
    ],
)
def test_what_cannot_be_preprocessed_is_explained(backbone, texts, options, message):
    with pytest.raises(InputError, match=message):
        backbone.preprocess(texts, **{"parser": "chain"} | options)


@pytest.mark.both_backends
def test_a_users_model_sees_the_mask_and_saves_with_the_vocabulary(
    backbone, inputs, expected, tmp_path
):
    lstm = ck.layers.PeepholeLSTM(2)
    user = keras.Model(backbone.input, lstm(backbone(backbone.input)["sequence_output"]))
    user.save(tmp_path / "user.keras")
    loaded = keras.saving.load_model(tmp_path / "user.keras")
    again = loaded.get_layer(backbone.name).preprocess(SHORT, heads=SHORT_HEADS)
    assert_equal_inputs(again, inputs)
    unpadded = outputs_of(lstm, expected["sequence_output"][:1, :4])
    np.testing.assert_allclose(outputs_of(loaded, again)[:1], unpadded, atol=1e-6)


def test_clones_and_copies_preprocess_and_share_no_weights(backbone, inputs, expected):
    nested = keras.models.clone_model(classifier_on(backbone)).get_layer(backbone.name)
    deep = copy.deepcopy(backbone)
    for other in keras.models.clone_model(backbone), nested, deep:
        assert_equal_inputs(other.preprocess(SHORT, heads=SHORT_HEADS), inputs)
        assert not set(map(id, other.weights)) & set(map(id, backbone.weights))
        assert len(other.trainable_weights) == len(backbone.trainable_weights)
    pooled = outputs_of(deep, inputs)["pooled_output"]
    np.testing.assert_array_equal(pooled, expected["pooled_output"])


def test_a_config_from_elsewhere_says_what_it_lacks(backbone, monkeypatch):
    config = json.loads(json.dumps(backbone.get_config()).replace('"key": "', '"key": "other'))
    with pytest.raises(InputError, match="holds no vocabulary"):
        type(backbone).from_config(copy.deepcopy(config)).preprocess(["a"])
    monkeypatch.setattr(backbones, "FORMAT_VERSION", 0)
    with pytest.raises((InputError, TypeError), match="Upgrade cmw_keras"):  # Keras wraps it.
        type(backbone).from_config(config)


def test_a_failed_save_leaves_the_old_file(backbone, tmp_path, monkeypatch):
    def full_disk(*_):
        raise OSError("No space left")

    backbone.save(path := tmp_path / "backbone.keras")
    whole = path.read_bytes()
    monkeypatch.setattr(backbones.Preprocessor, "save", full_disk)
    with pytest.raises(OSError, match="No space"):
        backbone.save(path)
    assert path.read_bytes() == whole and list(tmp_path.iterdir()) == [path]
    assert any(name.endswith("preprocessor.json") for name in zipfile.ZipFile(path).namelist())


OPTIMIZERS = {
    "adam": lambda: keras.optimizers.Adam(0.02),
    "adadelta": lambda: keras.optimizers.Adadelta(1.0, epsilon=1e-5),
    "our_sgd": lambda: ck.optimizers.SGD(0.1, clipnorm=1.0),
    "our_adagrad": lambda: ck.optimizers.Adagrad(0.05),
    "our_adadelta": lambda: ck.optimizers.Adadelta(),
}


@pytest.mark.both_backends
@pytest.mark.parametrize(
    ("optimizer", "jit_compile"),
    [
        pytest.param(name, jit, marks=() if (name, jit) == ("adam", True) else pytest.mark.slow)
        for name in OPTIMIZERS
        for jit in (True, False)
    ],
)
def test_fit_moves_every_trainable_weight_and_none_of_the_models(model, optimizer, jit_compile):
    backbone, models_weights = model.to_backbone(), model.get_weights()
    inputs = backbone.preprocess([TOKENS[0], TOKENS[2]] * 2, heads=[HEADS[0], HEADS[2]] * 2)
    backbone.trainable = False
    backbone.trainable = True
    before = [weight.numpy().copy() for weight in backbone.trainable_weights]
    user = classifier_on(backbone)
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    user.compile(OPTIMIZERS[optimizer](), loss, jit_compile=jit_compile)
    losses = user.fit(inputs, np.array([0, 1, 0, 1]), epochs=8, verbose=0).history["loss"]
    assert losses[-1] < losses[0]
    for old, weight in zip(before, backbone.trainable_weights, strict=True):
        assert np.isfinite(weight.numpy()).all() and (old != weight.numpy()).any(), weight.path
    for old, new in zip(models_weights, model.get_weights(), strict=True):
        np.testing.assert_array_equal(old, new)


@pytest.mark.slow
@pytest.mark.both_backends
def test_a_tagger_ignores_padding_and_trains_on_batches_of_any_shape(model):
    backbone = model.to_backbone()
    backbone.get_layer("tree").trainable = False
    tags = keras.layers.Dense(3)(backbone(backbone.input)["sequence_output"])
    tagger = keras.Model(backbone.input, tags)
    tagger.compile("adam", keras.losses.SparseCategoricalCrossentropy(from_logits=True))
    inputs = backbone.preprocess(SHORT, heads=SHORT_HEADS)
    labels = [np.where(inputs["padding_mask"], 0, at_padding) for at_padding in (1, 2)]
    first, second = (tagger.evaluate(inputs, y, verbose=0) for y in labels)
    assert first == pytest.approx(second)

    batches = [backbone.preprocess(TOKENS[:size], heads=HEADS[:size]) for size in (1, 3, 5)]
    pairs = ((batch, np.zeros_like(batch["heads"])) for batch in batches)
    assert np.isfinite(tagger.fit(pairs, epochs=1, shuffle=False, verbose=0).history["loss"]).all()


def test_stock_adam_sums_the_gradients_of_a_repeated_character():
    model = keras.Sequential([CharacterEmbedding(3, 1, embeddings_initializer="zeros")])
    model.compile(keras.optimizers.Adam(0.1), lambda _, output: ops.sum(output))
    model.train_on_batch(np.array([[1] * 9]), np.zeros(1))
    np.testing.assert_allclose(model.get_weights()[0][:, 0], [0, -0.1, 0], atol=1e-5)


LOAD = """
import sys, numpy as np, cmw_keras, keras
backbone = keras.saving.load_model("user.keras").get_layer("cmw_backbone")
inputs = backbone.preprocess(["A kitten purring.", ""], parser="chain")
np.save("pooled.npy", backbone.predict_on_batch(inputs)["pooled_output"])
"""
SERVE = """
import sys, numpy as np, tensorflow as tf
served = tf.saved_model.load("exported")
for name in "many", "one":
    np.savez(f"{name}-out.npz", **served.serve(dict(np.load(f"{name}.npz"))))
assert "cmw_keras" not in sys.modules
"""


@pytest.mark.slow
@pytest.mark.both_backends
def test_a_fresh_process_loads_it_with_its_splitter(make_model, corpus, tmp_path):
    model = make_model(randomize=True)
    model.fit_splitter(corpus)
    classifier_on(model.to_backbone()).save(tmp_path / "user.keras")
    subprocess.run([sys.executable, "-c", LOAD], cwd=tmp_path, check=True)
    wanted = model.embed_sentences(["A kitten purring.", ""], parser="chain")
    np.testing.assert_allclose(np.load(tmp_path / "pooled.npy"), wanted, atol=1e-5)


@pytest.mark.slow
@pytest.mark.both_backends
@pytest.mark.parametrize("nested", [False, True])
def test_a_saved_model_serves_any_shape_without_this_package(make_model, corpus, tmp_path, nested):
    model = make_model(randomize=True)
    if nested:
        model.fit_splitter(corpus)
    exported = backbone = model.to_backbone()
    if nested:
        exported = keras.Model(backbone.input, {"classes": classifier_on(backbone).output})
    exported.export(tmp_path / "exported", verbose=False)
    batches = {
        "many": backbone.preprocess(SHORT[::2], heads=SHORT_HEADS[::2]),
        "one": backbone.preprocess([["a"]], heads=[[-1]]),
    }
    for name, batch in batches.items():
        np.savez(tmp_path / f"{name}.npz", **batch)
    subprocess.run([sys.executable, "-c", SERVE], cwd=tmp_path, check=True)
    for name, batch in batches.items():
        for output, wanted in outputs_of(exported, batch).items():
            served = np.load(tmp_path / f"{name}-out.npz")[output]
            np.testing.assert_allclose(served, wanted, atol=1e-5)


def test_the_training_models_tree_works_as_a_tree_recursive(model, backbone):
    x = np.random.default_rng(0).normal(size=(2, 3, 12)).astype("float32")
    arguments = [x, np.array([[1, -1, 1], [-1, 0, 1]])]
    trained, plain = model.get_layer("tree"), backbone.get_layer("tree")
    for found, wanted in zip(*(outputs_of(t, arguments) for t in (trained, plain)), strict=True):
        np.testing.assert_allclose(found, wanted, atol=1e-5)
    (fresh := TreeRecursive(12))(arguments)
    with pytest.raises(InputError, match="to_backbone"):
        fresh.set_weights(trained.get_weights())


@pytest.mark.parametrize("taught", [False, True])
def test_the_training_graph_is_named_layers_in_the_order_that_files_have(
    make_model, teacher, taught
):
    model = make_model(teacher=teacher) if taught else make_model()
    assert model.operations == model.layers
    assert not any(layer.name[-1].isdigit() for layer in model.layers)
    order = ["character_embedding", "forward", "backward", "next", "previous", "tree", "neighbors"]
    weighted = [layer.name for layer in model.layers if layer.weights]
    assert weighted == ([*order, "teacher"] if taught else order)
