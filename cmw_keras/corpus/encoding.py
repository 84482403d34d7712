"""From a reader's events to compact chunks for the writer, on all cores."""

from collections import defaultdict
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import ExitStack
from functools import partial
from itertools import chain, count, islice
from typing import NamedTuple

import numpy as np

from cmw_keras.prefetch import in_order
from cmw_keras.text import pools
from cmw_keras.text.events import Deferred, Event, Sentence, Text

CHUNK_TOKENS = 1 << 13
JOB_CHARACTERS = 1 << 20
JOBS_BEFORE_WORKERS = 6  # A small text is done before the workers would have started.
_EVENT_CHARACTERS = 16  # So that a job of empty events is bounded too.

Process = Callable[[Iterable[Event]], Iterator[Event]]


class Chunk(NamedTuple):
    """Consecutive final events.

    Attributes:
        marks: The events, in which a sentence is its length, negated if it has a tree.
        words: The distinct tokens, in order of first appearance.
        tokens: Every sentence's tokens, as indices into `words`.
        heads: Those of the sentences that have them.
    """

    marks: list[Event | int]
    words: list[str]
    tokens: np.ndarray
    heads: np.ndarray


Chunks = Generator[Chunk, None, None]


def encode(events: Iterable[Event], chunk_tokens: int | None = None) -> Chunks:
    events, more = iter(events), True
    while more:
        ids: defaultdict[str, int] = defaultdict(count().__next__)
        marks, tokens, heads = list[Event | int](), list[int](), list[int]()
        more = False
        for event in events:
            if isinstance(event, Sentence):
                marks.append(len(event.tokens) * (-1 if event.heads else 1))
                tokens += map(ids.__getitem__, event.tokens)
                heads += event.heads or ()
            else:
                marks.append(event)
            if more := max(len(tokens), len(marks)) >= (chunk_tokens or CHUNK_TOKENS):
                break
        yield Chunk(marks, list(ids), np.array(tokens, np.int32), np.array(heads, np.int16))


def encode_in_parallel(events: Iterable[Event], process: Process, workers: int) -> Chunks:
    """`encode(process(events))`. Processes take the raw text, unless a paragraph is huge."""
    events, left = iter(events), list[Event]()

    def jobs() -> Iterator[Callable[[], list[Chunk]]]:
        """Up to the end, or to an event that must be done here, which is put in `left`."""
        job, size = list[Event](), 0
        for event in events:
            if isinstance(event, Text):
                rest = iter(event.pieces)
                pieces = _leading(rest)
                if (length := sum(map(len, pieces))) > JOB_CHARACTERS:
                    left.append(event._replace(pieces=chain(pieces, rest)))
                    break
                event, size = event._replace(pieces=pieces), size + length
            elif isinstance(event, Sentence):  # Tokens cost more to send than to encode.
                left.append(event)
                break
            job.append(event)
            size += event.size if isinstance(event, Deferred) else _EVENT_CHARACTERS
            if size >= JOB_CHARACTERS:
                yield partial(_run, process, job)
                job, size = [], 0
        yield partial(_run, process, job)

    with ExitStack() as cleanup:
        executor, done = None, 0
        while True:
            pending = jobs()
            for job in islice(pending, 0 if executor else JOBS_BEFORE_WORKERS - done):
                done += 1
                yield from job()
            if following := next(pending, None):
                executor = executor or cleanup.enter_context(pools.PROCESSES.open(workers))
                for chunks in in_order(chain([following], pending), executor, 2 * workers):
                    yield from chunks
            if not left:
                return
            rest = events if isinstance(left[0], Sentence) else ()
            yield from encode(process(chain([left.pop()], rest)))


def _leading(pieces: Iterator[str]) -> list[str]:
    taken, length = [], 0
    while length <= JOB_CHARACTERS and (piece := next(pieces, None)) is not None:
        taken.append(piece)
        length += len(piece)
    return taken


def _run(process: Process, events: list[Event]) -> list[Chunk]:
    return list(encode(process(events), JOB_CHARACTERS))
