"""Changes one thing at a time in `cmw_joint`, and scores each half of every benchmark.

It keeps each trained model in the results folder, and prints Markdown tables.
"""

from functools import cache
from typing import Any

import numpy as np

import cmw_keras as ck
from benchmarks.probes import SETS, Probes
from benchmarks.runs import Runs, argument_parser, print_header, print_row
from cmw_keras.evaluation import Result, compare_results
from cmw_keras.models import PRESETS

# Changes to training, and then changes to how the same trained tables become vectors.
TRAINING: dict[str, dict[str, Any]] = {
    "The preset": {},
    "No stems": {"stems": 0},
    "No edge n-grams": {"edges": ()},
    "Neither": {"stems": 0, "edges": ()},
    "No parent": {"hierarchy": "plain"},
    "Sentence parent": {"hierarchy": "sentence_vector"},
    "Paragraph parent": {"hierarchy": "paragraph_vector"},
    "All three levels": {"hierarchy": "joint"},
    "Position weights": {"positions": 1},
    "SGD": {"optimizer": "sgd"},
    "5 negatives": {"negatives": 5},
}
FINISHING: dict[str, dict[str, Any]] = {
    "Stems not weighted": {"stem_weight": 1},
    "No output vectors": {"output_weight": 0},
    "No centring": {"centred": False},
    "No whitening": {"whitening": 0},
}


@cache
def first_stages(corpus: ck.Corpus) -> tuple[Any, list[list[str]]]:
    """A model that can spell, and its stems. No row changes these, so all share them."""
    model = ck.create_model("cmw_joint", corpus, dimension=1)
    model.fit(corpus, steps_per_epoch=1, verbose=0)
    return model, list(model.read().stems(model.vocabulary.words))


def trained(runs: Runs, row: str) -> Any:
    path = runs.folder / f"ablation, {row}.keras"
    if not path.exists():
        first, stems = first_stages(runs.corpus)
        model = ck.create_model("cmw_joint", runs.corpus, **TRAINING[row])
        model.speller.set_weights(first.speller.get_weights())
        model.character_loss.assign(first.character_loss)
        model.assign_stems(stems)
        model.fit(runs.corpus, epochs=runs.epochs, verbose=2)
        model.save(path)
    return ck.load_model(path, compile=False)


def vectors(runs: Runs, row: str) -> ck.WordVectors:
    model, preset = trained(runs, row if row in TRAINING else "The preset"), PRESETS["cmw_joint"]
    usual = {name: getattr(preset.settings, name) for one in FINISHING.values() for name in one}
    model.settings = model.settings.override(usual | FINISHING.get(row, {}))
    return model.word_vectors()


def cell(result: Result, base: Result) -> str:
    """In bold if its paired 95% interval against the preset excludes zero."""
    low, high = (0, 0) if result is base else compare_results(result, base).interval
    return f"**{100 * result.score:.1f}**" if low > 0 or high < 0 else f"{100 * result.score:.1f}"


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--train", nargs="+", choices=TRAINING, help="only train these rows")
    arguments = parser.parse_args()
    runs = Runs(arguments)
    if arguments.train:
        for row in arguments.train:
            trained(runs, row)
        return
    halves = {half: Probes.read(arguments.data, runs.corpus, half) for half in ("tuning", "other")}
    scores = {}
    for row in TRAINING | FINISHING:
        own = vectors(runs, row)
        scores[row] = {half: probes.score(own, SETS) for half, probes in halves.items()}
    for half in halves:
        print_header(f"The {half} half", *SETS, "Mean")
        for row, results in scores.items():
            cells = [cell(results[half][name], scores["The preset"][half][name]) for name in SETS]
            mean = np.mean([result.score for result in results[half].values()])
            print_row(row, *cells, f"{100 * mean:.1f}")


if __name__ == "__main__":
    main()
