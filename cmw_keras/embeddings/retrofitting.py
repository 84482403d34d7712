"""Retrofitting (Faruqui et al. 2015) to the suffix rules that the vectors themselves bear out.

As in Soricut and Och 2015, a rule such as `y` to `ies` is real if its pairs have similar vectors,
and it has an offset. So `city` plus that offset is a second estimate of `cities`.
"""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from cmw_keras.embeddings.suffix_pairs import suffix_pairs
from cmw_keras.vectors.algebra import row_dots, unit_rows

CHANCE_PERCENTILE = 90  # of unrelated words' cosines. A pair must be closer than that.
RAMP = 0.1  # The range of cosines over which a pair goes from counting nothing to counting fully.
HALF_TRUST_PAIRS = 10
OFFSET_PRIOR_PAIRS = 3  # They shrink a rare rule's offset towards zero.
COUNT_POWER = 0.3  # The commoner a word, the more it trusts its own vector.
_CHANCE_PAIRS = 20_000
_PAIRS_AT_ONCE = 2048


def retrofitted(
    vectors: np.ndarray, words: Sequence[str], counts: np.ndarray, strength: float
) -> np.ndarray:
    """Turns each vector towards its relatives' estimates of it, and keeps its length.

    Args:
        strength: The weight of a sure relative, where a word of average count has 1.
    """
    bases, derived, rules = suffix_pairs(words)
    if not len(rules):
        return vectors
    units = unit_rows(vectors)
    weights = strength * _trust(units, bases, derived, rules)

    # `[words, words]` and `[words, rules]`. Times the vectors and offsets, they sum the estimates.
    ends, both = np.r_[bases, derived], np.r_[weights, weights]
    relatives = _matrix(both, ends, np.r_[derived, bases], (len(words), len(words)))
    signs = _matrix(
        np.r_[-weights, weights], ends, np.r_[rules, rules], (len(words), rules.max() + 1)
    )
    totals = np.bincount(rules, weights) + OFFSET_PRIOR_PAIRS * strength / 2
    offsets = (signs.T @ units) / totals[:, None].astype(np.float32)

    itself = sparse.diags_array((counts / counts.mean()) ** COUNT_POWER, dtype=np.float32)
    sums = (relatives + itself) @ units
    del units  # to make room for the next product
    sums += signs @ offsets
    sums *= np.sqrt(row_dots(vectors, vectors) / row_dots(sums, sums).clip(1e-30))[:, None]
    return sums


def _trust(
    units: np.ndarray, bases: np.ndarray, derived: np.ndarray, rules: np.ndarray
) -> np.ndarray:
    """From 0 to 1: the pair must be close, and so must many and most of its rule's pairs."""
    # Fixed strides, because a saved model's vectors must not depend on NumPy's generator.
    steps = np.arange(_CHANCE_PAIRS)
    unrelated = steps * 7_919 % len(units), (steps * 104_729 + 1) % len(units)
    chance = np.percentile(_cosines(units, *unrelated), CHANCE_PERCENTILE)
    close = ((_cosines(units, bases, derived) - chance) / RAMP + 0.5).clip(0, 1)
    support = np.bincount(rules, close)
    share = support / np.bincount(rules)
    return close * (share**2 * support**2 / (support**2 + HALF_TRUST_PAIRS**2))[rules]


def _cosines(units: np.ndarray, left: np.ndarray, right: np.ndarray) -> np.ndarray:
    parts = (slice(at, at + _PAIRS_AT_ONCE) for at in range(0, len(left), _PAIRS_AT_ONCE))
    return np.concatenate([row_dots(units[left[part]], units[right[part]]) for part in parts])


def _matrix(
    values: np.ndarray, rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]
) -> sparse.csr_array:
    used = values != 0
    return sparse.csr_array((values[used], (rows[used], columns[used])), shape, np.float32)
