"""The backbones of random tables. CMW's are in cmw/test_cmw_backbone.py."""

import copy
import dataclasses
import subprocess
import sys

import keras
import numpy as np
import pandas as pd
import pytest
from keras import ops

import cmw_keras as ck
from cmw_keras.embeddings.export import Export
from cmw_keras.errors import InputError
from cmw_keras.models.table_backbones import build_backbone
from cmw_keras.text import TextSettings
from cmw_keras.text.phrases import Phrases

pytestmark = [
    pytest.mark.filterwarnings("ignore:.*(vector of zeros|not trained)"),
    pytest.mark.filterwarnings("error:.*(mask|Gradients do not exist|structure of `inputs`)"),
]

WORDS = ["the", "a", "cat", "cats", "walked", "walking", "helpful", "new_york", "ışık", "new"]
SETTINGS = TextSettings(
    lowercase=True, punctuation=False, language="tr", phrases=Phrases.from_list([["new", "york"]])
)
TEXTS = [
    "The cat walked, the cats walk in New York.",
    ["A", ",", "New", " ", "York", "unhelpful", "cat", "unhelpful", ""],
    "IŞIK ışıklar",
    "",
    None,
    [],
    "qqqq 竹子 x",
    "wlaked catz",
]
KINDS = ["known", "unseen", "terms"]


def random_encoder(kind, *, words=WORDS, settings=SETTINGS, seed=0, **options):
    random = np.random.default_rng(seed)

    def table(*shape):
        return random.normal(size=shape).astype("float32")

    if kind == "terms":
        options = {
            **{"dimension": 24, "learned_dimension": 6, "topic_dimension": 2, "prefixes": (3, 5)},
            **{"topic_share": 0.2, "hashed_share": 0.3, "idf_power": 1.0, "lead_weight": 2.0},
            "prefix_terms": ["cat", "wal", "walki", "hel", "ışı"],
        } | options
        rows = len(words) + len(options["prefix_terms"])
        topics = min(options["topic_dimension"], options["dimension"] // 4)
        tables = {
            "topics": table(rows, topics),
            "learned": table(rows, min(6, options["dimension"] - topics)),
            "passage_counts": random.integers(0, 50, rows).astype("float32"),
            "passages": np.array(60, "float32"),
            "variances": np.full(6, 0.05, "float32"),
        }
    else:
        options = {"dimension": 6, "unseen_from": len(words) - 1 if kind == "unseen" else 0}
        tables = {"words": table(len(words), 6)}
    export = Export(
        name="random",
        words=list(words),
        counts=np.sort(random.integers(1, 5000, len(words)))[::-1],
        text_settings=settings,
        pooling="term_sums" if kind == "terms" else "word_means",
        tables=tables,
        options=options,
    )
    return ck.TextEncoder(export)


def outputs_of(model, inputs):
    return keras.tree.map_structure(ops.convert_to_numpy, model(inputs))


def assert_encodes_alike(backbone, encoder, texts=TEXTS, **options):
    pooled = outputs_of(backbone, backbone.preprocess(texts, **options))["pooled_output"]
    np.testing.assert_allclose(pooled, encoder.encode_quietly(texts), atol=1e-5)


def classifier_on(backbone):
    """Uses both outputs, and the mask."""
    outputs = backbone(backbone.input)
    mean = keras.layers.GlobalAveragePooling1D()(outputs["sequence_output"])
    both = keras.layers.Concatenate()([mean, outputs["pooled_output"]])
    small = keras.initializers.RandomNormal(seed=0)
    return keras.Model(backbone.input, keras.layers.Dense(2, kernel_initializer=small)(both))


@pytest.fixture(scope="module", params=KINDS)
def encoder(request):
    return random_encoder(request.param)


@pytest.fixture(scope="module")
def backbone(encoder):
    """Shared, so never train it."""
    return build_backbone(encoder.pooling)


@pytest.mark.both_backends
def test_pooled_output_is_the_encoders(backbone, encoder):
    assert_encodes_alike(backbone, encoder)
    assert_encodes_alike(backbone, encoder, sequence_length=20)
    assert_encodes_alike(backbone, encoder, pd.Series([None, "cat"], index=[4, 2]))
    assert_encodes_alike(backbone, encoder, [""])
    assert_encodes_alike(backbone, encoder, ["a helpful catlike cat walked " * 1000])
    assert {len(array) for array in backbone.preprocess([]).values()} == {0}


@pytest.mark.both_backends
def test_each_token_keeps_its_position_and_has_its_vector(backbone, encoder):
    inputs = backbone.preprocess([TEXTS[1], "Walking, catz!"])
    assert inputs["padding_mask"].sum(axis=1).tolist() == [9, 2]
    words = ["a", "", "new_york", "", "", "unhelpful", "cat", "unhelpful", ""]
    words += ["walking", "catz", *[""] * 7]
    wanted = encoder.encode_quietly([[word] for word in words]).reshape(2, 9, -1)
    np.testing.assert_allclose(outputs_of(backbone, inputs)["sequence_output"], wanted, atol=1e-5)


def test_sequence_length_cuts_before_pooling(backbone, encoder):
    inputs = backbone.preprocess(["cat catz the walked"], sequence_length=2)
    pooled = outputs_of(backbone, inputs)["pooled_output"]
    np.testing.assert_allclose(pooled, encoder.encode(["cat catz"]), atol=1e-5)


@pytest.mark.parametrize(
    "seed", [*range(6), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(6, 24))]
)
def test_any_texts_and_any_tables_agree_with_numpy(seed):
    random = np.random.default_rng(seed)

    def word():
        return "".join(random.choice(list("abcIı.é"), random.integers(1, 8)))

    settings = TextSettings(*map(bool, random.integers(0, 2, 2)), language=["en", "tr"][seed % 2])
    words = sorted({settings.stored_word(word()) for _ in range(60)} - {""})
    pairs = Phrases.from_list(random.choice(words, (seed % 4 * 100, 2)).tolist())
    settings = dataclasses.replace(settings, phrases=pairs)
    options = {"dimension": int(random.choice([3, 8, 40])), "prefix_terms": ["ab", "ba", "abc"]}
    options |= {"prefixes": [(), (2,), (2, 3)][random.integers(3)]}
    options |= {"hashed_share": [None, 0, 1][random.integers(3)]}
    encoder = random_encoder(KINDS[seed % 3], words=words, settings=settings, seed=seed, **options)
    if random.random() < 0.3:
        encoder = encoder.compact("int8")
    pool = [*words, *(word() for _ in range(40))]
    lists = [random.choice(pool, random.integers(0, 70)).tolist() for _ in range(8)]
    texts = [*lists, *map(" ".join, lists)]
    assert_encodes_alike(build_backbone(encoder.pooling), encoder, texts)


