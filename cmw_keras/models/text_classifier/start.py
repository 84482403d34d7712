"""What comes before the epochs: choosing and weighing the features, and laying out the weights."""

import numpy as np
from scipy import sparse

from cmw_keras.classifier.features import WordKeys, corpus_tokens
from cmw_keras.corpus import Corpus
from cmw_keras.errors import InputError
from cmw_keras.kernels.text.hinge import Layout, padded_width
from cmw_keras.kernels.text.keys import list_pairs
from cmw_keras.models.text_classifier.examples import Examples
from cmw_keras.models.text_classifier.settings import ClassifierSettings
from cmw_keras.ragged import gather

SAMPLE_TOKENS = 8_000_000  # about the most that the features are chosen from
TOKENS_AT_ONCE, FEATURES_AT_ONCE = 200_000, 20_000
COMMON_SHARE = 0.4  # of `max_weights`, for the features that have a weight for every class

# docs/models/text-classifier.md gives the formula of a feature's weight.
SMOOTHING, LEAST_INFORMATION, INFORMATION_POWER = 2.0, 0.05, 1 / 3


def commonest_keys(corpus: Corpus, chosen: np.ndarray, settings: ClassifierSettings) -> np.ndarray:
    """Those of the chosen documents' words, pairs and n-grams, the commonest first."""
    tokens = corpus_tokens(corpus)
    chosen = np.random.default_rng([settings.seed, 0]).permutation(chosen)
    totals = np.cumsum(np.diff(tokens.offsets)[chosen])
    chosen = chosen[: np.searchsorted(totals, SAMPLE_TOKENS) + 1]
    ids, offsets = gather(tokens.ids, tokens.offsets, chosen)

    words = WordKeys.of(tokens.words, settings.ngrams, corpus.text_settings.language)
    pairs = np.empty(2 * len(ids) + len(chosen), np.int32)
    pairs = pairs[: list_pairs(pairs, words.words, ids, offsets)]
    uses = np.bincount(ids, minlength=len(tokens.words))

    # With a key above its uses in one integer, a plain sort does it, far quicker than `argsort`.
    packed = np.repeat(
        np.concatenate([uses, [1], uses], dtype="<i8"),
        np.concatenate([np.ones(len(uses), int), [len(pairs)], np.diff(words.ngram_offsets)]),
    )
    uses, keys = packed.view("<i4").reshape(-1, 2).T
    np.concatenate([words.words, pairs, words.ngrams], out=keys)
    del words, pairs, ids
    packed.sort()
    firsts = np.flatnonzero(np.append(True, keys[1:] != keys[:-1]))
    keys, counts = keys[firsts], np.add.reduceat(uses, firsts, dtype=np.int32)
    del packed, uses, firsts

    place = -min(settings.max_features, len(counts))
    kept = np.flatnonzero(counts >= max(settings.min_count, np.partition(counts, place)[place]))
    if not len(kept):
        raise InputError(f"Nothing occurs min_count={settings.min_count} times. Lower it.")
    return keys[kept[np.argsort(-counts[kept], kind="stable")[: settings.max_features]]]


def count_features(examples: Examples, features: int) -> sparse.csr_array:
    """`[features, classes + 1]`: the uses in each class's texts, and last in those without one."""
    texts = examples.texts.without_vectors()
    truth, ones = examples.truth[examples.chosen], np.ones(features + 1, np.float32)
    by_class = truth.tocsc()
    groups = np.split(by_class.indices, by_class.indptr[1:-1])
    lengths, found, counts, sizes = np.diff(texts.cut.offsets), [], [], [0]
    for group in [*groups, np.flatnonzero(np.diff(truth.indptr) == 0)]:
        group = examples.chosen[group]
        parts = np.split(group, np.flatnonzero(np.diff(lengths[group].cumsum() // TOKENS_AT_ONCE)))
        for part in parts:
            distinct, uses = np.unique(texts.bags(part, ones).features, return_counts=True)
            found.append(distinct)
            counts.append(uses.astype(np.float32))
        sizes.append(sizes[-1] + sum(map(len, found[-len(parts) :])))
    entries = np.concatenate(counts), np.concatenate(found), np.array(sizes)
    matrix = sparse.csc_array(entries, (features, len(groups) + 1)).tocsr()
    matrix.sum_duplicates()
    return matrix


def feature_weights(counts: sparse.csr_array, texts: int) -> np.ndarray:
    """Each feature's rarity and what it tells of the class, and last those of an unknown one.

    Args:
        counts: From `count_features`. Its first row is the bias's, which every text has once.
    """
    sizes = counts[[0]].toarray()[0].astype(float)
    prior = sizes / sizes.sum()
    uses = np.append(counts.sum(axis=1), 0)
    # An n-gram counts once for each word that has it, so this estimates the texts that have it.
    holders = np.maximum(-texts * np.expm1(-uses / sizes.sum()), 1)
    rarity = 1 + np.log((1 + texts) / (1 + holders))

    parts = (counts[at : at + FEATURES_AT_ONCE] for at in range(0, len(uses) - 1, FEATURES_AT_ONCE))
    divergence = np.concatenate([*(_divergences(part, prior) for part in parts), [0]])
    entropy = -prior @ np.log(np.maximum(prior, 1e-30))
    information = LEAST_INFORMATION + np.maximum(divergence, 0) / max(entropy, 1e-3)
    return (rarity * information**INFORMATION_POWER).astype(np.float32)


def _divergences(counts: sparse.csr_array, prior: np.ndarray) -> np.ndarray:
    """Kullback and Leibler's, from the prior, of each feature's classes once smoothed by it."""
    lacking = SMOOTHING / (counts.sum(axis=1) + SMOOTHING)  # their ratio, for any class it lacks
    owners = np.repeat(np.arange(len(lacking)), np.diff(counts.indptr))
    expected, least = prior.astype(np.float32)[counts.indices], lacking[owners]
    ratios = least * (1 + counts.data / (SMOOTHING * expected))
    gains = expected * (ratios * np.log(ratios) - least * np.log(least))
    return lacking * np.log(lacking) + np.bincount(owners, gains, len(lacking))


def first_bias(examples: Examples) -> np.ndarray:
    """Each class's best score for a text of which nothing is known."""
    return 2 * examples.prior()[:-1] - 1


def lay_out(counts: sparse.csr_array, first_keyed: int, most: int) -> Layout:
    """The first features get whole rows, and the next ones sparse rows, up to `most` weights."""
    width = padded_width(counts.shape[1] - 1)
    common = min(counts.shape[0], first_keyed + max(1, int(COMMON_SHARE * most) // width))
    room = counts.indptr[common] + (1 - COMMON_SHARE) * most
    kept = np.searchsorted(counts.indptr, room, "right") - 1
    return layout_of((common, width), counts[common:kept, :-1])


def layout_of(shape: tuple[int, int], rare: sparse.csr_array) -> Layout:
    """There is always one rare weight, since the graph's padding reads it."""
    classes = np.resize(rare.indices, max(rare.nnz, 1)).astype(np.int16)
    return Layout(shape, rare.indptr.astype(np.int32), classes)
