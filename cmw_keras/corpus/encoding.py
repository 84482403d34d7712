"""From a reader's events to chunks for the writer, on all cores."""

from collections.abc import Iterable, Iterator
from concurrent.futures import Executor
from contextlib import contextmanager
from functools import partial
from itertools import chain

import numpy as np

from cmw_keras.corpus.chunks import Chunk, Chunks, Marks, numbering
from cmw_keras.corpus.lookup_encoder import LookupEncoder, within_limit
from cmw_keras.prefetch import in_order
from cmw_keras.ragged import offsets_of
from cmw_keras.text import TextSettings, pipeline, pools
from cmw_keras.text.events import Event, NewDocument, Sentence, TokenList, size_of
from cmw_keras.text.tokens import MAX_WORD_CHARACTERS, is_token

CHUNK_TOKENS = 1 << 13
JOB_CHARACTERS = 1 << 21


def encode(events: Iterable[Event]) -> Chunks:
    """Chunks of final sentences, with the marks between them."""
    events, more = iter(events), True
    while more:
        number_of, marks = numbering(), Marks()
        tokens, heads, lengths, trees = list[int](), list[int](), list[int](), list[int]()
        more = False
        for seen, event in enumerate(events, 1):
            if isinstance(event, Sentence):
                tokens += map(number_of.__getitem__, event.tokens)
                if event.heads:
                    heads += event.heads
                    trees.append(len(lengths))
                lengths.append(len(event.tokens))
            else:
                marks.add(event, len(lengths))
            if more := max(len(tokens), seen) >= CHUNK_TOKENS:
                break
        arrays = np.array(tokens, np.int32), np.array(lengths, np.int64)
        yield Chunk(list(number_of), *arrays, marks, heads, trees)


def encode_token_lists(events: Iterable[Event], settings: TextSettings) -> Chunks:
    """Gives the corpus of `encode(settings.process(events))`, normalizing each word once."""
    for batch in _batches(pipeline.in_blocks(events, settings.sentence_splitter)):
        if chunk := _chunk_of_token_lists(batch, settings):
            yield chunk
        else:
            yield from encode(settings.process(batch))


def _chunk_of_token_lists(events: list[Event], settings: TextSettings) -> Chunk | None:
    """None if a token would be refused, repaired or dropped."""
    marks, lists = Marks(), []
    for event in events:
        if isinstance(event, TokenList):
            lists.append(event.tokens)
        elif isinstance(event, NewDocument):
            marks.add(event, len(lists))
        else:
            return None
    number_of, offsets = numbering(), offsets_of(list(map(len, lists)))
    try:
        tokens = np.fromiter(map(number_of.__getitem__, chain.from_iterable(lists)), np.int32)
    except TypeError:  # One cannot be hashed.
        return None
    written = list(map(str, number_of))
    is_plain = all(map(is_token, number_of)) and "".join(written).isprintable()
    if not is_plain or max(map(len, written), default=0) > MAX_WORD_CHARACTERS:
        return None
    if not all(words := list(map(settings.stored_word, written))):
        return None
    cuts = within_limit(offsets, marks)
    marks.move(cuts.searchsorted(offsets))
    return Chunk(words, tokens, np.diff(cuts), marks)


@contextmanager
def started_workers(workers: int) -> Iterator[Executor | None]:
    """Processes for `encode_in_parallel`, which start while the caller does other work."""
    if workers == 1:
        yield None
        return
    with pools.PROCESSES.open(workers) as executor:
        for _ in range(workers):
            executor.submit(_import_this_module)
        yield executor


def _import_this_module() -> None:
    """Does nothing, but a worker must import this module to unpickle it."""


def encode_in_parallel(
    events: Iterable[Event], settings: TextSettings, executor: Executor | None, workers: int
) -> Chunks:
    """Gives the chunks of `encode(settings.process(events))`, for our tokenizer or `str.split`."""
    encoder = LookupEncoder(settings, workers)
    batches = _batches(pipeline.in_blocks(events, settings.sentence_splitter))
    jobs = (partial(_encode_batch, batch, encoder, settings) for batch in batches)
    for chunks in in_order(jobs, executor, 2 * workers):
        yield from chunks


def _batches(events: Iterable[Event]) -> Iterator[list[Event]]:
    batch, size = list[Event](), 0
    for event in events:
        batch.append(event)
        size += size_of(event)
        if size >= JOB_CHARACTERS:
            yield batch
            batch, size = [], 0
    yield batch


def _encode_batch(
    events: list[Event], encoder: LookupEncoder, settings: TextSettings
) -> list[Chunk]:
    if any(isinstance(event, Sentence | TokenList) for event in events):
        return list(encode(settings.process(events)))
    return [encoder(events)]