def test_a_word_that_resembles_only_rows_of_zeros_is_left_out_of_the_mean():
    export = random_encoder("unseen").export
    export.tables["words"][WORDS.index("helpful")] = 0
    encoder = ck.TextEncoder(export)
    assert_encodes_alike(build_backbone(encoder.pooling), encoder, ["cat helpfull"])


def test_lenders_fixes_the_shapes_and_keeps_the_heaviest():
    encoder = random_encoder("unseen")
    backbone, texts = build_backbone(encoder.pooling), ["the", "walkd cat catz"]
    assert_encodes_alike(backbone, encoder, texts, lenders=50)
    whole, cut = (backbone.preprocess(texts, lenders=n)["lender_weights"] for n in (50, 2))
    assert whole.shape == (2, 50) and np.count_nonzero(whole) > 2
    np.testing.assert_array_equal(cut, -np.sort(-whole)[:, :2])
    with pytest.raises(InputError, match="`lenders` must be an integer"):
        backbone.preprocess(texts, lenders=0)


def test_a_token_that_is_no_string_is_refused(backbone):
    with pytest.raises(InputError, match="not a str"):
        backbone.preprocess([["cat", 1.5]])


@pytest.mark.parametrize("kind", KINDS)
def test_inputs_and_files_do_not_hold_the_vectors_again(kind, tmp_path):
    narrow = random_encoder(kind).export
    key = "learned" if kind == "terms" else "words"
    table = np.ones((len(narrow.tables[key]), 20_000), "float32")
    options = {**narrow.options, "dimension": 20_000}
    if kind == "terms":
        options |= {"dimension": 20_100, "learned_dimension": 20_000}
    wide = dataclasses.replace(narrow, tables={**narrow.tables, key: table}, options=options)
    backbone = build_backbone(ck.TextEncoder(wide).pooling)
    inputs = backbone.preprocess(TEXTS)
    assert sum(array.nbytes for array in inputs.values()) < 64 * inputs["padding_mask"].size
    backbone.save(tmp_path / "backbone.keras")
    assert (tmp_path / "backbone.keras").stat().st_size < 1.2 * table.nbytes


