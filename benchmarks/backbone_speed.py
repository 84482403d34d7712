"""Times a training step through CMW's backbone, and through a table of 100,000 words."""

import argparse
import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import keras
import numpy as np
from keras import ops

import cmw_keras as ck
from benchmarks import Table
from benchmarks.backbone_runs import BATCH_SIZE, WORD_LENGTH, ewt_path, read_conllu, start_run

LENGTHS = {"Short": range(6, 11), "Long": range(35, 51)}
WORDS = 100_000

Step = Callable[[], object]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("data", type=Path, help="the folder that holds treebanks/")
    parser.add_argument("--steps", type=int, default=7, help="timed, of each network")


def run(arguments: argparse.Namespace) -> Iterator[Table]:
    start_run(0)
    backend, treebank = keras.backend.backend(), ewt_path(arguments.data, "train")
    modes = [False, True] if backend == "tensorflow" else [True]
    corpus = ck.Corpus.build(treebank)
    model = ck.create_model("cmw_small", corpus)
    model.fit(corpus, epochs=1, verbose=0)  # so that its cuts are a trained model's
    backbone, sentences = model.to_backbone(), read_conllu(treebank)

    columns = ["XLA", "Sentences", "Tokens", "CMW", "LSTM and mean", "Ratio"]
    formats = {"CMW": "{:.0f} ms", "LSTM and mean": "{:.0f} ms", "Ratio": "{:.2f}"}
    table = Table(f"cmw-{backend}", columns, formats=formats)
    for xla in modes:
        for name, lengths in LENGTHS.items():
            chosen = [one for one in sentences if len(one.words) in lengths][:BATCH_SIZE]
            texts, heads = [one.words for one in chosen], [one.heads for one in chosen]
            inputs = backbone.preprocess(texts, heads=heads, word_length=WORD_LENGTH)
            steps = [step_of(one, inputs, "adam", xla) for one in (backbone, stock_like(backbone))]
            ours, stock = milliseconds(steps, arguments.steps)
            tokens = f"{lengths[0]} to {lengths[-1]}"
            table.add("Yes" if xla else "No", name, tokens, ours, stock, ours / stock)
    yield table
    yield table_steps(backend, modes, arguments.steps)


def stock_like(backbone: keras.Model) -> keras.Model:
    """The same sizes, with Keras's LSTM, and a mean of the words in place of stems and tree."""
    given, units = backbone.get_layer("character_embedding"), backbone.get_layer("forward").units
    embedding = keras.layers.Embedding(given.input_dim, given.output_dim, mask_zero=True)
    characters, mask = backbone.input["characters"], backbone.input["padding_mask"]
    words = ReadWords(embedding, keras.layers.Bidirectional(keras.layers.LSTM(units)))(characters)
    pooled = keras.layers.GlobalAveragePooling1D()(words, mask=mask)
    return keras.Model({"characters": characters, "padding_mask": mask}, {"pooled_output": pooled})


class ReadWords(keras.layers.Layer):
    """Runs all the words as one batch. `TimeDistributed` would loop over them, which is slower."""

    def __init__(self, embedding: keras.Layer, lstm: keras.Layer) -> None:
        super().__init__()
        self.embedding, self.lstm = embedding, lstm

    def build(self, input_shape: tuple[int | None, ...]) -> None:
        self.dimension = self.lstm(self.embedding(np.ones((1, 1), "int32"))).shape[-1]

    def call(self, characters: keras.KerasTensor) -> keras.KerasTensor:
        texts, tokens, width = ops.shape(characters)
        words = self.lstm(self.embedding(ops.reshape(characters, (-1, width))))
        return ops.reshape(words, (texts, tokens, self.dimension))

    def compute_output_shape(self, input_shape: tuple[int | None, ...]) -> tuple[int | None, ...]:
        return (*input_shape[:2], self.dimension)


def table_steps(backend: str, modes: list[bool], count: int) -> Table:
    """The vectors' values do not matter here, so the model is not trained."""
    texts = np.arange(WORDS).astype(str).reshape(-1, 20).tolist()
    model = ck.create_model("skipgram_plain", texts, min_count=1, dimension=300, subsample=0)
    warnings.filterwarnings("ignore", "This model is not trained")
    optimizers: dict[str, Callable[[], keras.Optimizer]] = {
        "Adam": keras.optimizers.Adam,
        "Adagrad": keras.optimizers.Adagrad,
        "Our Adagrad": ck.optimizers.Adagrad,
        "Our Adagrad, `sparse`": ck.optimizers.Adagrad,
    }
    columns = [*optimizers, "`Embedding` and Adam"]
    table = Table(
        f"table-{backend}", ["XLA", *columns], formats=dict.fromkeys(columns, "{:.0f} ms")
    )
    for xla in modes:
        steps = []
        for name, optimizer in optimizers.items():
            backbone = model.to_backbone()
            backbone.get_layer("word_table").sparse = "sparse" in name
            inputs = backbone.preprocess(texts[:BATCH_SIZE])
            steps.append(step_of(backbone, inputs, optimizer(), xla))
        ids = keras.Input((None,), dtype="int32", name="word_ids")
        mean = keras.layers.GlobalAveragePooling1D()(keras.layers.Embedding(WORDS, 300)(ids))
        plain = keras.Model({"word_ids": ids}, {"pooled_output": mean})
        steps.append(step_of(plain, inputs, "adam", xla))
        table.add("Yes" if xla else "No", *milliseconds(steps, count))
    return table


def step_of(
    backbone: keras.Model,
    inputs: dict[str, np.ndarray],
    optimizer: str | keras.Optimizer,
    xla: bool,
) -> Step:
    """One training step of a classifier on the backbone."""
    scores = keras.layers.Dense(2, "softmax")(backbone(backbone.input)["pooled_output"])
    classifier = keras.Model(backbone.input, scores)
    classifier.compile(optimizer, "sparse_categorical_crossentropy", jit_compile=xla)
    inputs = {name: inputs[name] for name in backbone.input}
    return partial(classifier.train_on_batch, inputs, np.arange(BATCH_SIZE) % 2)


def milliseconds(steps: list[Step], count: int) -> list[float]:
    """Each step's median CPU time. They take turns, after two rounds that compile them."""
    times = np.zeros((2 + count, len(steps)))
    for row in times:
        for column, step in enumerate(steps):
            start = time.process_time()
            step()
            row[column] = time.process_time() - start
    return (1000 * np.median(times[2:], axis=0)).tolist()
