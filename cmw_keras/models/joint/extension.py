"""Adding a new text's words and units to a trained joint model."""

import copy
import dataclasses
import warnings
from typing import Any

import numpy as np
from keras import ops

from cmw_keras.corpus import Corpus
from cmw_keras.errors import InputError
from cmw_keras.models.base import check_corpus
from cmw_keras.models.joint.documents.outline import Outline
from cmw_keras.models.joint.documents.store import UnitStore
from cmw_keras.models.saving import same_named
from cmw_keras.text.tokens import is_punctuation
from cmw_keras.training.execution import check_counts
from cmw_keras.training.optimizers import Adagrad

_FROM_COUNTS = ("step_scales", "noise")  # Weights that are not learned.


def extended(model: Any, corpus: Corpus, min_count: int | None) -> Any:
    check_corpus("extended", corpus)
    min_count = model.settings.min_count if min_count is None else min_count
    check_counts(1, min_count=min_count)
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
        added = Outline.of(corpus, vocabulary)
        extra.outline = model.outline.followed_by(added).to_dict()
    assets = dataclasses.replace(model.assets, vocabulary=vocabulary, extra=extra)

    larger = model.untrained(corpus, settings, assets, model.sizes, model.name)
    _copy_first_rows(model, larger, larger.units)
    larger.scale_gradients()
    if model.compiled:
        optimizer = type(model.optimizer).from_config(model.optimizer.get_config())
        larger.compile(optimizer, jit_compile=model.jit_compile, run_eagerly=model.run_eagerly)
        _copy_first_rows(model.optimizer, optimizer, larger.units)
    else:
        larger.compile()
    larger.execution = model.execution
    warn_of_lost_state(larger.optimizer, model.assets.epochs_trained)
    larger.units.copy_from(model.units)
    if larger.units_started and settings.tfidf_start:
        old = ops.convert_to_numpy(model.start_words)
        words = np.concatenate([old, larger.stored("word")[len(old) :]])
        larger.start_words.assign(words)
        larger.start_units(corpus, range(corpus.num_sentences), words)
    return larger


def word_counts(corpus: Corpus, punctuation: bool) -> dict[str, int]:
    counts = zip(corpus.words, corpus.counts.tolist(), strict=True)
    return {word: count for word, count in counts if punctuation or not is_punctuation(word)}


def warn_of_lost_state(optimizer: Any, epochs_trained: int) -> None:
    if isinstance(optimizer, Adagrad) and epochs_trained and not int(optimizer.iterations):
        warnings.warn(
            "Adagrad has no state from the earlier training, so old words will take large steps "
            "and forget much of it. Load the model without compile=False, and do not compile it.",
            stacklevel=4,
        )


def _copy_first_rows(original: Any, larger: Any, units: UnitStore) -> None:
    """Leaves out the units' arrays, which may be on disk."""
    of_units = set(map(id, units.variables().values()))
    for source, target in same_named(original, larger):
        if source.name not in _FROM_COUNTS and id(target) not in of_units:
            values = np.array(ops.convert_to_numpy(target))
            values[tuple(map(slice, source.shape))] = ops.convert_to_numpy(source)
            target.assign(values)
