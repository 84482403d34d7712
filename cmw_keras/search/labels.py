"""What names an index's documents."""

import json
from collections.abc import Collection, Iterable
from typing import Any

import numpy as np

from cmw_keras.errors import InputError
from cmw_keras.text.given import is_corpus


def labels_of(documents: Any, given: Iterable[Any] | None, count: int, first: int = 0) -> list[Any]:
    """The given labels, or else the documents' own, or else numbers from `first`."""
    if given is None and is_corpus(documents):
        given = documents.labels
    elif given is None:
        given = documents.index if hasattr(documents, "iloc") else range(first, first + count)
    if isinstance(given, set | frozenset):
        raise InputError("`labels` must be in the documents' order, and a set has none.")
    labels = listed(given, "labels")
    if len(labels) != count:
        raise InputError(f"There are {count:,} documents, but {len(labels):,} labels.")
    return labels


def next_number(labels: Collection[Any]) -> int:
    """The first number for further documents. A corpus writes its own numbers as text."""
    numbers = (int(text) for text in map(str, labels) if text.isdecimal() and len(text) <= 20)
    return max(len(labels), max(numbers, default=-1) + 1)


def listed(labels: Any, name: str) -> list[Any]:
    if isinstance(labels, str | bytes) or not isinstance(labels, Iterable):
        raise InputError(f"`{name}` must be a list or a set of labels. Received: {labels!r:.60}.")
    return labels.tolist() if hasattr(labels, "tolist") else list(labels)


def chosen(labels: Any, name: str) -> list[Any]:
    """`listed`, for labels to look up. A mask would pass for the labels 0 and 1."""
    labels = listed(labels, name)
    if labels and all(isinstance(label, bool | np.bool_) for label in labels):
        raise InputError(
            f"`{name}` takes labels, and not a mask. From pandas, give df.index[mask]."
        )
    return labels


def among(labels: list[Any], others: Iterable[Any]) -> np.ndarray:
    """For each of the labels, whether it is one of the others."""
    try:
        return np.fromiter(map(set(others).__contains__, labels), bool, len(labels))
    except TypeError as error:
        raise InputError(
            f"To be looked up, labels must be strings, numbers or tuples ({error})."
        ) from error


def to_json(labels: list[Any]) -> list[Any]:
    """Refuses labels that a file would not give back as they are."""

    def plain(label: Any) -> Any:
        return label.item() if isinstance(label, np.generic) else None

    stored = json.loads(json.dumps(labels, default=plain, skipkeys=True))
    for label, loaded in zip(labels, from_json(stored), strict=True):
        if label != loaded:
            raise InputError(
                f"A file cannot hold the label {label!r:.60}. Use strings, numbers or tuples."
            )
    return stored


def from_json(stored: list[Any]) -> list[Any]:
    return [tuple(from_json(one)) if isinstance(one, list) else one for one in stored]
