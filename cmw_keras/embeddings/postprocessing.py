"""Post-processing: from a model's trained weights to one vector for each word."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from scipy import sparse

from cmw_keras.embeddings.export import Export
from cmw_keras.embeddings.retrofitting import retrofitted
from cmw_keras.embeddings.unseen import UnseenWords
from cmw_keras.errors import InputError

PCA_WORDS = 30_000  # The commonest choose the axes, since rare words' vectors are mostly noise.
_FLOOR = 1e-3  # Of the largest variance. Whitening stretches no axis as if it had less.

# Those of `cmw_joint` that only this module reads.
SETTINGS = ("stem_weight", "output_weight", "centred", "mixing", "whitening", "retrofitting")


def finished(export: Export) -> Export:
    """Does what the export's `postprocessing` says, and may overwrite its tables to save memory.

    That has a `method`, which makes the table "words" from "inputs" and "outputs":

        sum: Adds them, as in GloVe.
        subwords: `cmw_joint`'s, with its `SETTINGS` and its `output`. It also reads the tables
            "subwords" and "members". `subwords` counts the rows in use, and `ngram_rows` lists
            those that are no stems.
    """
    settings, tables = export.postprocessing, export.tables
    if settings is None:
        return export
    if settings["method"] == "sum":
        vectors = tables["inputs"] + tables["outputs"]
    else:
        words, trained = export.words, export.options["unseen_from"]
        weights = np.full(settings["subwords"], settings["stem_weight"], np.float32)
        weights[settings["ngram_rows"]] = 1
        inputs = subword_means(tables["inputs"], tables["subwords"], tables["members"], weights)
        vectors = postprocessed(inputs, tables["outputs"], settings, export.counts[:trained], words)
        if trained < len(words):  # `extended` added them, and no `fit` has followed.
            unseen = UnseenWords(words[:trained], export.counts[:trained], vectors)
            vectors[trained:] = unseen(words[trained:])
    return dataclasses.replace(export, tables={"words": vectors}, postprocessing=None)


def subword_means(
    words: np.ndarray, subwords: np.ndarray, members: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Replaces each word's row by the mean of it and its subwords' rows, times their `weights`."""
    if members.max(initial=-1) >= len(weights):
        raise InputError(
            "This model was saved straight after load_weights, and lacks the names of its "
            "subwords. Open it with ck.load_model, and save it again."
        )
    has_subword = membership(members, len(weights))
    words += has_subword.multiply(weights).tocsr() @ subwords[: len(weights)]
    words /= 1 + has_subword.sum(axis=1)[:, None]
    return words


def membership(members: np.ndarray, subwords: int) -> sparse.csr_array:
    """From each word's subword rows, padded with -1, to `[words, subwords]` ones and zeros."""
    words, places = np.nonzero(members >= 0)
    entries = (np.ones(len(words), np.float32), (words, members[words, places].astype(int)))
    return sparse.csr_array(entries, shape=(len(members), subwords))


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
        settings: `cmw_joint`'s.
    """
    trained, summed = len(counts), settings["mixing"] == "sum"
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
    if strength := settings["retrofitting"]:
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
