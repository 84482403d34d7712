"""Tags parts of speech with a Bi-LSTM on pretrained backbones, and on the same with random weights.

The backbones are pretrained on the data folder's Wikipedia, and kept in the cache.
It runs on TensorFlow.
"""

import argparse
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf
from xopen import xopen

import cmw_keras as ck
from benchmarks import Table
from benchmarks.common.cache import add_cache_argument, cached_file
from benchmarks.common.cells import span
from benchmarks.common.data import add_data_argument

DIMENSION = 128
CMW_FILES = "AB/wiki_0[0-4]*"  # 0.9M tokens
TAGS = ["ADJ", "ADP", "ADV", "AUX", "CCONJ", "DET", "INTJ", "NOUN", "NUM", "PART", "PRON", "PROPN"]
TAGS += ["PUNCT", "SCONJ", "SYM", "VERB", "X"]
EPOCHS, BATCH_SIZE, UNITS, TAGGER_RATE = 30, 32, 128, 0.01


class Network(NamedTuple):
    """Its rate and dropout were chosen on a held-out tenth of the training documents."""

    preset: str
    pretrained: bool
    rate: float
    dropout: float


NETWORKS = [
    Network("cmw_joint", pretrained=True, rate=0.03, dropout=0.25),
    Network("cmw_joint", pretrained=False, rate=1.0, dropout=0.25),
    Network("cmw_small", pretrained=True, rate=0.01, dropout=0.1),
    Network("cmw_small", pretrained=False, rate=0.03, dropout=0.1),
]
# A tagger needs no trees. CMW reads the first and last 6 characters of a longer word.
PREPROCESSING: dict[str, dict[str, Any]] = {
    "cmw_joint": {},
    "cmw_small": {"parser": "chain", "word_length": 12},
}


class Sentence(NamedTuple):
    words: list[str]
    tags: list[int]


class Batch(NamedTuple):
    inputs: dict[str, np.ndarray]
    tags: np.ndarray
    weights: np.ndarray


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_data_argument(parser)
    add_cache_argument(parser)
    parser.add_argument("--sentences", type=int, default=500, help="that the tagger learns from")
    parser.add_argument("--seeds", type=int, default=3)


def run(arguments: argparse.Namespace) -> Iterator[Table]:
    # Keras's recurrent layers use a mask and then drop it. The loss has weights in its place.
    warnings.filterwarnings("ignore", ".*does not support masking")
    files = pretrained_files(arguments.data / "wikipedia", arguments.cache / "backbones")
    train, test = (read_treebank(arguments.data, part) for part in ("train", "dev"))
    table = Table("tagging", ["Backbone", "Weights", "All words", "Unseen words"])
    for network in NETWORKS:
        model, scores = ck.load_model(files[network.preset]), []
        for seed in range(arguments.seeds):
            chosen = np.random.default_rng(seed).permutation(len(train))[: arguments.sentences]
            keras.utils.set_random_seed(seed)
            scores.append(accuracies(network, model, [train[row] for row in chosen], test))
        weights = "Pretrained" if network.pretrained else "Random"
        table.add(f"`{network.preset}`", weights, *map(span, zip(*scores, strict=True)))
    yield table


def pretrained_files(wikipedia: Path, cache: Path) -> dict[str, Path]:
    """Both keep case and punctuation. `cmw_small` has `cmw_joint` as its teacher."""

    def train_cmw_joint(path: Path) -> None:
        corpus = ck.Corpus.build(wikipedia)
        model = ck.create_model("cmw_joint", corpus, dimension=DIMENSION)
        model.fit(corpus, verbose=2)
        model.save_for_inference(path)

    def train_cmw_small(path: Path) -> None:
        corpus = ck.Corpus.build(sorted(wikipedia.glob(CMW_FILES)), parser="chain")
        teacher = ck.TextEncoder.load(joint).word_vectors()
        model = ck.create_model("cmw_small", corpus, dimension=DIMENSION, teacher=teacher)
        model.fit(corpus, epochs=1, verbose=2)
        model.save_for_inference(path)

    joint = cached_file(cache / "cmw_joint.keras", train_cmw_joint)
    small = cached_file(cache / "cmw_small.keras", train_cmw_small)
    return {"cmw_joint": joint, "cmw_small": small}


