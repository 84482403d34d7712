"""Post-processing: from a model's input and output vectors to one vector for each word."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from cmw_keras.embeddings.retrofitting import retrofitted

PCA_WORDS = 30_000  # The commonest choose the axes, since rare words' vectors are mostly noise.
_FLOOR = 1e-3  # Of the largest variance. Whitening stretches no axis as if it had less.


def postprocessed(
    inputs: np.ndarray,
    outputs: np.ndarray,
    settings: Mapping[str, Any],
    counts: np.ndarray,
    words: Sequence[str] = (),
) -> np.ndarray:
    """Centres, mixes, whitens and retrofits. Only the first words, which have `counts`, decide how.

    To save memory, it overwrites both float32 tables.

    Args:
        settings: `cmw_joint`'s. Files before format 4 have no `mixing` or `retrofitting`.
    """
    trained, summed = len(counts), settings.get("mixing", "sum") == "sum"
    if settings["centred"]:
        shares = counts / counts.sum() if summed else np.full(trained, 1 / trained)
        for table in inputs, outputs:
            table -= shares.astype(np.float32) @ table[:trained]
    # The rows of hierarchical softmax belong to Huffman nodes, not to words.
    size = settings["output"] != "hierarchical_softmax" and np.linalg.norm(outputs[:trained])
    if size:
        outputs *= settings["output_weight"] * np.linalg.norm(inputs[:trained]) / size
    if size and not summed:
        vectors = _reduced(inputs, outputs, counts, settings["whitening"])
    else:
        if size:
            inputs += outputs
        vectors = _whitened(inputs, trained, settings["whitening"], out=outputs)
    if strength := settings.get("retrofitting"):
        vectors[:trained] = retrofitted(vectors[:trained], words[:trained], counts, strength)
    return vectors


def _whitened(vectors: np.ndarray, trained: int, whitening: float, out: np.ndarray) -> np.ndarray:
    if not whitening:
        return vectors
    variances, axes = np.linalg.eigh((vectors[:trained].T @ vectors[:trained]).astype(float))
    transform = (axes * _stretches(variances, whitening)) @ axes.T
    return np.matmul(vectors, transform.astype(np.float32), out=out)


def _reduced(
    inputs: np.ndarray, outputs: np.ndarray, counts: np.ndarray, whitening: float
) -> np.ndarray:
    """The two side by side, brought back to the width of one by PCA, and whitened.

    A sum would cancel the axes on which they have opposite signs, and those hold much of syntax.
    """
    width, common = inputs.shape[1], np.argsort(-counts, kind="stable")[:PCA_WORDS]
    both = np.hstack([inputs[common], outputs[common]])
    variances, axes = np.linalg.eigh((both.T @ both).astype(float))
    variances, axes = variances[width:], axes[:, width:]
    axes *= _stretches(variances, whitening)
    # Rotating back to the inputs (Procrustes) changes no cosine, and undoes PCA's arbitrary signs.
    left, _, right = np.linalg.svd((axes[:width] * variances).T)
    transform = (axes @ left @ right).astype(np.float32)
    vectors = inputs @ transform[:width]
    vectors += np.matmul(outputs, transform[width:], out=inputs)
    return vectors


def _stretches(variances: np.ndarray, whitening: float) -> np.ndarray:
    return np.maximum(variances / max(variances[-1], 1e-30), _FLOOR) ** (-whitening / 2)
