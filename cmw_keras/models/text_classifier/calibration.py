"""Fitting the `Calibration`, which turns scores into probabilities, to unseen texts.

A model is too sure of its own training texts, and holding some out would cost accuracy. So small
stand-ins are trained as the model is, and each scores texts that it has not seen.
"""

import numpy as np
from scipy import optimize

from cmw_keras.classifier.calibration import Calibration
from cmw_keras.kernels.text.features import BIAS
from cmw_keras.kernels.text.hinge import Descent, Weights, class_scores
from cmw_keras.models.text_classifier import start
from cmw_keras.models.text_classifier.batches import ClassBatches
from cmw_keras.models.text_classifier.examples import Examples
from cmw_keras.models.text_classifier.settings import ClassifierSettings, adagrad_options

FOLDS = 5
SCORED_TEXTS = 1000  # Folds are scored until they have so many.
# A stand-in trains on at most the largest of these.
STAND_IN_TEXTS, STAND_IN_TOKENS, STAND_IN_SHARE = 1500, 80_000, 0.06
SPREAD_TEXTS = 500


def calibrate(batches: ClassBatches, settings: ClassifierSettings, epochs: int) -> Calibration:
    """For a model that will train on these batches for about so many epochs."""
    examples = batches.examples
    order = examples.shuffled(settings.seed, 4)
    if len(order) < 2:
        return Calibration(spread=1)
    size = min(-(-len(order) // FOLDS), SCORED_TEXTS)
    most = round(len(order) * max(STAND_IN_TOKENS / examples.tokens(), STAND_IN_SHARE))
    scores, targets, spreads = [], [], []
    for first in range(0, min(len(order), SCORED_TEXTS), size):
        unseen = order[first : first + size]
        seen = examples.only(
            np.delete(order, slice(first, first + size))[: max(most, STAND_IN_TEXTS)]
        )
        counts = start.count_features(seen, len(batches.feature_weights) - 1)
        shape = batches.layout.shape  # Its rare features have only the classes that it has seen.
        layout = start.layout_of(shape, counts[shape[0] :, :-1])
        fold = ClassBatches(seen, settings, start.feature_weights(counts, len(seen)), layout)
        weights = _stand_in(fold, settings, epochs, **adagrad_options(len(examples)))
        if not examples.multilabel:  # It cannot know a class that only these texts have.
            unseen = unseen[examples.truth[unseen] @ seen.class_counts() > 0]
        scores.append(_scores(fold, weights, unseen))
        targets.append(examples.targets(unseen))
        spreads.append(spread(fold, weights))
    if not sum(map(len, scores)):
        return Calibration(spread=1)
    line = likeliest(np.concatenate(scores), np.concatenate(targets), examples)
    return line._replace(spread=float(np.mean(spreads)))


def spread(batches: ClassBatches, weights: Weights) -> float:
    """How far training texts' own classes score above the others. It grows as training goes on."""
    chosen = batches.examples.shuffled(0, 5)[:SPREAD_TEXTS]
    scores, truth = _scores(batches, weights, chosen), batches.examples.truth[chosen].toarray()
    if truth.all() or not truth.any():
        return 1.0
    return max(float(scores[truth].mean() - scores[~truth].mean()), 0.1)


def likeliest(scores: np.ndarray, targets: np.ndarray, examples: Examples) -> Calibration:
    """With a unit normal prior about the usual line, so that a handful of texts move it little."""
    multilabel, log_weights = examples.multilabel, examples.log_weights()
    wanted, sizes = targets > 0, np.abs(targets)
    shares = wanted / np.float32(1 if multilabel else wanted.sum(axis=1, keepdims=True).clip(1))
    past = Calibration().past_bend(scores)
    inputs = np.minimum(past, 0), np.maximum(past, 0), np.float32(multilabel), log_weights

    def line(point: np.ndarray) -> Calibration:
        usual = np.array(Calibration()[:4])
        return Calibration(
            *np.append(usual[:2] * np.exp(point[:2]), usual[2:] + point[2:]).tolist()
        )

    def loss_and_gradient(point: np.ndarray) -> tuple[float, np.ndarray]:
        found = line(point).probabilities(scores, log_weights, multilabel)
        likelihoods = np.where(wanted, found, 1 - found if multilabel else 1)
        terms = (sizes if multilabel else sizes * shares) * np.log(likelihoods + 1e-30)
        errors = sizes * (found - shares)
        gradient = np.array([(errors * one).sum(dtype=float) for one in inputs])
        gradient[:2] *= line(point)[:2]
        return point @ point / 2 - terms.sum(dtype=float), point + gradient

    options = {"jac": True, "bounds": [(-4, 3), (-4, 3), (-20, 20), (-0.5, 1)], "tol": 1e-5}
    return line(optimize.minimize(loss_and_gradient, np.zeros(4), **options).x)


def _stand_in(
    batches: ClassBatches,
    settings: ClassifierSettings,
    epochs: int,
    learning_rate: float,
    epsilon: float,
) -> Weights:
    """Trained by the preset's own optimizer."""
    layout, steps = batches.layout, batches.minibatches
    weights, sums = layout.zeros(), layout.zeros()[:2]
    weights.common[BIAS, : batches.examples.truth.shape[1]] = start.first_bias(batches.examples)
    descent = Descent(layout, settings.batch_size, epsilon)
    rates = np.linspace(learning_rate, 0, epochs * batches.count * steps, endpoint=False)
    for epoch, epoch_rates in enumerate(rates.reshape(epochs, -1, steps)):
        for batch, batch_rates in zip(batches.bags(epoch), epoch_rates, strict=True):
            descent.run(weights, sums, *batch, batch_rates)
    return weights


def _scores(batches: ClassBatches, weights: Weights, chosen: np.ndarray) -> np.ndarray:
    bags = batches.examples.texts.bags(chosen, batches.feature_weights)
    return class_scores(bags, weights, batches.examples.truth.shape[1])
