"""Regenerates Tables 1 and 2 of Wang et al. 2015 as Markdown, beside the paper's figures.

Finished runs are kept in the results folder, so an interrupted script goes on where it stopped.
"""

from typing import Any

from benchmarks.runs import Runs, argument_parser, print_header, print_row

SHOWN = ["WS-353", "RG", "MC", "SCWS", "RW", "Google"]
PAPER = {
    "skipgram_plain": (68.7, 78.1, 71.5, 58.1, 37.2, 69.1),
    "skipgram_paragraph_vector": (69.2, 77.8, 72.9, 58.0, 39.6, 69.0),
    "skipgram_joint": (71.2, 78.6, 73.8, 57.9, 41.7, 71.4),
    "cbow_plain": (61.7, 77.8, 64.5, 57.2, 33.8, 65.7),
    "cbow_paragraph_vector": (62.4, 79.1, 65.8, 56.9, 34.2, 66.2),
    "cbow_joint": (64.2, 79.2, 66.4, 57.2, 37.1, 67.8),
    "concat_plain": (70.1, 76.0, 72.3, 54.6, 35.2, 70.2),
    "concat_paragraph_vector": (70.0, 77.1, 72.5, 57.2, 37.9, 70.6),
    "concat_joint": (71.7, 77.5, 74.8, 57.0, 39.4, 71.8),
    "glove": (68.6, 77.5, 77.2, 52.7, 39.2, 71.6),
}
GLOVE: dict[str, Any] = {"epochs": 12, "learning_rate": 0.15}
QUICK: dict[str, Any] = {"epochs": 1, "output": "negative_sampling"}
# Each setting removes one suspected cause of the harm that a parent does to CBOW.
SUSPECTS: list[tuple[str, dict[str, Any]]] = [
    ("cbow_paragraph_vector", {}),
    ("cbow_paragraph_vector", {"parent_rate": 0.1}),
    ("cbow_paragraph_vector", {"warmup_epochs": 1}),
    ("cbow_paragraph_vector", {"parent_weight": 0.25}),
    ("cbow_paragraph_vector", {"separate_parent": True}),
    ("cbow_joint", {}),
    ("cbow_joint", {"separate_parent": True}),
]


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument(
        "--quick-concat",
        action="store_true",
        help="train the three slowest rows for one epoch, with negative sampling",
    )
    arguments = parser.parse_args()
    runs = Runs(arguments)
    options = {"glove": GLOVE, "concat": QUICK if arguments.quick_concat else {}}
    done = {
        preset: runs.train(preset, reuse=True, **options.get(preset.split("_")[0], {}))
        for preset in PAPER
    }
    sampled: dict[str, Any] = {"reuse": True, "output": "negative_sampling"}
    plain = runs.train("cbow_plain", **sampled)
    suspects = [runs.train(preset, **sampled, **change) for preset, change in SUSPECTS]

    print(f"{runs.corpus.num_tokens:,} tokens, {runs.epochs} epochs")
    print_header("Ours (the paper's)", *SHOWN)
    for preset, figures in PAPER.items():
        pairs = zip(done[preset].scores(SHOWN), figures, strict=True)
        print_row(f"`{preset}`", *(f"{ours} ({theirs})" for ours, theirs in pairs))
    results = [done["glove"].results[name] for name in SHOWN]
    print_row("Covered", *(f"{result.covered:,} of {result.total:,}" for result in results))

    print_header("Joint minus", *SHOWN)
    for preset, run in done.items():
        context, _, hierarchy = preset.partition("_")
        if hierarchy in ("plain", "paragraph_vector"):
            print_row(f"`{preset}`", *done[f"{context}_joint"].differences(run, SHOWN))

    print_header("Minus `cbow_plain`", "Setting", *SHOWN)
    for (preset, change), run in zip(SUSPECTS, suspects, strict=True):
        setting = ", ".join(f"`{name}={value}`" for name, value in change.items())
        print_row(f"`{preset}`", setting, *run.differences(plain, SHOWN))


if __name__ == "__main__":
    main()
