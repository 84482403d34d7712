"""What the families' `extended` methods share."""

import keras

from cmw_keras.corpus import Corpus
from cmw_keras.errors import check_count, warn
from cmw_keras.models import by_name
from cmw_keras.models.base import CorpusModel
from cmw_keras.text.tokens import is_punctuation
from cmw_keras.training.optimizers import Adagrad


def checked_min_count(given: int | None, usual: int) -> int:
    """The uses that a new word needs."""
    min_count = usual if given is None else given
    check_count("min_count", min_count, 1)
    return min_count


def word_counts(corpus: Corpus, punctuation: bool) -> dict[str, int]:
    counts = zip(corpus.words, corpus.counts.tolist(), strict=True)
    return {word: count for word, count in counts if punctuation or not is_punctuation(word)}


def compile_like(
    model: CorpusModel, larger: CorpusModel
) -> list[tuple[keras.Variable, keras.Variable]]:
    """Compiles `larger` as `model` is, with a new optimizer of the same kind.

    Returns:
        Each weight and optimizer variable of `model`, with the one that is to take its values.
    """
    pairs = by_name.same_named(model, larger)
    by_name.freeze(larger, by_name.frozen_layers(model))
    if model.compiled:
        optimizer = type(model.optimizer).from_config(model.optimizer.get_config())
        larger.compile(optimizer, jit_compile=model.jit_compile, run_eagerly=model.run_eagerly)
        state = {variable.path: variable for variable in model.optimizer.variables}
        pairs += [(state[one.path], one) for one in optimizer.variables if one.path in state]
    else:
        larger.compile()
    larger.execution = model.execution
    has_state = model.compiled and int(model.optimizer.iterations)
    if isinstance(larger.optimizer, Adagrad) and model.assets.epochs_trained and not has_state:
        warn(
            "Adagrad has no state from the earlier training, so old words will take large steps "
            "and forget much of it. Load the model without compile=False."
        )
    return pairs
