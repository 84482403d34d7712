"""From the trained tables to one vector for each word."""

import numpy as np

from cmw_keras.models.cmw_joint.settings import CMWJointSettings

_FLOOR = 1e-3  # Of the largest variance. Whitening stretches no axis as if it had less.


def finished(
    inputs: np.ndarray, outputs: np.ndarray, settings: CMWJointSettings, counts: np.ndarray
) -> np.ndarray:
    """Mixes, centres and whitens. Only the first words, which have `counts`, decide how."""
    trained = len(counts)
    if settings.centred:
        shares = (counts / counts.sum()).astype(np.float32)
        inputs, outputs = (x - shares @ x[:trained] for x in (inputs, outputs))
    # The rows of hierarchical softmax belong to forks, not to words.
    if settings.output != "hierarchical_softmax" and (spread := np.linalg.norm(outputs[:trained])):
        scale = settings.output_weight * np.linalg.norm(inputs[:trained]) / spread
        inputs = inputs + scale * outputs
    if not settings.whitening:
        return np.array(inputs, np.float32)
    variances, axes = np.linalg.eigh((inputs[:trained].T @ inputs[:trained]).astype(float))
    relative = np.maximum(variances / max(variances[-1], 1e-30), _FLOOR)
    return inputs @ ((axes * relative ** (-settings.whitening / 2)) @ axes.T).astype(np.float32)
