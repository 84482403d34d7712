"""Trains `cmw_small`, and compares its held-out neighbour loss with a unigram model's.

    python -m benchmarks cmw_validation train.h5 --unseen other.h5 --epochs 2

Corpora come from `cmw-keras prepare`, with trees. A fifth of the triples is held out, as in the
paper. Neighbouring triples share sentences, so those targets are not new to the model; `--unseen`
also scores a corpus of other documents, whose targets are.
"""

import argparse
import json
from itertools import product
from typing import Any

import numpy as np

from cmw_keras.corpus import Corpus
from cmw_keras.models import create_model
from cmw_keras.models.cmw import CMW
from cmw_keras.models.cmw.batches import TripleBatches

RESAMPLES = 2000


def target_mass(batches: TripleBatches, size: int) -> np.ndarray:
    """How much of the loss falls on each word: a triple shares one unit among its targets."""
    mass = np.zeros(size)
    for triple in batches.triples.shuffled(np.random.default_rng(0)):
        targets = batches.targets(triple)
        np.add.at(mass, targets, 1 / max(len(targets), 1))
    return mass


def best_unigram(model: CMW, training: TripleBatches, held_out: TripleBatches) -> np.ndarray:
    """The log probabilities of the best of a family of unigram models.

    The family mixes the training targets' frequencies with the corpus counts that the model's bias
    starts from, and raises the mixture to a power. Choosing on the held-out targets favours it.
    """
    counts = model.vocabulary.counts
    seen, wanted = (target_mass(batches, len(counts)) for batches in (training, held_out))
    candidates = []
    for share, power in product(np.linspace(0.05, 1, 20), np.linspace(0.8, 1.2, 21)):
        weights = (share * counts / counts.sum() + (1 - share) * seen / seen.sum()) ** power
        candidates.append(np.log(weights / weights.sum()))
    return max(candidates, key=lambda candidate: candidate @ wanted)


def compare(model: CMW, training: TripleBatches, held_out: TripleBatches) -> dict[str, Any]:
    """Both losses on the same targets, with a paired 95% interval that resamples documents."""
    unigram = best_unigram(model, training, held_out)
    rows = []
    for groups, batch in held_out.with_triples(0):
        del batch["text"]
        losses, _ = model.network.triple_scorer.predict_on_batch(batch)
        for triples, pack in zip(groups, losses, strict=True):
            for triple, loss in zip(triples, pack, strict=False):  # A last pack is padded.
                if len(targets := held_out.targets(triple)):
                    rows.append((triple.document, loss, -unigram[targets].mean()))
    documents, ours, theirs = np.array(rows, float).T
    _, documents = np.unique(documents, return_inverse=True)
    gains, sizes = np.bincount(documents, theirs - ours), np.bincount(documents)
    draws = np.random.default_rng(0).integers(len(sizes), size=(RESAMPLES, len(sizes)))
    interval = np.quantile(gains[draws].sum(axis=1) / sizes[draws].sum(axis=1), [0.025, 0.975])
    return {
        "triples": len(rows),
        "documents": len(sizes),
        "unigram": round(theirs.mean(), 4),
        "cmw": round(ours.mean(), 4),
        "gain": round((theirs - ours).mean(), 4),
        "interval": interval.round(4).tolist(),
    }


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("corpus", help="the corpus to train on")
    parser.add_argument("--unseen", help="a corpus of other documents to score")
    parser.add_argument("--epochs", type=int, default=2)
    parser.add_argument("--options", type=json.loads, default={}, help="settings, as JSON")
    parser.add_argument("--save", help="where to keep the trained model")
    arguments = parser.parse_args()

    corpus = Corpus.open(arguments.corpus)
    unseen = Corpus.open(arguments.unseen) if arguments.unseen else None
    model = create_model("cmw_small", corpus, **arguments.options)
    # `compare` scores the held-out triples, so `fit` need not.
    model.fit(corpus, epochs=arguments.epochs, validation_split=0.2, validation_freq=[], verbose=2)
    if arguments.save:
        model.save(arguments.save)

    training, held_out = model.make_batches(corpus, 0.2, training=False)
    results = {"held-out triples": compare(model, training, held_out)}
    if unseen:
        batches, _ = model.make_batches(unseen, 0.0, training=False)
        results["unseen documents"] = compare(model, training, batches)
    for name, result in results.items():
        print(f"{name}: {json.dumps(result)}")


if __name__ == "__main__":
    main()
