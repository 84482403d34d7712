"""What the families' `extended` methods share."""

from typing import Any

import keras

from cmw_keras.corpus import Corpus
from cmw_keras.errors import warn
from cmw_keras.models.base import CorpusModel, check_corpus
from cmw_keras.models.saving import same_named
from cmw_keras.text.tokens import is_punctuation
from cmw_keras.training.execution import check_counts
from cmw_keras.training.optimizers import Adagrad


def checked_min_count(model: CorpusModel, corpus: Corpus, min_count: int | None) -> int:
    """Checks the arguments of `extended`, and gives the uses that a new word needs."""
    check_corpus("extended", corpus)
    min_count = model.settings.min_count if min_count is None else min_count
    check_counts(1, min_count=min_count)
    return min_count


def word_counts(corpus: Corpus, punctuation: bool) -> dict[str, int]:
    counts = zip(corpus.words, corpus.counts.tolist(), strict=True)
    return {word: count for word, count in counts if punctuation or not is_punctuation(word)}


def compile_like(model: Any, larger: Any) -> list[tuple[keras.Variable, keras.Variable]]:
    """Compiles `larger` as `model` is, with a new optimizer of the same kind.

    Returns:
        Each weight and optimizer variable of `model`, with the one that is to take its values.
    """
    pairs = same_named(model, larger)
    if model.compiled:
        optimizer = type(model.optimizer).from_config(model.optimizer.get_config())
        larger.compile(optimizer, jit_compile=model.jit_compile, run_eagerly=model.run_eagerly)
        pairs += same_named(model.optimizer, optimizer)
    else:
        larger.compile()
    larger.execution = model.execution
    has_state = model.compiled and int(model.optimizer.iterations)
    if isinstance(larger.optimizer, Adagrad) and model.assets.epochs_trained and not has_state:
        warn(
            "Adagrad has no state from the earlier training, so old words will take large steps "
            "and forget much of it. Load the model without compile=False, and do not compile it."
        )
    return pairs
