"""From whatever holds a user's texts to chunks of tokens, and from those to vectors."""

import re
from collections.abc import Iterable, Iterator, Sized
from itertools import chain, groupby
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from cmw_keras.embeddings.export import Export
from cmw_keras.embeddings.pooling import Pooling, Tokens
from cmw_keras.embeddings.term_sums import TermSums
from cmw_keras.embeddings.word_means import WordMeans
from cmw_keras.errors import InputError
from cmw_keras.text import TextSettings
from cmw_keras.text.given import Text, as_text, each_text, is_corpus

if TYPE_CHECKING:
    from cmw_keras.corpus import Corpus

# A chunk ends at either. Each chunk embeds its unseen words anew, so a larger one is quicker.
CHUNK_TOKENS = 1 << 20
CHUNK_TEXTS = 1 << 14

# Up to 256k characters. It ends at a line's end if it can, and else at a space.
_PIECE = re.compile(r".{1,262144}(?:\Z|\n)|.{1,262144}\s|.{1,262144}", re.DOTALL)

_Tokens = TypeVar("_Tokens", bound=Sized)


def pooling_of(export: Export) -> Pooling:
    if export.pooling == "class_scores":
        raise InputError(
            f"{export.name} gives classes, not vectors. Use model.classifier() or "
            "ck.Classifier.load(path), or on the command line, `classify`."
        )
    return TermSums(export) if export.pooling == "term_sums" else WordMeans(export)


def encode(pooling: Pooling, texts: "Iterable[Text] | Corpus") -> np.ndarray:
    """float32 `[texts, dimension]`. A `Corpus` stands for its documents."""
    read: Any = document_chunks if is_corpus(texts) else _bounded_chunks
    return encode_chunks(pooling, read(texts, pooling.export.text_settings))


def encode_chunks(pooling: Pooling, chunks: Iterable[Tokens]) -> np.ndarray:
    vectors = np.empty((0, pooling.dimension), np.float32)
    for chunk in chunks:
        append_rows(vectors, pooling.encode(chunk))
    return vectors


def append_rows(array: np.ndarray, rows: np.ndarray) -> None:
    """Grows an array of which there is no view. Joining parts would take twice the memory."""
    length = len(array)
    array.resize((length + len(rows), *array.shape[1:]), refcheck=False)
    array[length:] = rows


def _bounded_chunks(texts: Any, settings: TextSettings) -> Iterator[Tokens]:
    """`text_chunks`, except that a very long text is read in pieces, and only counted."""
    for are_long, group in groupby(map(as_text, each_text(texts)), _is_long):
        if not are_long:
            yield from text_chunks(group, settings)
            continue
        for text in group:
            pieces = (one[0] for one in _PIECE.finditer(text)) if isinstance(text, str) else [text]
            yield Tokens.counted(chain.from_iterable(map(settings.tokens, pieces)))


def _is_long(text: Sized) -> bool:
    return len(text) > CHUNK_TOKENS


def text_chunks(texts: Any, settings: TextSettings, name: str = "texts") -> Iterator[Tokens]:
    can_split = not (settings.phrases or settings.custom_tokenizer)
    for are_strings, group in groupby(map(as_text, each_text(texts, name)), is_string):
        if are_strings and can_split:  # Each distinct whitespace token is then tokenized only once.
            for split in _chunks(map(settings.whitespace_tokens, group)):  # type: ignore[arg-type]
                words = Tokens.of(map(settings.words_of_whitespace_token, split.words))
                yield split.expanded(words)
        else:
            yield from _chunks(settings.tokens(text or []) for text in group)


def is_string(text: object) -> bool:
    return isinstance(text, str)


def _chunks(texts: Iterator[list[str]]) -> Iterator[Tokens]:
    while len(chunk := Tokens.of(until_full(texts, CHUNK_TOKENS))):
        yield chunk


def until_full(texts: Iterator[_Tokens], most: int) -> Iterator[_Tokens]:
    """The next `CHUNK_TEXTS`, or fewer if their lengths add up to `most`."""
    size = 0
    for count, tokens in enumerate(texts, start=1):
        yield tokens
        size += len(tokens)
        if size >= most or count == CHUNK_TEXTS:
            return


def document_chunks(corpus: "Corpus", settings: TextSettings) -> Iterator[Tokens]:
    """Each document of a corpus as one text, as the model would have read it."""
    if corpus.text_settings != settings:  # It may keep case or punctuation, or join other phrases.
        yield from _bounded_chunks(token_lists(corpus), settings)
        return
    words = np.array(corpus.words, object)
    for are_long, documents in groupby(_documents(corpus), _is_long):
        if are_long:
            yield from (Tokens.counted(map(corpus.words.__getitem__, ids)) for ids in documents)
            continue
        while batch := list(until_full(documents, CHUNK_TOKENS)):
            joined = np.concatenate(batch)
            used = np.bincount(joined, minlength=len(words)) > 0
            columns = np.cumsum(used, dtype=np.int32) - 1
            yield Tokens(words[used].tolist(), columns[joined], np.cumsum([0, *map(len, batch)]))


def token_lists(corpus: "Corpus") -> Iterator[list[str]]:
    """Each document's tokens."""
    words = np.array(corpus.words, object)
    return (words[ids].tolist() for ids in _documents(corpus))


def _documents(corpus: "Corpus") -> Iterator[np.ndarray]:
    """Each one's tokens, as indices into `corpus.words`."""
    parts: list[np.ndarray] = []
    current = 0
    for passage in map(corpus.read, corpus.spans(CHUNK_TOKENS)):
        documents, firsts = np.unique(passage.documents, return_index=True)
        pieces = np.split(passage.tokens, passage.offsets[firsts[1:]])
        for document, piece in zip(documents.tolist(), pieces, strict=True):
            if document != current:
                yield np.concatenate(parts)
                parts, current = [], document
            parts.append(piece)
    yield np.concatenate(parts)
