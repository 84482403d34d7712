"""Runs a paper's whole experiment: prepares the text, trains its models, and scores them.

Finished steps are skipped and a cut one resumes, so after any failure run the same command again.
"""

import argparse
import sys
import zlib
from pathlib import Path
from typing import NamedTuple

import cmw_keras as ck
from cmw_keras.cli.app import run, set_up_process


class Recipe(NamedTuple):
    """`runs` has each preset's arguments to `cmw-keras train`. A `parsed` corpus has trees."""

    runs: dict[str, str]
    benchmarks: list[str]
    parsed: bool


_ANALOGIES = ["analogy/questions-words.txt", "analogy/msr.csv"]
_PAIRS = ["EN-WS-353-ALL", "EN-RG-65", "EN-MC-30", "scws-ratings", "EN-RW-STANFORD"]
_WANG = ("_plain", "_paragraph_vector", "_joint")
# Li and Lyons take 5,000 steps of 51,200 triples, which is 12 passes over their training triples.
_CMW = "--epochs 12 --validation-split 0.2"

RECIPES = {
    "wang": Recipe(
        # The paper gives no number of epochs, so these are word2vec's and GloVe's own.
        {
            name: "--epochs 5"
            for name in ck.list_presets()
            if name.endswith(_WANG) and name != "cmw_joint"
        }
        | {"glove": "--epochs 15"},
        [*(f"similarity/{name}.txt" for name in _PAIRS), _ANALOGIES[0]],
        parsed=False,
    ),
    "cmw-wikipedia": Recipe(
        {"cmw_wikipedia": _CMW, "levy_embedding": "--epochs 5", "levy_explicit": "--epochs 1"},
        _ANALOGIES,
        parsed=True,
    ),
    "cmw-shakespeare": Recipe({"cmw_shakespeare": _CMW}, [], parsed=True),
}


def commands(arguments: argparse.Namespace) -> list[list[str]]:
    """What is left to do, as arguments to `cmw-keras`."""
    recipe, folder = RECIPES[arguments.recipe], arguments.folder
    corpus, steps = folder / f"{arguments.recipe}.h5", []
    if not corpus.exists():
        text = (
            ["--parser", arguments.parser] if recipe.parsed else ["--lowercase", "--no-punctuation"]
        )
        steps.append(["prepare", arguments.source, "-o", corpus, *text])
    changes = [word for change in arguments.set for word in ("--set", change)]
    changes += ["--epochs", arguments.epochs] if arguments.epochs else []
    # A trial's model has a name of its own, so that the real run does not take it for done.
    trial = f"-trial-{zlib.crc32(repr(changes).encode()):08x}" if changes else ""
    for preset in arguments.presets or recipe.runs:
        model = folder / f"{preset}{trial}.keras"
        if not model.exists():
            options = recipe.runs.get(preset, "").split()
            steps.append(["train", preset, corpus, "-o", model, "--resume", *options, *changes])
        if recipe.benchmarks and arguments.data:
            steps.append(
                ["evaluate", model, *(arguments.data / name for name in recipe.benchmarks)]
            )
        if preset.startswith("cmw_") and recipe.parsed:
            steps.append(["generate", model, "--corpus", corpus, "--temperature", 0.5])
    return [list(map(str, step)) for step in steps]


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recipe", choices=RECIPES)
    parser.add_argument("source", help="the dump, or any text that `cmw-keras prepare` reads")
    parser.add_argument("folder", type=Path, help="where the corpus and the models go")
    parser.add_argument("--data", type=Path, help="from download.py; without it, nothing is scored")
    parser.add_argument("--parser", default="spacy", help="spacy, corenlp (the paper's) or chain")
    parser.add_argument("--presets", nargs="+", help="train only these")
    parser.add_argument("--epochs", type=int, help="for a trial, in place of the recipe's")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    arguments = parser.parse_args(argv)
    arguments.folder.mkdir(parents=True, exist_ok=True)
    for command in commands(arguments):
        print(f"\n{command[0]}: {command[1]}", flush=True)
        if status := run(command):
            return status
    return 0


if __name__ == "__main__":
    set_up_process()
    sys.exit(main(sys.argv[1:]))
