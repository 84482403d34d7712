"""Post-processing: from `cmw_joint`'s trained tables to one vector for each word."""

from collections.abc import Mapping
from typing import Any

import numpy as np

_FLOOR = 1e-3  # Of the largest variance. Whitening stretches no axis as if it had less.


def postprocessed(
    inputs: np.ndarray, outputs: np.ndarray, settings: Mapping[str, Any], counts: np.ndarray
) -> np.ndarray:
    """Mixes, centres and whitens. Only the first words, which have `counts`, decide how.

    To save memory, it overwrites both float32 tables.
    """
    trained = len(counts)
    if settings["centred"]:
        shares = (counts / counts.sum()).astype(np.float32)
        for table in inputs, outputs:
            table -= shares @ table[:trained]
    # The rows of hierarchical softmax belong to Huffman nodes, not to words.
    if settings["output"] != "hierarchical_softmax" and (size := np.linalg.norm(outputs[:trained])):
        outputs *= settings["output_weight"] * np.linalg.norm(inputs[:trained]) / size
        inputs += outputs
    if not settings["whitening"]:
        return inputs
    variances, axes = np.linalg.eigh((inputs[:trained].T @ inputs[:trained]).astype(float))
    relative = np.maximum(variances / max(variances[-1], 1e-30), _FLOOR)
    whitening = (axes * relative ** (-settings["whitening"] / 2)) @ axes.T
    return np.matmul(inputs, whitening.astype(np.float32), out=outputs)
