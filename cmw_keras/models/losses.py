"""A loss that has several parts: what a step descends, and the means that `History` shows."""

from collections.abc import Mapping

import keras
from keras import ops

from cmw_keras import backend
from cmw_keras.backend import Tensor


class PartLosses:
    """Reads a graph's outputs `<part>_loss`, a sum, and `<part>_count`, its number of terms.

    Args:
        weights: Each part, and its weight in the total.
        summed: Whether a step descends the sum of its terms, as word2vec does, or their mean.
    """

    def __init__(self, weights: Mapping[str, float], *, summed: bool = False) -> None:
        self.weights, self._summed = dict(weights), summed
        self.means = {part: keras.metrics.Mean(name=f"{part}_loss") for part in weights}

    def objective(self, outputs: Mapping[str, Tensor], penalties: Tensor) -> Tensor:
        """The weighted parts, added to the `penalties` of any regularizers."""
        objective = penalties
        for part, weight in self.weights.items():
            total, count = _totals(outputs, part)
            if not self._summed:
                count = backend.sum_over_replicas(ops.stop_gradient(count))
                total = ops.divide_no_nan(total, count)
            objective += weight * total
        return objective

    def update_means(self, outputs: Mapping[str, Tensor]) -> None:
        for part, mean in self.means.items():
            total, count = _totals(outputs, part)
            mean.update_state(ops.divide_no_nan(total, count), sample_weight=count)

    def logs(self) -> dict[str, Tensor]:
        parts = {mean.name: mean.result() for mean in self.means.values()}
        loss = sum(weight * parts[f"{part}_loss"] for part, weight in self.weights.items())
        return {"loss": loss, **parts}


def _totals(outputs: Mapping[str, Tensor], part: str) -> tuple[Tensor, Tensor]:
    return ops.sum(outputs[f"{part}_loss"]), ops.sum(outputs[f"{part}_count"])
