"""Tags EWT's parts of speech from pretrained backbones, random ones and a plain `Embedding`."""

import argparse
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import keras
import numpy as np

from benchmarks import Table, backbone_runs
from benchmarks.backbone_runs import (
    DIMENSION,
    TAGS,
    WORD_LENGTH,
    Batch,
    Runs,
    Sentence,
    ewt_path,
    mean_and_range,
    read_conllu,
)

FEW = 500
EPOCHS = {"few": 30, "all": 6}
UNITS, HEAD_RATE = 128, 0.01
RATES = [0, 0.0003, 0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1.0]

Preprocess = Callable[[list[list[str]]], dict[str, np.ndarray]]


class Network(NamedTuple):
    preset: str | None  # None is a plain `Embedding`.
    pretrained: bool
    first_rate: float  # where the search for the backbone's rate starts

    def __str__(self) -> str:
        start = "pretrained" if self.pretrained else "random"
        return f"`{self.preset}`, {start}" if self.preset else "Plain `Embedding`"


NETWORKS = [
    Network("cmw_joint", True, 0.1),
    Network("cmw_joint", False, 0.1),
    Network("cmw_small", True, 0.01),
    Network("cmw_small", False, 0.01),
    Network(None, False, 0.1),
]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    backbone_runs.add_arguments(parser)
    parser.add_argument(
        "--baseline-seeds", type=int, help="fewer, for the baselines' runs on all the sentences"
    )


def run(arguments: argparse.Namespace) -> Iterator[Table]:
    runs = Runs(arguments)
    train, development = (read_conllu(ewt_path(arguments.data, part)) for part in ("train", "dev"))
    columns = ["500 sentences", "Unseen words", "All sentences", "Unseen words, all"]
    table = Table("scores", ["Words' vectors", "Rate", *columns], formats={"Rate": "{:g}"})
    for network in NETWORKS:
        rate, cells = tuned_rate(runs, network, train), list[str]()
        for size in EPOCHS:
            count = None if network.pretrained or size == "few" else arguments.baseline_seeds
            score = partial(scores, runs, network, size, train, development, rate)
            cells += map(mean_and_range, zip(*map(score, runs.seeds[:count]), strict=True))
        table.add(str(network), rate, *cells)
    yield table


def tuned_rate(runs: Runs, network: Network, train: list[Sentence]) -> float:
    """The backbone's rate that does best on a tenth of the training documents, from 500 others."""
    rest, held_out = split(train)
    return backbone_runs.best_on_ladder(
        RATES,
        network.first_rate,
        lambda rate: scores(runs, network, "few", rest, held_out, rate, 0)[0],
    )


def scores(
    runs: Runs,
    network: Network,
    size: str,
    train: list[Sentence],
    test: list[Sentence],
    rate: float,
    seed: int,
) -> list[float]:
    if size == "few":
        train = [train[at] for at in np.random.default_rng(seed).permutation(len(train))[:FEW]]
    compute = partial(train_and_score, runs, network, train, test, EPOCHS[size], rate, seed)
    return runs.scores(f"tagger {size} {network} on {len(test)} rate {rate} seed {seed}", compute)


def split(train: list[Sentence]) -> tuple[list[Sentence], list[Sentence]]:
    return [s for s in train if s.document % 10], [s for s in train if not s.document % 10]


def train_and_score(
    runs: Runs,
    network: Network,
    train: list[Sentence],
    test: list[Sentence],
    epochs: int,
    rate: float,
    seed: int,
) -> list[float]:
    """Accuracy on all the test words, and on those that no training sentence has."""
    backbone_runs.start_run(seed)
    seen = {word for sentence in train for word in sentence.words}
    backbone, preprocess = make_backbone(runs, network, sorted(seen))
    x, mask = backbone(backbone.input)["sequence_output"], backbone.input["padding_mask"]
    dropout = 0.1 if network.preset == "cmw_small" else 0.25
    x = keras.layers.Dropout(dropout / 5, noise_shape=(None, None, 1))(x)
    x = keras.layers.Dropout(dropout)(x)
    x = keras.layers.Bidirectional(keras.layers.LSTM(UNITS, return_sequences=True))(x, mask=mask)
    tagger = keras.Model(
        backbone.input, keras.layers.Dense(len(TAGS))(keras.layers.Dropout(dropout)(x))
    )

    batches = [batch for _, batch in batches_of(train, preprocess, seed)]
    backbone_runs.fine_tune(
        tagger, backbone, batches, epochs=epochs, head_rate=HEAD_RATE, backbone_rate=rate
    )
    right, unseen = [], []
    for sentences, batch in batches_of(test, preprocess, seed):
        found = tagger.predict_on_batch(batch.inputs).argmax(axis=-1)
        right += (found == batch.labels)[batch.inputs["padding_mask"]].tolist()
        unseen += [word not in seen for sentence in sentences for word in sentence.words]
    return [100 * np.mean(right).item(), 100 * np.mean(right, where=unseen).item()]


