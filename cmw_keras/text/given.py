"""Texts as users hand them over: in lists, generators, arrays or pandas columns."""

import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from numbers import Number
from typing import Any

import numpy as np

from cmw_keras.errors import InputError

Text = str | Sequence[str] | Sequence[int] | None  # raw, its tokens, or missing


def is_corpus(value: object) -> bool:
    module = sys.modules.get("cmw_keras.corpus.corpus")  # slow to import, and then there is none
    return module is not None and isinstance(value, module.Corpus)


def each_text(texts: Any, name: str = "texts") -> Iterator[Any]:
    """The items of a list, a generator, a column, or a table or array of one column."""
    if isinstance(texts, str | bytes):
        raise InputError(f"`{name}` must be a list, such as [{texts[:40]!r}], not one text.")
    if isinstance(texts, Mapping | Set) or not isinstance(texts, Iterable):
        raise InputError(f"`{name}` must be a list of texts, not a {type(texts).__name__}.")
    if hasattr(texts, "element_spec"):  # Its batches could not be told from lists of tokens.
        raise InputError(
            f"`{name}` is a tf.data dataset. Pass its strings, one item for each text."
        )
    return iter(as_column(texts.numpy() if hasattr(texts, "numpy") else texts, name))


def as_column(items: Any, name: str) -> Any:
    """A table or array of one column as that column, since iterating over a table gives headers."""
    if tuple(getattr(items, "shape", ()))[1:] == (1,):
        return np.asarray(items, object)[:, 0]
    if hasattr(items, "columns"):
        raise InputError(
            f'`{name}` is a table of {len(items.columns)} columns. Give one, such as df["text"].'
        )
    return items


def as_text(item: Any) -> str | list[str]:
    """A missing value is empty. A number, which a table's reader made of its digits, is those."""
    if isinstance(item, str):
        return item
    if isinstance(item, bytes):
        try:
            return item.decode()
        except UnicodeDecodeError as error:
            raise InputError(
                f"The text {item!r:.60} is not UTF-8. Decode it first, as in .decode('cp1252')."
            ) from error
    if isinstance(item, Mapping):
        raise InputError(f"A text must be a str or a list of tokens. Received: {item!r:.60}.")
    if isinstance(item, Iterable):
        return item.tolist() if isinstance(item, np.ndarray) else list(item)
    if is_missing(item):
        return ""
    if is_corpus(item):
        raise InputError("A Corpus is not one text. Pass it alone, in the place of the list.")
    if type(item).__str__ is object.__str__ and not isinstance(item, Number):
        raise InputError(f"A text must be a str or a list of tokens, not a {type(item).__name__}.")
    whole = isinstance(item, float | np.floating) and item.is_integer()
    return str(int(item) if whole else item)


def is_missing(value: Any) -> bool:
    """None, or what does not equal itself: NaN, NaT, and pandas's NA, which answers NA."""
    same = value == value
    return value is None or not (isinstance(same, bool | np.bool_) and same)
