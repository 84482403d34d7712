"""Scores `cmw_small`'s word vectors with and without a teacher, from characters alone."""

import argparse
from collections.abc import Iterator

import cmw_keras as ck
from benchmarks import Table, cmw_runs
from benchmarks.cmw_published import NEAREST
from benchmarks.runs import TEST_SETS
from cmw_keras.evaluation import Result, read_benchmark

SETS = {name: TEST_SETS[name] for name in ("WS-353", "RW", "MSR")}
SETS["SimLex"] = "similarity/EN-SIMLEX-999.txt"
WORDS = "good", "king", "river", "misinformativeness", "Xiatoujiao", "Minemoto"
NEIGHBOURS = 5


def add_arguments(parser: argparse.ArgumentParser) -> None:
    cmw_runs.add_arguments(parser)
    parser.add_argument(
        "--words", type=int, default=40_000, help="answers come from the teacher's first so many"
    )


def run(arguments: argparse.Namespace) -> Iterator[Table]:
    runs = cmw_runs.Models(arguments)
    sets = {name: read_benchmark(arguments.data / path) for name, path in SETS.items()}
    google = read_benchmark(arguments.data / TEST_SETS["Google"])
    sets["Semantic"] = google.category("semantic")
    words = runs.teacher.words[: arguments.words]

    def scores(vectors: ck.WordVectors) -> list[str]:
        closed = ck.WordVectors(words, vectors.embed(words))
        return [with_interval(ck.evaluate(closed, one)) for one in sets.values()]

    table = Table("scores", ["Vectors", "CPU minutes", *sets])
    models = {
        "No teacher": runs.trained(taught=False),
        "Warm start alone": runs.warm_started(),
        "Warm start, then the paper's objective": runs.trained(taught=True),
    }
    listed = {}
    for name, model in models.items():
        own = model.word_vectors()
        listed[name] = ck.WordVectors(words, own.embed(words), encoder=own.encoder)
        table.add(name, cmw_runs.cpu_minutes(model), *scores(listed[name]))
        print(table.rows[-1], flush=True)
    table.add("The teacher", None, *scores(runs.teacher))
    yield table

    untaught, _, taught = listed.values()
    table = Table("neighbours", ["Word", "No teacher", "With a teacher", "In the paper"])
    for word in WORDS:
        spelled = runs.corpus.text_settings.normalize(word)
        found = (one.most_similar(spelled, topn=NEIGHBOURS) for one in (untaught, taught))
        table.add(word, *(", ".join(other for other, _ in one) for one in found), NEAREST.get(word))
    yield table


def with_interval(result: Result) -> str:
    low, high = result.interval
    return f"{100 * result.score:.1f} ({100 * low:.0f}, {100 * high:.0f})"