@pytest.mark.both_backends
def test_it_preprocesses_after_saving_alone_and_nested(backbone, encoder, tmp_path):
    backbone.save(tmp_path / "alone.keras")
    assert_encodes_alike(keras.saving.load_model(tmp_path / "alone.keras"), encoder)
    (user := classifier_on(backbone)).save(tmp_path / "user.keras")
    loaded = keras.saving.load_model(tmp_path / "user.keras")
    # More padding changes nothing, so the mask has come through.
    inputs = loaded.get_layer("random_backbone").preprocess(TEXTS[:3], sequence_length=30)
    wanted = outputs_of(user, backbone.preprocess(TEXTS[:3]))
    np.testing.assert_allclose(outputs_of(loaded, inputs), wanted, atol=1e-6)


def test_a_copy_has_the_weights_and_a_clone_has_new_ones(backbone, encoder):
    deep, clone = copy.deepcopy(backbone), keras.models.clone_model(backbone)
    assert_encodes_alike(deep, encoder)
    assert deep.weights[0] is not backbone.weights[0]
    assert not np.allclose(clone.get_weights()[0], backbone.get_weights()[0])
    clone.set_weights(backbone.get_weights())
    assert_encodes_alike(clone, encoder)


def test_it_keeps_float32_under_a_mixed_policy(encoder):
    keras.config.set_dtype_policy("mixed_float16")
    try:
        backbone = build_backbone(encoder.pooling)
    finally:
        keras.config.set_dtype_policy("float32")
    assert_encodes_alike(backbone, encoder)


OPTIMIZERS = {
    "adam": lambda: keras.optimizers.Adam(0.02),
    "adagrad": lambda: keras.optimizers.Adagrad(0.1, clipnorm=1.0),
    "adadelta": lambda: keras.optimizers.Adadelta(1.0, epsilon=1e-5),
    "our_sgd": lambda: ck.optimizers.SGD(0.1, clipnorm=1.0),
    "our_adagrad": lambda: ck.optimizers.Adagrad(0.05),
    "our_adadelta": lambda: ck.optimizers.Adadelta(),
}


def fitted(encoder, optimizer, jit_compile, *, sparse=False):
    backbone = build_backbone(encoder.pooling)
    [table] = (layer for layer in backbone.layers if layer.weights)
    table.sparse = sparse
    user, texts = classifier_on(backbone), [*TEXTS[:3], *TEXTS[-2:]]
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    user.compile(OPTIMIZERS[optimizer](), loss, jit_compile=jit_compile)
    history = user.fit(backbone.preprocess(texts), np.arange(5) % 2, epochs=5, verbose=0).history
    assert history["loss"][-1] < history["loss"][0]
    return backbone.get_weights()[0]


@pytest.mark.both_backends
@pytest.mark.parametrize(
    ("optimizer", "jit_compile"),
    [
        pytest.param(name, jit, marks=() if (name, jit) == ("adam", True) else pytest.mark.slow)
        for name in OPTIMIZERS
        for jit in (True, False)
    ],
)
def test_fit_moves_the_table_and_not_the_encoders(backbone, encoder, optimizer, jit_compile):
    table = fitted(encoder, optimizer, jit_compile)
    assert np.isfinite(table).all() and (table != backbone.get_weights()[0]).any()
    assert_encodes_alike(backbone, encoder)
    if optimizer.startswith("our"):
        by_rows = fitted(encoder, optimizer, jit_compile, sparse=True)
        np.testing.assert_allclose(by_rows, table, atol=1e-4)


