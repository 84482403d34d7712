"""From whatever holds a user's texts to chunks of tokens, and from those to vectors."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import TYPE_CHECKING, Any

import numpy as np

from cmw_keras.embeddings.export import Export
from cmw_keras.embeddings.pooling import Pooling, Tokens
from cmw_keras.embeddings.term_sums import TermSums
from cmw_keras.embeddings.word_means import WordMeans
from cmw_keras.text import TextSettings
from cmw_keras.text.given import Text, as_text, each_text, is_corpus

if TYPE_CHECKING:
    from cmw_keras.corpus import Corpus

# A chunk ends at either. Each chunk embeds its unseen words anew, so a larger one is quicker.
CHUNK_TOKENS = 1 << 20
CHUNK_TEXTS = 1 << 14


def pooling_of(export: Export) -> Pooling:
    return TermSums(export) if export.pooling == "term_sums" else WordMeans(export)


def encode(pooling: Pooling, texts: "Iterable[Text] | Corpus") -> np.ndarray:
    """float32 `[texts, dimension]`. A `Corpus` stands for its documents."""
    read: Any = document_chunks if is_corpus(texts) else text_chunks
    return encode_chunks(pooling, read(texts, pooling.export.text_settings))


def encode_chunks(pooling: Pooling, chunks: Iterable[Tokens]) -> np.ndarray:
    parts = list(map(pooling.encode, chunks))
    if len(parts) == 1:
        return parts[0]
    return np.concatenate([np.empty((0, pooling.dimension), np.float32), *parts])


def text_chunks(texts: Any, settings: TextSettings, name: str = "texts") -> Iterator[Tokens]:
    by_runs = not (settings.phrases or settings.custom_tokenizer)
    for are_strings, group in groupby(map(as_text, each_text(texts, name)), _is_string):
        if are_strings and by_runs:  # Each distinct run is then tokenized only once.
            for runs in _chunks(map(settings.whitespace_tokens, group)):  # type: ignore[arg-type]
                yield runs.expanded(Tokens.of(map(settings.words_of_whitespace_token, runs.words)))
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
