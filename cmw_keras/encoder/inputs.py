"""From whatever holds a user's texts to chunks of tokens."""

import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from itertools import groupby
from numbers import Number
from typing import TYPE_CHECKING, Any

import numpy as np

from cmw_keras.embeddings.composition import Tokens
from cmw_keras.errors import InputError
from cmw_keras.text import TextSettings

if TYPE_CHECKING:
    from cmw_keras.corpus import Corpus

Text = str | Sequence[str] | None  # raw, its tokens, or missing

# A chunk ends at either. Each chunk embeds its unseen words anew, so a larger one is quicker.
CHUNK_TOKENS = 1 << 20
CHUNK_TEXTS = 1 << 14


def is_corpus(value: object) -> bool:
    module = sys.modules.get("cmw_keras.corpus.corpus")  # slow to import, and then there is none
    return module is not None and isinstance(value, module.Corpus)


def each_text(texts: Any, name: str = "texts") -> Iterator[Any]:
    """The items of a list, a generator, a column, or a table or array of one column."""
    if isinstance(texts, str | bytes):
        raise InputError(f"`{name}` must be a list, such as [{texts[:40]!r}], not one text.")
    if isinstance(texts, Mapping | Set) or not isinstance(texts, Iterable):
        raise InputError(f"`{name}` must be a list of texts, not a {type(texts).__name__}.")
    if tuple(getattr(texts, "shape", ()))[1:] == (1,):
        return iter(np.asarray(texts, object)[:, 0])
    if hasattr(texts, "columns"):  # Iterating over a table gives its headers.
        raise InputError(
            f'`{name}` is a table of {len(texts.columns)} columns. Give one, such as df["text"].'
        )
    return iter(texts)


def as_text(item: Any) -> str | list[str]:
    """A missing value is empty. A number, which a table's reader made of its digits, is those."""
    if isinstance(item, str):
        return item
    if isinstance(item, bytes):
        return item.decode(errors="replace")
    if isinstance(item, Mapping):
        raise InputError(f"A text must be a str or a list of tokens. Received: {item!r:.60}.")
    if isinstance(item, Iterable):
        return list(item)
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


def text_chunks(texts: Any, settings: TextSettings, name: str = "texts") -> Iterator[Tokens]:
    by_runs = not (settings.phrases or settings.custom_tokenizer)
    for are_strings, group in groupby(map(as_text, each_text(texts, name)), _is_string):
        if are_strings and by_runs:  # Each distinct run is then tokenized only once.
            for runs in _chunks(map(settings.runs, group)):  # type: ignore[arg-type]
                yield runs.expanded(Tokens.of(map(settings.run_tokens, runs.words)))
        else:
            yield from _chunks(settings.tokens(text or []) for text in group)


def _is_string(text: object) -> bool:
    return isinstance(text, str)


def _chunks(texts: Iterator[list[str]]) -> Iterator[Tokens]:
    def until_full() -> Iterator[list[str]]:
        size = 0
        for count, tokens in enumerate(texts, start=1):
            yield tokens
            size += len(tokens)
            if size >= CHUNK_TOKENS or count == CHUNK_TEXTS:
                return

    while len(chunk := Tokens.of(until_full())):
        yield chunk


def document_chunks(corpus: "Corpus", settings: TextSettings) -> Iterator[Tokens]:
    """Each document of a corpus as one text, as the model would have read it."""
    words, documents = np.array(corpus.words, object), _documents(corpus)
    if corpus.text_settings != settings:  # It may keep case or punctuation, or join other phrases.
        yield from text_chunks((words[ids].tolist() for ids in documents), settings)
        return
    waiting: list[np.ndarray] = []
    size = 0
    for number, ids in enumerate(documents, start=1):
        waiting.append(ids)
        size += len(ids)
        if size >= CHUNK_TOKENS or len(waiting) == CHUNK_TEXTS or number == corpus.num_documents:
            joined = np.concatenate(waiting)
            used = np.bincount(joined, minlength=len(words)) > 0
            columns = np.cumsum(used, dtype=np.int32) - 1
            yield Tokens(words[used].tolist(), columns[joined], np.cumsum([0, *map(len, waiting)]))
            waiting, size = [], 0


def _documents(corpus: "Corpus") -> Iterator[np.ndarray]:
    """Each one's tokens, as indices into `corpus.words`."""
    parts: list[np.ndarray] = []
    current = 0
    for passage in map(corpus.read, corpus.spans(CHUNK_TOKENS)):
        documents, firsts = np.unique(passage.documents, return_index=True)
        runs = np.split(passage.tokens, passage.offsets[firsts[1:]])
        for document, run in zip(documents.tolist(), runs, strict=True):
            if document != current:
                yield np.concatenate(parts)
                parts, current = [], document
            parts.append(run)
    yield np.concatenate(parts)
