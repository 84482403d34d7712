"""Reruns the experiments of Li and Lyons 2016 at a laptop's scale, beside their figures.

    python -m benchmarks cmw_paper wikipedia.h5 unseen.h5 shakespeare.h5 data/ results/

Models are kept in the results folder after every 250 steps, and the same command resumes. Parts
named by `--only` can run at the same time, but for `tables` and `wikipedia`, which share a model.
"""

import argparse
from collections.abc import Callable
from pathlib import Path

from matplotlib.figure import Figure

import cmw_keras as ck
from benchmarks import cmw_published as published
from benchmarks.cmw_runs import STEPS_A_ROUND, hold_out_blocks, log_of, minutes_of, train_cmw
from benchmarks.runs import TEST_SETS, print_header, print_row
from cmw_keras.evaluation import read_benchmark
from cmw_keras.models.cmw import CMW

# About 45, 15 and 20 minutes on one AMD EPYC core, and twice that on a 2.6 GHz Xeon.
ROUNDS = {"wikipedia": 52, "optimizer": 17, "shakespeare": 36}
OPTIMIZERS = ("sgd", "adagrad", "adadelta")
MIN_COUNT = 10  # Levy and Goldberg's 100 is for a corpus over 100 times as large.
LEVY_EPOCHS = 5


class Experiments:
    def __init__(self, arguments: argparse.Namespace) -> None:
        self.arguments, self.corpus = arguments, ck.Corpus.open(arguments.wikipedia)
        arguments.results.mkdir(parents=True, exist_ok=True)

    def path(self, name: str, corpus: ck.Corpus) -> Path:
        return self.arguments.results / f"{name}-{corpus.fingerprint[:8]}.keras"

    def cmw(self, name: str, budget: str, corpus: ck.Corpus, **options: object) -> CMW:
        rounds = max(1, round(self.arguments.scale * ROUNDS[budget]))
        return train_cmw(self.path(f"{name}-{rounds}", corpus), corpus, rounds, **options)

    def levy(self, preset: str) -> ck.WordVectors:
        if not (path := self.path(preset, self.corpus)).exists():
            model = ck.create_model(preset, self.corpus, min_count=MIN_COUNT)
            model.fit(self.corpus, epochs=LEVY_EPOCHS, verbose=2)
            model.save(path)
        return ck.load_model(path).word_vectors()

    def wikipedia(self) -> None:
        model = self.cmw("wikipedia", "wikipedia", self.corpus)
        print_generation("Wikipedia", model, self.corpus, ck.Corpus.open(self.arguments.unseen))

    def shakespeare(self) -> None:
        training, held_out = hold_out_blocks(ck.Corpus.open(self.arguments.shakespeare))
        model = self.cmw("shakespeare", "shakespeare", training)
        print_generation("Shakespeare", model, training, held_out)

    def tables(self) -> None:
        """All three models choose their answers from the same words."""
        embedding, explicit = self.levy("levy_embedding"), self.levy("levy_explicit")
        own = self.cmw("wikipedia", "wikipedia", self.corpus).word_vectors()
        matrix = own.embed(embedding.words)
        print_nearest(ck.WordVectors(embedding.words, matrix, encoder=own.encoder))
        ours = ck.WordVectors(embedding.words, matrix)
        print_analogies([embedding, explicit, ours], self.arguments.data)

    def optimizers(self) -> None:
        models = {
            name: self.cmw(name, "optimizer", self.corpus, optimizer=name, falling_rate=False)
            for name in OPTIMIZERS
        }
        print_curves(models)
        draw_curves(models).savefig(self.arguments.results / "cmw-optimizers.png", dpi=110)


def print_nearest(vectors: ck.WordVectors) -> None:
    print_header("Word", "In the vocabulary", "Nearest other words", "In the paper")
    for word, theirs in published.NEAREST.items():
        nearest = ", ".join(other for other, _ in vectors.most_similar(word, topn=3))
        print_row(word, "yes" if word in vectors else "no", nearest, theirs)


