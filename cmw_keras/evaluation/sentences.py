"""The cosines of rated pairs of texts."""

from collections.abc import Callable
from typing import Any

import numpy as np

from cmw_keras.evaluation.benchmark import Benchmark
from cmw_keras.vectors.algebra import row_dots, unit_rows

Encode = Callable[[list[str]], Any]


def encoding_function(source: Any, benchmark: Benchmark) -> Encode | None:
    """How `source` reads the benchmark's items as texts, or None if they are to be looked up."""
    if benchmark.kind != "similarity" or isinstance(source, str):
        return None
    if benchmark.has_sentences and hasattr(source, "embed_sentences"):
        return source.embed_sentences
    return getattr(source, "encode_quietly", None) or getattr(source, "encode", None)


def text_cosines(encode: Encode, benchmark: Benchmark) -> tuple[np.ndarray, np.ndarray]:
    """Each pair's cosine, and whether both of its texts have a vector."""
    rows: dict[str, int] = {}
    pairs = [[rows.setdefault(text, len(rows)) for text in item] for item in benchmark.items]
    first, second = np.array(pairs).T
    units = unit_rows(np.asarray(encode(list(rows))))
    present = units.any(axis=1)
    # Texts with the same tokens must tie in spite of rounding.
    cosines = row_dots(units[first], units[second]).astype(float)
    return np.where(cosines > 1 - 1e-6, 1, cosines), present[first] & present[second]