@pytest.mark.skipif(keras.backend.backend() != "tensorflow", reason="JAX's are always dense")
@pytest.mark.parametrize("sparse", [False, True])
def test_the_gradient_lists_rows_only_on_request(encoder, sparse):
    import tensorflow as tf

    backbone = build_backbone(encoder.pooling)
    [table] = (layer for layer in backbone.layers if layer.weights)
    table.sparse = sparse
    with tf.GradientTape() as tape:
        total = ops.sum(backbone(backbone.preprocess(TEXTS))["pooled_output"])
    [gradient] = tape.gradient(total, backbone.trainable_weights)
    assert isinstance(gradient, tf.IndexedSlices) == sparse
    assert np.isfinite(tf.convert_to_tensor(gradient)).all()  # Some of the texts are empty.


@pytest.mark.both_backends
@pytest.mark.parametrize("jit_compile", [False, pytest.param(True, marks=pytest.mark.slow)])
@pytest.mark.parametrize("optimizer", [keras.optimizers.Adam, keras.optimizers.Adagrad])
def test_stock_optimizers_sum_the_gradients_of_a_repeated_word(optimizer, jit_compile):
    backbone = build_backbone(random_encoder("unseen").pooling)
    [before] = backbone.get_weights()
    twice = [backbone(backbone.input)["sequence_output"] for _ in range(2)]  # as for pairs of texts
    user = keras.Model(backbone.input, keras.layers.Add()(twice))
    user.compile(optimizer(0.1), lambda _, output: ops.sum(output, axis=-1) * 100)
    user.jit_compile = jit_compile
    user.train_on_batch(backbone.preprocess(["cat " * 9]), np.zeros((1, 9)))
    steps = np.where(np.array(WORDS) == "cat", -0.1, 0)  # The first step of either is its rate.
    np.testing.assert_allclose((backbone.get_weights()[0] - before)[:, 0], steps, atol=1e-4)


@pytest.mark.slow
@pytest.mark.both_backends
def test_a_tagger_trains_on_batches_of_any_shape(backbone):
    backbone = copy.deepcopy(backbone)
    tags = keras.layers.Dense(3)(backbone(backbone.input)["sequence_output"])
    tagger = keras.Model(backbone.input, tags)
    tagger.compile("adam", keras.losses.SparseCategoricalCrossentropy(from_logits=True))
    batches = [backbone.preprocess(texts) for texts in (TEXTS[2:3], TEXTS[:3], ["a"] * 5)]
    for batch in batches:
        assert np.isfinite(tagger.train_on_batch(batch, np.zeros(batch["padding_mask"].shape)))


LOAD = """
import numpy as np, cmw_keras, keras
backbone = keras.saving.load_model("user.keras").get_layer("random_backbone")
np.save("pooled.npy", backbone.predict_on_batch(backbone.preprocess(TEXTS))["pooled_output"])
"""
SERVE = """
import sys, numpy as np, tensorflow as tf
for model in "alone", "nested":
    served = tf.saved_model.load(model)
    for name in "many", "one":
        np.savez(f"{model}-{name}.npz", **served.serve(dict(np.load(f"{name}.npz"))))
assert "cmw_keras" not in sys.modules
"""


@pytest.mark.slow
@pytest.mark.both_backends
def test_a_fresh_process_loads_it(backbone, encoder, tmp_path):
    classifier_on(backbone).save(tmp_path / "user.keras")
    code = LOAD.replace("TEXTS", ascii(TEXTS))
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)
    wanted = encoder.encode_quietly(TEXTS)
    np.testing.assert_allclose(np.load(tmp_path / "pooled.npy"), wanted, atol=1e-5)


@pytest.mark.slow
@pytest.mark.both_backends
def test_a_saved_model_serves_any_shape_without_this_package(backbone, tmp_path):
    nested = keras.Model(backbone.input, {"classes": classifier_on(backbone).output})
    models = {"alone": backbone, "nested": nested}
    batches = {"many": backbone.preprocess(TEXTS[:3]), "one": backbone.preprocess(["a"])}
    for name, model in models.items():
        model.export(tmp_path / name, verbose=False)
    for name, batch in batches.items():
        np.savez(tmp_path / f"{name}.npz", **batch)
    subprocess.run([sys.executable, "-c", SERVE], cwd=tmp_path, check=True)
    for kind, model in models.items():
        for name, batch in batches.items():
            served = np.load(tmp_path / f"{kind}-{name}.npz")
            for output, wanted in outputs_of(model, batch).items():
                np.testing.assert_allclose(served[output], wanted, atol=1e-5)
