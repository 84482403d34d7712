"""Checks of what users pass to a model, with messages that name the remedy."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import keras
import numpy as np

from cmw_keras.backend import keras_internals
from cmw_keras.corpus import Corpus
from cmw_keras.errors import InputError, warn
from cmw_keras.models.assets import Assets
from cmw_keras.models.settings import suggestion

# Shares of a corpus's tokens above which `fit` warns: those of missing words that `extended`
# would add, and those of all missing words.
MOST_MISSING_COMMON, MOST_MISSING = 0.01, 0.5


def check_corpus(caller: str, corpus: object) -> None:
    if not isinstance(corpus, Corpus):
        raise InputError(
            f"{caller} takes a Corpus, not a {type(corpus).__name__}. Make one with "
            "Corpus.build (files), Corpus.from_texts, Corpus.from_sentences or Corpus.open."
        )


def is_graph_input(x: object) -> bool:
    """Whether it is a batch of the graph's named inputs, or a dataset of those, and not text."""
    is_batch = isinstance(x, Mapping) and all(hasattr(array, "shape") for array in x.values())
    is_dataset = isinstance(getattr(x, "element_spec", None), Mapping | tuple)
    return is_batch or is_dataset or isinstance(x, keras.utils.PyDataset)


def check_unsupported(arguments: Mapping[str, Any], fit: Callable[..., Any]) -> None:
    """Refuses those of `fit`'s arguments that only Keras's own has, and misspelt ones."""
    for name, value in arguments.items():
        if name not in inspect.signature(keras.Model.fit).parameters:
            valid = list(inspect.signature(fit).parameters)[2:-1]
            raise InputError(f"fit has no argument `{name}`. {suggestion(name, valid)}")
        if value is not None and (name, value) != ("shuffle", True):
            raise InputError(
                f"fit does not take `{name}`: the model makes and shuffles its own batches. "
                "Their size is an option of create_model."
            )


def check_unshared(optimizer: object, weights: Sequence[keras.Variable]) -> None:
    """Refuses an optimizer that holds the state of another model's weights."""
    if isinstance(optimizer, keras.optimizers.Optimizer) and optimizer.built:
        built_for = set(map(id, keras_internals.built_for(optimizer)))
        if not built_for <= set(map(id, weights)):
            raise InputError(
                "This optimizer already belongs to another model. Make a new one for each model, "
                f"as in optimizer={type(optimizer).__name__}(...)."
            )


def is_first_corpus(corpus: Corpus, assets: Assets) -> bool:
    """Whether it has each word exactly as often as the model has counted."""
    counts = assets.vocabulary.counts_in(corpus, assets.text_settings.lowercase)
    return np.array_equal(counts, assets.vocabulary.counts)


def warn_of_missing_words(corpus: Corpus, assets: Assets, min_count: int, remedy: str) -> None:
    if is_first_corpus(corpus, assets):
        return
    missing = corpus.counts[
        assets.vocabulary.corpus_ids(corpus, assets.text_settings.lowercase) < 0
    ]
    share, common = (
        part.sum() / corpus.num_tokens for part in (missing, missing[missing >= min_count])
    )
    if share < 1 and (common > MOST_MISSING_COMMON or share > MOST_MISSING):
        warn(
            f"The model lacks {len(missing):,} of this corpus's {len(corpus.counts):,} words, "
            f"which are {share:.0%} of its tokens, and will not learn them. {remedy}."
        )