def make_backbone(runs: Runs, network: Network, words: list[str]) -> tuple[keras.Model, Preprocess]:
    if network.preset is None:
        return plain_embedding(words)
    backbone = getattr(runs, network.preset).to_backbone()
    if not network.pretrained:
        backbone = keras.models.clone_model(backbone)
    if network.preset == "cmw_joint":
        return backbone, backbone.preprocess
    backbone.get_layer("tree").trainable = False  # The words' vectors do not depend on it.
    return reading_each_word_once(backbone)


def reading_each_word_once(cmw: keras.Model) -> tuple[keras.Model, Preprocess]:
    """Gives CMW a batch's distinct words, as texts of one token. That is the same, and quicker."""

    def preprocess(texts: list[list[str]]) -> dict[str, np.ndarray]:
        rows: dict[str, int] = {}
        ids = [[rows.setdefault(word, len(rows)) for word in text] for text in texts]
        padded = keras.utils.pad_sequences(ids, padding="post", value=-1)
        words = cmw.preprocess([[word] for word in rows], parser="chain", word_length=WORD_LENGTH)
        words = {f"word_{name}": array for name, array in words.items()}
        return words | {"ids": np.maximum(padded, 0), "padding_mask": padded >= 0}

    words = {
        name: keras.Input(one.shape[1:], dtype=one.dtype, name=f"word_{name}")
        for name, one in cmw.input.items()
    }
    ids, mask = token_inputs()
    vectors = keras.ops.take(cmw(words)["sequence_output"][:, 0], ids, axis=0)
    inputs = {one.name: one for one in (ids, mask, *words.values())}
    return keras.Model(inputs, {"sequence_output": vectors, "padding_mask": mask}), preprocess


def token_inputs() -> tuple[keras.KerasTensor, keras.KerasTensor]:
    ids = keras.Input((None,), dtype="int32", name="ids")
    return ids, keras.Input((None,), dtype="bool", name="padding_mask")


def plain_embedding(words: list[str]) -> tuple[keras.Model, Preprocess]:
    """Row 1 is for unknown words. It stays near 0, which is what word dropout teaches."""
    rows = {word: row for row, word in enumerate(words, start=2)}

    def preprocess(texts: list[list[str]]) -> dict[str, np.ndarray]:
        ids = [[rows.get(word, 1) for word in text] for text in texts]
        padded = keras.utils.pad_sequences(ids, padding="post")
        return {"ids": padded, "padding_mask": padded > 0}

    ids, mask = token_inputs()
    table = keras.layers.Embedding(2 + len(rows), DIMENSION, mask_zero=True, name="word_table")
    outputs = {"sequence_output": table(ids), "padding_mask": mask}
    return keras.Model({"ids": ids, "padding_mask": mask}, outputs), preprocess


def batches_of(
    sentences: list[Sentence], preprocess: Preprocess, seed: int
) -> Iterator[tuple[list[Sentence], Batch]]:
    mean_length = np.mean([len(sentence.words) for sentence in sentences])
    for places in backbone_runs.by_length([len(one.words) for one in sentences], seed):
        chosen = [sentences[place] for place in places]
        inputs = preprocess([sentence.words for sentence in chosen])
        tags = keras.utils.pad_sequences([sentence.tags for sentence in chosen], padding="post")
        # Keras divides by the padded length. With this, all words weigh alike in any batch.
        weights = inputs["padding_mask"] * np.float32(tags.shape[1] / mean_length)
        yield chosen, Batch(inputs, tags, weights)
