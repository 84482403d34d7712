"""What a joint model's words start from: random vectors, given ones, or a smaller model's."""

import math
from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
from keras import ops

from cmw_keras.errors import InputError, warn
from cmw_keras.models.joint.documents.store import UnitStore
from cmw_keras.models.joint.settings import JointSettings
from cmw_keras.vectors.word_vectors import as_word_vectors

_FROM_COUNTS = ("step_scales", "noise")  # Weights that are not learned.


def random_vectors(words: int, settings: JointSettings) -> np.ndarray:
    """Uniform about zero, with a length of about `initial_norm`."""
    random = np.random.default_rng([settings.seed, 2])
    vectors = random.random((words, settings.dimension), np.float32)
    vectors *= 2
    vectors -= 1
    vectors *= settings.initial_norm * math.sqrt(3 / settings.dimension)
    return vectors


def rows_and_vectors(
    vectors: Any, words: Sequence[str], dimension: int
) -> tuple[list[int], np.ndarray]:
    """The rows of the `words` that have a vector among those given, and their vectors."""
    left_out = 0
    if hasattr(vectors, "__array__") or isinstance(vectors, list | tuple):
        rows, given = list(range(len(words))), np.asarray(vectors)
    else:
        vectors = as_word_vectors(vectors)
        if not (rows := [row for row, word in enumerate(words) if word in vectors]):
            raise InputError(
                f"The vectors have none of the model's words, such as {words[:3]}. They have "
                f"{vectors.words[:3]}. Were both lower-cased alike?"
            )
        given, left_out = vectors.embed(words[row] for row in rows), len(vectors) - len(rows)
    if given.shape != (len(rows), dimension):
        raise InputError(
            f"Expected vectors of {dimension} dimensions for the model's "
            f"{len(words):,} words. Received the shape {given.shape}."
        )
    if left_out > 0 or len(rows) < len(words):
        warn(
            f"{len(rows):,} of the model's {len(words):,} words got a vector. "
            f"{max(left_out, 0):,} given words are not in its vocabulary; to keep those after "
            "training, use model.word_vectors().extended(vectors)."
        )
    return rows, given


def copy_first_rows(
    pairs: Sequence[tuple[keras.Variable, keras.Variable]], units: UnitStore
) -> None:
    """Copies each source into its larger target, but for the units', which may be on disk."""
    of_units = set(map(id, units.variables().values()))
    for source, target in pairs:
        if source.name not in _FROM_COUNTS and id(target) not in of_units:
            values = np.array(ops.convert_to_numpy(target))
            values[tuple(map(slice, source.shape))] = ops.convert_to_numpy(source)
            target.assign(values)
