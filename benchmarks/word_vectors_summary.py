"""Makes the README's table and chart from the saved results of `word_vectors`."""

import argparse
from collections.abc import Iterator
from typing import Any

from benchmarks import Table, published
from benchmarks.probes import SETS
from benchmarks.word_vectors import MEAN, OURS, PEERS, label_of
from cmw_keras.plots.canvas import colour, panels

CHART = published.ROOT / "docs/benchmarks/score-against-time.png"
OTHER_LANGUAGES = {
    "German similarity": ("de", MEAN),
    "German semantic": ("de", "semantic-analogies"),
    "German syntactic": ("de", "syntactic-analogies"),
    "Turkish similarity": ("tr", MEAN),
    "Turkish analogies": ("tr", "analogies"),
}


def rows_of(name: str) -> dict[str, dict[str, Any]]:
    """A saved table's rows, by label."""
    table, _ = published.load("word_vectors")[name]
    return {str(row[0]): dict(zip(table.columns, row, strict=True)) for row in table.rows}


def draw_chart() -> None:
    figure, (axes,) = panels(1, 1, (6.4, 3.4))
    for number, name in enumerate([f"`{OURS}`", *PEERS]):
        rows = [row for label, row in rows_of("time").items() if label.startswith(name)]
        minutes, scores = [row["Seconds"] / 60 for row in rows], [row["Mean score"] for row in rows]
        axes.plot(minutes, scores, "o-", color=colour(number))
        title = f"gensim {name}" if number else OURS
        offset = {"skip-gram": (50, -3), "CBOW": (-50, 4)}.get(name, (0, 7))  # clear of the lines
        place = {"xytext": offset, "textcoords": "offset points", "ha": "center"}
        axes.annotate(title, (minutes[-1], scores[-1]), color=colour(number), **place)
    axes.set(xlabel="Minutes of training on 2 cores", ylabel="Mean score on seven English sets")
    axes.set_xlim(0, 1.1 * axes.get_xlim()[1])
    axes.margins(y=0.12)
    figure.savefig(CHART, dpi=110)


def run(arguments: argparse.Namespace) -> Iterator[Table]:
    labels = {label_of(name, 5): f"gensim {name}" for name in PEERS} | {f"`{OURS}`": f"`{OURS}`"}
    english, rows = Table("english", ["English", *SETS, "Misspelt"]), rows_of("en")
    others = Table("other-languages", ["", *OTHER_LANGUAGES])
    for label, shown in labels.items():
        english.add(shown, *(rows[label][column] for column in english.columns[1:]))
        others.add(shown, *(rows_of(at)[label][column] for at, column in OTHER_LANGUAGES.values()))
    draw_chart()
    yield english
    yield others
