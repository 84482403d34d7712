"""Compares CMW's neighbour loss with that of the best unigram model."""

from itertools import product
from typing import Any

import numpy as np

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
    rows, scorer = [], model.network.triple_scorer
    for groups, batch in held_out.with_triples(0):
        losses, _ = scorer.predict_on_batch({name: batch[name] for name in scorer.input})
        for triples, pack in zip(groups, losses, strict=True):
            for triple, loss in zip(triples, pack, strict=False):  # A last pack is padded.
                if len(targets := held_out.targets(triple)):
                    rows.append((triple.document, loss, -unigram[targets].mean()))
    documents, ours, theirs = np.array(rows, float).T
    return {
        "triples": len(rows),
        "unigram": theirs.mean(),
        "cmw": ours.mean(),
        "gain": (theirs - ours).mean(),
        "interval": document_interval(theirs - ours, documents),
    }


def document_interval(values: np.ndarray, documents: np.ndarray) -> list[float]:
    """The 95% interval of the values' mean, by resampling the documents that they are from."""
    _, documents = np.unique(documents, return_inverse=True)
    sums, sizes = np.bincount(documents, values), np.bincount(documents)
    draws = np.random.default_rng(0).integers(len(sizes), size=(RESAMPLES, len(sizes)))
    return np.quantile(sums[draws].sum(axis=1) / sizes[draws].sum(axis=1), [0.025, 0.975]).tolist()