def read_treebank(data: Path, part: str) -> list[Sentence]:
    [path] = data.glob(f"treebanks/en_ewt-ud-{part}.conllu*")
    with xopen(path, encoding="utf-8") as file:
        blocks = file.read().strip().split("\n\n")
    sentences = []
    for block in blocks:
        rows = [row for line in block.split("\n") if (row := line.split("\t"))[0].isdigit()]
        sentences.append(Sentence([row[1] for row in rows], [TAGS.index(row[3]) for row in rows]))
    return sentences


def accuracies(
    network: Network, model: Any, train: list[Sentence], test: list[Sentence]
) -> tuple[float, float]:
    """On all the test words, and on those that no training sentence has."""
    backbone = model.to_backbone()
    if not network.pretrained:
        backbone = keras.models.clone_model(backbone)
    train, test = (sorted(part, key=lambda sentence: len(sentence.words)) for part in (train, test))
    tagger = build_tagger(backbone, network.dropout)
    fine_tune(tagger, backbone, network, batches_of(train, backbone, network))

    right = []
    for batch in batches_of(test, backbone, network):
        found = tagger.predict_on_batch(batch.inputs).argmax(axis=-1)
        right += (found == batch.tags)[batch.inputs["padding_mask"]].tolist()
    seen = {word for sentence in train for word in sentence.words}
    unseen = [word not in seen for sentence in test for word in sentence.words]
    return 100 * float(np.mean(right)), 100 * float(np.mean(right, where=unseen))


def build_tagger(backbone: keras.Model, dropout: float) -> keras.Model:
    x, mask = backbone(backbone.input)["sequence_output"], backbone.input["padding_mask"]
    x = keras.layers.Dropout(dropout / 5, noise_shape=(None, None, 1))(x)  # whole words
    x = keras.layers.Dropout(dropout)(x)
    x = keras.layers.Bidirectional(keras.layers.LSTM(UNITS, return_sequences=True))(x, mask=mask)
    x = keras.layers.Dropout(dropout)(x)
    return keras.Model(backbone.input, keras.layers.Dense(len(TAGS))(x))


def batches_of(sentences: list[Sentence], backbone: keras.Model, network: Network) -> list[Batch]:
    mean_length = np.mean([len(sentence.words) for sentence in sentences])
    batches = []
    for first in range(0, len(sentences), BATCH_SIZE):
        words, tags = zip(*sentences[first : first + BATCH_SIZE], strict=True)
        inputs = backbone.preprocess(words, **PREPROCESSING[network.preset])
        padded = keras.utils.pad_sequences(tags, padding="post")
        # Keras divides the loss by the padded length. With this, all words weigh alike.
        weights = inputs["padding_mask"] * np.float32(padded.shape[1] / mean_length)
        batches.append(Batch(inputs, padded, weights))
    return batches


def fine_tune(
    tagger: keras.Model, backbone: keras.Model, network: Network, batches: list[Batch]
) -> None:
    """Trains with Adam, but a table of words with Adagrad. The rates fall linearly to 0."""
    order = [row for _ in range(EPOCHS) for row in np.random.permutation(len(batches))]
    tagger_rate, backbone_rate = (
        keras.optimizers.schedules.PolynomialDecay(rate, len(order), 0.0)
        for rate in (TAGGER_RATE, network.rate)
    )
    above = keras.optimizers.Adam(tagger_rate)
    if network.preset == "cmw_joint":
        backbone.get_layer("word_table").sparse = True
        below = ck.optimizers.Adagrad(backbone_rate)
    else:
        backbone.get_layer("tree").trainable = False  # The words' vectors do not depend on it.
        below = keras.optimizers.Adam(backbone_rate)
    paths = {weight.path for weight in backbone.weights}
    tagger.compile(
        keras.optimizers.MultiOptimizer(lambda weight: below if weight.path in paths else above),
        keras.losses.SparseCategoricalCrossentropy(from_logits=True),
    )
    # With a signature of unknown sizes, Keras traces the step once, and not for several shapes.
    signature = keras.tree.map_structure(
        lambda array: tf.TensorSpec([None] * array.ndim, array.dtype), tuple(batches[0])
    )
    dataset = tf.data.Dataset.from_generator(
        lambda: (tuple(batches[row]) for row in order), output_signature=signature
    )
    tagger.fit(dataset, steps_per_epoch=len(order), shuffle=False, verbose=0)
