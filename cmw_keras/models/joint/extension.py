"""Adding a new text's words and units to a trained joint model."""

import copy
import dataclasses
from typing import Any

import numpy as np
from keras import ops

from cmw_keras.corpus import Corpus
from cmw_keras.errors import InputError
from cmw_keras.models.extension import checked_min_count, compile_like, word_counts
from cmw_keras.models.joint.documents.outline import DocumentLayout
from cmw_keras.models.joint.documents.store import UnitStore

_FROM_COUNTS = ("step_scales", "noise")  # Weights that are not learned.


def extended(model: Any, corpus: Corpus, min_count: int | None) -> Any:
    min_count = checked_min_count(model, corpus, min_count)
    settings, text_settings = model.settings, model.assets.text_settings
    if settings.output == "hierarchical_softmax":
        raise InputError(
            "New words would change the tree of hierarchical softmax, and lose what it learned. "
            'Create the model with output="negative_sampling".'
        )
    if model.first_rows(corpus):
        raise InputError("The model has this corpus's words and units already. Just call fit.")
    corpus = model.in_own_words(corpus)
    counts = word_counts(corpus, text_settings.punctuation)
    vocabulary = model.vocabulary.extended(counts, min_count=min_count)
    extra = copy.deepcopy(model.assets.extra) | {"extended": True}
    if settings.unit_levels:
        added = DocumentLayout.of(corpus, vocabulary)
        extra.outline = model.outline.followed_by(added).to_dict()
    assets = dataclasses.replace(model.assets, vocabulary=vocabulary, extra=extra)

    larger = model.untrained(corpus, settings, assets, model.sizes, model.name)
    _copy_first_rows(compile_like(model, larger), larger.units)
    larger.scale_gradients()
    larger.units.copy_from(model.units)
    if larger.units_started and settings.tfidf_start:
        old = ops.convert_to_numpy(model.start_words)
        words = np.concatenate([old, larger.stored("word")[len(old) :]])
        larger.start_words.assign(words)
        larger.start_units(corpus, range(corpus.num_sentences), words)
    return larger


def _copy_first_rows(pairs: list[tuple[Any, Any]], units: UnitStore) -> None:
    """Leaves out the units' arrays, which may be on disk."""
    of_units = set(map(id, units.variables().values()))
    for source, target in pairs:
        if source.name not in _FROM_COUNTS and id(target) not in of_units:
            values = np.array(ops.convert_to_numpy(target))
            values[tuple(map(slice, source.shape))] = ops.convert_to_numpy(source)
            target.assign(values)