def print_analogies(models: list[ck.WordVectors], data: Path) -> None:
    """Each model by the method behind the paper's column for it, and CMW by both."""
    scored = [*((model, "3cosmul") for model in models), (models[-1], "3cosadd")]
    print_header(
        *("Category", "Covered", "Embedding", "Explicit", "CMW", "CMW, 3CosAdd"),
        *("Paper: embedding", "explicit", "CMW"),
    )
    for name, rows in published.ACCURACY.items():
        questions = read_benchmark(data / TEST_SETS[name])
        results = [ck.evaluate(model, questions, method=method) for model, method in scored]
        for category, theirs in rows.items():
            parts = [one if category == "all" else one.categories[category] for one in results]
            print_row(
                f"**{name}**" if category == "all" else category,
                f"{parts[0].covered:,} of {parts[0].total:,}",
                *(f"{100 * part.score:.1f}" for part in parts),
                *(f"{score:.1f}" for score in theirs),
            )


def print_generation(name: str, model: CMW, corpus: ck.Corpus, held_out: ck.Corpus) -> None:
    facts = name, f"{minutes_of(model):.0f}", f"{model.bits_per_character(held_out):.2f}"
    new, words = published.NEW_WORDS[name]
    runs = {heat: model.generate_from(corpus, temperature=heat) for heat in (0.5, 1.0)}
    print_header(
        *("Corpus", "Minutes", "Bits a character", "Temperature"),
        *("Words", "Distinct", "Not in the corpus", "Paper"),
    )
    for heat, samples in runs.items():
        counts = f"{len(samples.words):,}", f"{samples.distinct_words:,}"
        print_row(*facts, str(heat), *counts, f"{samples.new_share:.1%}", f"{new / words:.1%}")
    for heat, samples in runs.items():
        print(f"\nAt {heat}: {samples.texts[0]}")


def print_curves(models: dict[str, CMW]) -> None:
    parts = "neighbor", "character", "text"
    print_header("Optimizer", "Minutes", "Steps", *(f"Validation: {part}" for part in parts))
    for name, model in models.items():
        log = log_of(model)
        for rounds in sorted({min(4, len(log)), len(log)}):
            minutes = sum(one["seconds"] for one in log[:rounds]) / 60
            losses = (f"{log[rounds - 1][f'val_{part}_loss']:.3f}" for part in parts)
            print_row(name, f"{minutes:.0f}", f"{rounds * STEPS_A_ROUND:,}", *losses)


def draw_curves(models: dict[str, CMW]) -> Figure:
    figure = Figure(figsize=(9, 3.4), layout="constrained")
    for axes, part in zip(figure.subplots(1, 2), ("neighbor", "character"), strict=True):
        for number, (name, model) in enumerate(models.items()):
            log = log_of(model)
            steps = [STEPS_A_ROUND * (1 + place) for place in range(len(log))]
            for prefix, style, side in ("", ":", "training"), ("val_", "-", "validation"):
                losses = [one[f"{prefix}{part}_loss"] for one in log]
                axes.plot(steps, losses, f"C{number}{style}", label=f"{name}, {side}")
        axes.set(xlabel="Steps", ylabel="Cross entropy, nats", title=f"{part}_loss")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside right center", frameon=False)
    return figure


def main() -> None:
    parts: dict[str, Callable[[Experiments], None]] = {
        "wikipedia": Experiments.wikipedia,
        "tables": Experiments.tables,
        "optimizers": Experiments.optimizers,
        "shakespeare": Experiments.shakespeare,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("wikipedia", help="a corpus with trees, case and punctuation")
    parser.add_argument("unseen", help="a corpus of other articles")
    parser.add_argument("shakespeare", help="a corpus with trees, case and punctuation")
    parser.add_argument("data", type=Path, help="the folder that holds analogy/")
    parser.add_argument("results", type=Path, help="a folder for the models and the figure")
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies every CMW budget")
    experiments = Experiments(parser.parse_args())
    for name in experiments.arguments.only:
        parts[name](experiments)


if __name__ == "__main__":
    main()
