"""Trains `cmw_joint` with its defaults on each source and seed, and looks for collapse.

Finishing would hide a collapse, so the cosine and rank are those of the vectors as trained.
"""

import argparse
from pathlib import Path

import numpy as np
from scipy import special

import cmw_keras as ck
from benchmarks.probes import SETS, Probes
from benchmarks.runs import print_header, print_row
from cmw_keras.vectors.algebra import unit_rows

AS_TRAINED = {"stem_weight": 1, "output_weight": 0, "centred": False, "whitening": 0}


def spread(matrix: np.ndarray) -> list[str]:
    """The mean cosine of two words, and the centred effective rank (Roy and Vetterli 2007)."""
    units = unit_rows(matrix)
    mean = units.mean(axis=0)
    values = np.linalg.svd(units - mean, compute_uv=False)
    return [f"{mean @ mean:.2f}", f"{np.exp(special.entr(values / values.sum()).sum()):.0f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds similarity/ and analogy/")
    parser.add_argument("sources", nargs="+", type=Path, help="files or folders of text")
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--epochs", type=int, default=5)
    arguments = parser.parse_args()
    print_header(
        "Source", "Tokens", "Seed", "Loss", "Cosine", "Rank", "Rank, finished", "Mean score"
    )
    for source in arguments.sources:
        corpus = ck.Corpus.build(source, lowercase=True, punctuation=False)
        probes = Probes.read(arguments.data, corpus)
        for seed in range(arguments.seeds):
            model = ck.create_model("cmw_joint", corpus, seed=seed)
            losses = model.fit(corpus, epochs=arguments.epochs, verbose=0).history["loss"]
            vectors = model.word_vectors()
            scores = [result.score for result in probes.score(vectors, SETS).values()]
            model.settings = model.settings.override(AS_TRAINED)
            print_row(
                source.name,
                f"{corpus.num_tokens:,}",
                str(seed),
                f"{losses[0]:.2f} to {losses[-1]:.2f}",
                *spread(model.word_vectors().matrix),
                spread(vectors.matrix)[1],
                "Not covered" if np.isnan(scores).any() else f"{100 * np.mean(scores):.1f}",
            )


if __name__ == "__main__":
    main()
