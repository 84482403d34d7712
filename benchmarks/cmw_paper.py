"""Reruns the experiments of Li and Lyons 2016 beside their figures.

Shakespeare is trained as published, and Wikipedia at a laptop's scale, with `cmw_small`.

Models are kept in the results folder after every 250 steps, and the same command resumes.
"""

import argparse
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

from matplotlib.figure import Figure

import cmw_keras as ck
from benchmarks import Table
from benchmarks import cmw_published as published
from benchmarks.cmw_rounds import STEPS_A_ROUND, hold_out_blocks, log_of, train_cmw
from benchmarks.runs import TEST_SETS
from cmw_keras.evaluation import read_benchmark
from cmw_keras.models.cmw import CMW

PARTS = "wikipedia", "tables", "shakespeare"
WIKIPEDIA_STEPS = 6500
# The paper trains with SGD, and has the other two converge within 1,000 steps.
SHAKESPEARE_STEPS = {"sgd": 5000, "adagrad": 1000, "adadelta": 1000}
OPTIMIZERS = {"sgd": "SGD", "adagrad": "Adagrad", "adadelta": "Adadelta", "adam": "Adam"}
MIN_COUNT = 10  # Levy and Goldberg's 100 is for a corpus over 100 times as large.
LEVY_EPOCHS = 5


class Experiments:
    def __init__(self, arguments: argparse.Namespace) -> None:
        self.arguments = arguments
        arguments.results.mkdir(parents=True, exist_ok=True)

    @cached_property
    def corpus(self) -> ck.Corpus:
        return ck.Corpus.open(self.arguments.wikipedia)

    def path(self, name: str, corpus: ck.Corpus) -> Path:
        return self.arguments.results / f"{name}-{corpus.fingerprint[:8]}.keras"

    def cmw(self, preset: str, optimizer: str, steps: int, corpus: ck.Corpus) -> CMW:
        rounds = max(1, round(self.arguments.scale * steps / STEPS_A_ROUND))
        path = self.path(f"{preset}-{optimizer}-{rounds}", corpus)
        return train_cmw(path, preset, corpus, rounds, optimizer=optimizer)

    def levy(self, preset: str) -> ck.WordVectors:
        if not (path := self.path(preset, self.corpus)).exists():
            model = ck.create_model(preset, self.corpus, min_count=MIN_COUNT)
            model.fit(self.corpus, epochs=LEVY_EPOCHS, verbose=2)
            model.save(path)
        return ck.load_model(path).word_vectors()

    def wikipedia(self) -> Iterator[Table]:
        model = self.cmw("cmw_small", "adam", WIKIPEDIA_STEPS, self.corpus)
        unseen = ck.Corpus.open(self.arguments.unseen)
        yield generation("Wikipedia", {"adam": model}, self.corpus, unseen)

    def shakespeare(self) -> Iterator[Table]:
        training, held_out = hold_out_blocks(ck.Corpus.open(self.arguments.shakespeare))
        models = {
            name: self.cmw("cmw_shakespeare", name, steps, training)
            for name, steps in SHAKESPEARE_STEPS.items()
        }
        yield curves(models)
        draw_curves(models).savefig(self.arguments.results / "cmw-optimizers.png", dpi=110)
        yield generation("Shakespeare", models, training, held_out)

    def tables(self) -> Iterator[Table]:
        """All three models choose their answers from the same words."""
        embedding, explicit = self.levy("levy_embedding"), self.levy("levy_explicit")
        vectors = self.cmw("cmw_small", "adam", WIKIPEDIA_STEPS, self.corpus).word_vectors()
        matrix = vectors.embed(embedding.words)
        ours = ck.WordVectors(embedding.words, matrix)
        yield analogies([embedding, explicit, ours], self.arguments.data)


def analogies(models: list[ck.WordVectors], data: Path) -> Table:
    """Each model by the method behind the paper's column for it."""
    scored = list(zip(models, ("3cosmul", "3cosmul", "3cosadd"), strict=True))
    ours, theirs = ["Embedding", "Explicit", "CMW"], ["Paper: embedding", "explicit", "CMW"]
    table = Table("analogies", ["Category", "Covered", *ours, *theirs])
    for name, rows in published.ACCURACY.items():
        questions = read_benchmark(data / TEST_SETS[name])
        results = [ck.evaluate(model, questions, method=method) for model, method in scored]
        for category, figures in rows.items():
            parts = [one if category == "all" else one.categories[category] for one in results]
            table.add(
                f"**{name}**" if category == "all" else category,
                f"{parts[0].covered:,} of {parts[0].total:,}",
                *(100 * part.score for part in parts),
                *figures,
            )
    return table


def generation(name: str, models: dict[str, CMW], corpus: ck.Corpus, held_out: ck.Corpus) -> Table:
    counts = "Words", "Distinct", "Not in the corpus", "Paper"
    table = Table(name.lower(), ["Optimizer", "Steps", "Bits a character", "Temperature", *counts])
    new, words = published.NEW_WORDS[name]
    for optimizer, model in models.items():
        bits = model.bits_per_character(held_out)
        facts = OPTIMIZERS[optimizer], STEPS_A_ROUND * len(log_of(model)), f"{bits:.2f}"
        for temperature in 0.5, 1.0:
            samples = model.generate_from(corpus, temperature=temperature)
            shares = f"{samples.new_share:.1%}", f"{new / words:.1%}"
            table.add(*facts, temperature, len(samples.words), samples.distinct_words, *shares)
            print(f"{optimizer} at {temperature}: {samples.texts[0]}")
    return table


def curves(models: dict[str, CMW]) -> Table:
    """The validation losses after the first round, 1,000 steps and the last round."""
    parts = {"neighbor": "Neighbour words", "character": "Characters", "text": "Running text"}
    table = Table("optimizers", ["Optimizer", "Steps", *parts.values()])
    table.formats = dict.fromkeys(parts.values(), "{:.3f}")
    for name, model in models.items():
        log = log_of(model)
        for rounds in sorted({1, min(1000 // STEPS_A_ROUND, len(log)), len(log)}):
            losses = (log[rounds - 1][f"val_{part}_loss"] for part in parts)
            table.add(OPTIMIZERS[name], rounds * STEPS_A_ROUND, *losses)
    return table


def draw_curves(models: dict[str, CMW]) -> Figure:
    figure = Figure(figsize=(11, 3.4), layout="constrained")
    for axes, part in zip(figure.subplots(1, 3), ("neighbor", "character", "text"), strict=True):
        for number, (name, model) in enumerate(models.items()):
            log = log_of(model)
            steps = [STEPS_A_ROUND * (1 + place) for place in range(len(log))]
            for prefix, style, side in ("", ":", "training"), ("val_", "-", "validation"):
                losses = [one[f"{prefix}{part}_loss"] for one in log]
                axes.plot(steps, losses, f"C{number}{style}", label=f"{OPTIMIZERS[name]}, {side}")
        axes.set(xlabel="Steps", ylabel="Cross entropy, nats", title=f"{part}_loss")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside right center", frameon=False)
    return figure


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("wikipedia", help="a corpus with trees, case and punctuation")
    parser.add_argument("unseen", help="a corpus of other articles")
    parser.add_argument("shakespeare", help="a corpus with trees, case and punctuation")
    parser.add_argument("data", type=Path, help="the folder that holds analogy/")
    parser.add_argument("results", type=Path, help="a folder for the models and the figure")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies every CMW budget")


def run(arguments: argparse.Namespace) -> Iterator[Table]:
    experiments = Experiments(arguments)
    for name in arguments.only:
        yield from getattr(experiments, name)()
