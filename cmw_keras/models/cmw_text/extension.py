"""Adding a new text's words and prefixes to a trained `cmw_text`."""

import dataclasses
from typing import Any

import numpy as np
from keras import ops

from cmw_keras.corpus import Corpus
from cmw_keras.models.cmw_text.start import common_prefixes, fold_in
from cmw_keras.models.extension import checked_min_count, compile_like, word_counts


def extended(model: Any, corpus: Corpus, min_count: int | None) -> Any:
    min_count = checked_min_count(model, corpus, min_count)
    settings, assets, terms = model.settings, model.assets, model.terms()
    corpus = model.in_own_words(corpus)
    counts = word_counts(corpus, assets.text_settings.punctuation)

    # As many again as a new model could have, the commonest first.
    new = sorted((w for w in counts if w not in assets.vocabulary), key=counts.__getitem__)
    too_many = set(new[: -settings.max_words])
    kept = {word: count for word, count in counts.items() if word not in too_many}
    vocabulary = assets.vocabulary.extended(kept, min_count=min_count)
    known, found = set(terms.prefixes), common_prefixes(counts.items(), terms.lengths, min_count)
    prefixes = [*terms.prefixes, *[one for one in found if one not in known][: settings.max_words]]
    extra = assets.extra | {"pieces": prefixes, "extended": True}
    assets = dataclasses.replace(assets, vocabulary=vocabulary, extra=extra)
    larger = model.untrained(settings, assets, model.name)

    # The prefixes' rows follow the words', so they move.
    moved = np.arange(len(terms))
    moved[len(terms.words) :] += len(vocabulary) - len(terms.words)
    for source, target in compile_like(model, larger):
        values = np.array(ops.convert_to_numpy(target))
        by_term = source.ndim and source.name != "variances"
        values[moved if by_term else ...] = ops.convert_to_numpy(source)
        target.assign(values)
    if larger.started:
        fold_in(larger, corpus)
    return larger
